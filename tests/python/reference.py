"""The textbook method in NumPy and SciPy, which shares no code with voxfit."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import scipy.linalg
import scipy.ndimage

CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))[:, ::-1]
AXES = "xyz"


def element_matrices(spacing):
    """Per lambda and per mu, by Gauss quadrature in extended precision."""
    h = np.array(spacing, np.longdouble)
    signs = 2 * CORNERS - 1
    by_lambda, by_mu = np.zeros((2, 8, 3, 8, 3), np.longdouble)
    for point in signs / np.sqrt(np.longdouble(3)):
        shares = (1 + signs * point) / 2
        slopes = signs / h * shares.prod(1, keepdims=True) / shares
        pairs = np.einsum("ai,bj->aibj", slopes, slopes) * h.prod() / 8
        by_lambda += pairs
        by_mu += pairs.swapaxes(1, 3) + np.einsum("akbk,ij->aibj", pairs, np.eye(3))
    return by_lambda.reshape(24, 24), by_mu.reshape(24, 24)


def largest_part(labels):
    parts, _ = scipy.ndimage.label(labels)
    return np.where(parts == 1 + np.bincount(parts.ravel())[1:].argmax(), labels, 0)


@dataclass
class Specimen:
    """`labels` are indexed [z, y, x] and start at 1. Each boundary is a case's, with a face."""

    labels: np.ndarray
    spacing: tuple
    boundaries: dict
    nodes: np.ndarray = field(init=False)

    def __post_init__(self):
        cells = np.argwhere(self.labels)[:, ::-1]
        self.materials = self.labels[self.labels > 0] - 1
        corners = (cells[:, None] + CORNERS).reshape(-1, 3)
        # Numbered along the longest side last, for a narrow band.
        order = np.argsort(self.labels.shape[::-1])[::-1]
        nodes, numbers = np.unique(corners[:, order], axis=0, return_inverse=True)
        self.nodes = nodes[:, np.argsort(order)]
        self.elements = numbers.reshape(-1, 8)
        self.rows = (3 * self.elements[:, :, None] + np.arange(3)).reshape(-1, 24)
        self.positions = (self.nodes - 0.5) * self.spacing
        self.matrices = element_matrices(self.spacing)

        self.prescribed = np.full(self.nodes.shape, np.nan)
        self.forces = np.zeros(self.nodes.shape)
        self.regions = {}
        for name, boundary in self.boundaries.items():
            along = self.nodes[:, AXES.index(boundary["face"][0])]
            region = self.regions[name] = along == (
                along.max() if boundary["face"][1] == "+" else along.min()
            )
            for key, value in boundary.get("displacement", {}).items():
                self.prescribed[region, AXES.index(key)] = value
            areas = np.bincount(self.elements.ravel()) * region
            self.forces += np.outer(areas / areas.sum(), boundary.get("force", [0, 0, 0]))

    def case(self, constants):
        """`constants` has (E, nu) for each material."""
        return {
            "image": {"file": self.labels.astype(np.uint8), "spacing": self.spacing},
            "material": {
                f"m{m:02}": {"label": m + 1, "E": own[0], "nu": own[1]}
                for m, own in enumerate(constants)
            },
            "load": {"a": {"boundary": {name: dict(own) for name, own in self.boundaries.items()}}},
        }

    def free_motions(self):
        arms = (self.positions - self.positions.mean(0)) / np.ptp(self.positions, axis=0).max()
        shifts = [np.broadcast_to(unit, arms.shape) for unit in np.eye(3)]
        rigid = np.reshape([*shifts, *(np.cross(unit, arms) for unit in np.eye(3))], (6, -1)).T
        free = scipy.linalg.null_space(
            np.linalg.qr(rigid[~np.isnan(self.prescribed.ravel())], "r"), 1e-10
        )
        return np.linalg.qr(rigid @ free)[0] if free.size else rigid[:, :0]

    def solve(self, constants, exact=True):
        """The displacements nearest to zero, and each boundary's reaction.

        `exact` corrects them in extended precision, and raises ArithmeticError where that fails.
        """
        kind = np.longdouble if exact else float
        modulus, poisson = np.array(constants, kind).T
        lame = modulus * poisson / (1 + poisson) / (1 - 2 * poisson), modulus / (2 + 2 * poisson)
        matrices = sum(
            own[:, None, None] * unit.astype(kind)
            for own, unit in zip(lame, self.matrices, strict=True)
        )
        matrices = matrices[self.materials]
        held = ~np.isnan(self.prescribed.ravel())
        motions = self.free_motions()
        if motions.size:
            held[scipy.linalg.qr(motions.T, mode="r", pivoting=True)[1][: motions.shape[1]]] = True

        rows, columns = np.broadcast_arrays(self.rows[:, :, None], self.rows[:, None, :])
        kept = (rows >= columns) & ~held[rows] & ~held[columns]
        width = np.ptp(self.rows, axis=1).max() + 1
        band = np.bincount(
            ((rows - columns) * held.size + columns)[kept],
            matrices[kept].astype(float),
            width * held.size,
        )
        band = band.reshape(width, -1).astype(float)
        band[0, held] = 1
        factor = scipy.linalg.cholesky_banded(band, lower=True), True

        def unbalanced(u):
            forces = -self.forces.ravel().astype(kind)
            np.add.at(forces, self.rows, np.einsum("eij,ej->ei", matrices, u[self.rows]))
            return forces

        u = np.nan_to_num(self.prescribed.ravel()).astype(kind)
        for _ in range(30 if exact else 1):
            step = scipy.linalg.cho_solve_banded(
                factor, np.where(held, 0, unbalanced(u)).astype(float)
            )
            u -= step
            if np.linalg.norm(step) <= 1e-15 * np.linalg.norm(u):
                break
        # A hundredth of the error that the trials call wrong.
        if exact and np.linalg.norm(step) > 1e-5 * np.linalg.norm(u):
            raise ArithmeticError("the reference did not converge")
        supports = unbalanced(u).reshape(-1, 3).astype(float)
        reactions = {
            name: supports[region].sum(0)
            * [key in self.boundaries[name].get("displacement", {}) for key in AXES]
            for name, region in self.regions.items()
        }
        u = u.astype(float)
        return (u - motions @ (motions.T @ u)).reshape(-1, 3), reactions
