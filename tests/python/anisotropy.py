"""Anisotropy by the textbook, with tensors of four indices. It shares no code with voxfit."""

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from reference import CORNERS

PAIRS = [(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)]
VOIGT = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])
BONE = {
    "E1": 12000,
    "E2": 14500,
    "E3": 21000,
    "nu12": 0.37,
    "nu13": 0.2,
    "nu23": 0.24,
    "G12": 4500,
    "G13": 5600,
    "G23": 6300,
}


def isotropic(modulus, poisson):
    return {
        key: {"E": modulus, "n": poisson, "G": modulus / (2 + 2 * poisson)}[key[0]] for key in BONE
    }


def stiffness(constants, axes=None):
    """6 x 6, in the frame that the rows of `axes` are given in."""
    compliance = np.diag([1 / constants[key] for key in ("E1", "E2", "E3", "G23", "G13", "G12")])
    for i, j in (0, 1), (0, 2), (1, 2):
        compliance[i, j] = compliance[j, i] = -constants[f"nu{i + 1}{j + 1}"] * compliance[i, i]
    axes = np.eye(3) if axes is None else np.array(axes)
    own = np.linalg.inv(compliance)[VOIGT[:, :, None, None], VOIGT]
    turned = np.einsum("abcd,ai,bj,ck,dl->ijkl", own, axes, axes, axes, axes, optimize=True)
    return np.array([[turned[row + column] for column in PAIRS] for row in PAIRS])


def element_matrix(tensor, spacing):
    signs = 2 * CORNERS - 1
    whole = tensor[VOIGT[:, :, None, None], VOIGT]
    matrix = 0
    for point in signs / np.sqrt(3):
        shares = (1 + signs * point) / 2
        slopes = signs / np.array(spacing) * shares.prod(1, keepdims=True) / shares
        matrix += np.einsum("aj,ijkl,bl->aibk", slopes, whole, slopes) * np.prod(spacing) / 8
    return matrix.reshape(24, 24)


class Assembly:
    """`tensor_of(label, centre)` gives each voxel's stiffness. The first voxel's centre is at 0."""

    def __init__(self, labels, spacing, tensor_of):
        cells = np.argwhere(labels)[:, ::-1]
        corners = (cells[:, None] + CORNERS).reshape(-1, 3)
        self.nodes, numbers = np.unique(corners, axis=0, return_inverse=True)
        self.size = np.array(labels.shape[::-1])
        self.volume = np.prod(self.size * spacing)
        self.positions = (self.nodes - 0.5) * spacing
        rows = (3 * numbers.reshape(-1, 8, 1) + np.arange(3)).reshape(-1, 24)
        known = {}
        matrices = []
        for label, cell in zip(labels[labels > 0], cells, strict=True):
            tensor = tensor_of(label, cell * spacing)
            if tensor.tobytes() not in known:
                known[tensor.tobytes()] = element_matrix(tensor, spacing)
            matrices.append(known[tensor.tobytes()])
        places = np.broadcast_arrays(rows[:, :, None], rows[:, None, :])
        self.matrix = scipy.sparse.csr_matrix((np.ravel(matrices), [own.ravel() for own in places]))

    def face(self, name):
        along = self.nodes[:, "xyz".index(name[0])]
        return along == (along.max() if name[1] == "+" else along.min())

    def solve(self, prescribed):
        """`prescribed` is NaN where free. Returns the displacements and the forces."""
        free = np.isnan(prescribed.ravel())
        u = np.nan_to_num(prescribed.ravel())
        inner = self.matrix[free][:, free].tocsc()
        u[free] = scipy.sparse.linalg.spsolve(inner, -(self.matrix @ u)[free])
        return u.reshape(-1, 3), (self.matrix @ u).reshape(-1, 3)

    def solve_load(self, boundaries):
        prescribed = np.full(self.nodes.shape, np.nan)
        for boundary in boundaries.values():
            for key, value in boundary["displacement"].items():
                prescribed[self.face(boundary["face"]), "xyz".index(key)] = value
        return self.solve(prescribed)

    def uniform(self, component):
        return self.positions @ np.where(component == VOIGT, 0.5 + np.eye(3) / 2, 0)

    def apparent(self, fields):
        columns = np.reshape(fields, (6, -1)).T
        return columns.T @ (self.matrix @ columns) / self.volume

    def kinematic(self):
        outside = ((self.nodes == 0) | (self.nodes == self.size)).any(1, keepdims=True)
        return self.apparent(
            [self.solve(np.where(outside, self.uniform(j), np.nan))[0] for j in range(6)]
        )

    def periodic(self):
        _, twins = np.unique(self.nodes % self.size, axis=0, return_inverse=True)
        copies = scipy.sparse.csr_matrix((np.ones(len(twins)), (range(len(twins)), twins.ravel())))
        copies = scipy.sparse.kron(copies, np.eye(3)).tocsc()[:, 3:]
        solve = scipy.sparse.linalg.factorized((copies.T @ self.matrix @ copies).tocsc())
        starts = [self.uniform(j).ravel() for j in range(6)]
        return self.apparent([u - copies @ solve(copies.T @ (self.matrix @ u)) for u in starts])
