"""Random models and fits, judged by the reference. Each is right, declined or wrong.

As a script, it runs many: trials.py models|fits COUNT [FIRST SEED]
"""

import collections
import sys
import warnings
from typing import NamedTuple

import numpy as np
import scipy.optimize
import voxfit
from reference import AXES, Specimen, largest_part

CLAMP = {"x": 0, "y": 0, "z": 0}
# A hundred times the default tolerance, which is an estimate.
WRONG_ERROR = 1e-3


class Verdict(NamedTuple):
    kind: str
    error: float = 0
    remark: str = ""


def quietly(command, *arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", voxfit.ResultWarning)
        return command(*arguments, threads=1, **keywords)


def judge_solve(specimen, constants, solver=None):
    try:
        case = {**specimen.case(constants), "solver": solver or {}}
        result = quietly(voxfit.solve, case, probe=specimen.positions)
    except ValueError as error:
        return Verdict("refused", remark=str(error))
    if not result.converged:
        return Verdict("not converged", remark=result.warnings[-1])
    try:
        u, reactions = specimen.solve(constants)
    except (ArithmeticError, np.linalg.LinAlgError):
        return Verdict("beyond the reference")
    found = np.transpose([result.tables["a.probe"][f"u{axis}"] for axis in AXES])
    forces = np.array(list(reactions.values()))
    largest = max(np.abs(forces).max(), np.abs(specimen.forces.sum(0)).max())
    errors = (
        np.linalg.norm(found - u) / np.linalg.norm(u),
        np.abs([result.reactions["a"][name] for name in reactions] - forces).max() / largest,
    )
    return Verdict(
        "right" if max(errors) < WRONG_ERROR else "wrong", max(errors), f"u, forces: {errors}"
    )


def random_labels(rng, shape, materials, fill):
    """Scattered, in layers, or in blobs."""
    noise = rng.normal(size=shape)
    style = rng.integers(3)
    if style == 1:
        noise = np.broadcast_to(
            noise.mean(tuple(rng.choice(3, 2, replace=False)), keepdims=True), shape
        )
    if style == 2:
        noise = scipy.ndimage.gaussian_filter(noise, 1.2)
    labels = 1 + np.digitize(noise, np.quantile(noise, np.arange(1, materials) / materials))
    solid = rng.random(shape) < fill
    solid.flat[0] = True
    labels = largest_part(labels * solid)
    return np.searchsorted(np.union1d(labels, 0), labels)


def random_ends(rng, axis, length, force):
    direction = rng.normal(size=3) * (rng.random(3) < 0.7)
    direction[axis] += 0.1 * (not direction.any())
    moved = {
        key: 0.01 * length * value for key, value in zip(AXES, direction, strict=True) if value
    }
    low, high = [
        ({"displacement": CLAMP}, {"displacement": moved}),
        ({"displacement": CLAMP}, {"force": list(force * direction)}),
        ({"displacement": {AXES[axis]: 0}}, {"displacement": {AXES[axis]: -0.01 * length}}),
    ][rng.integers(3)]
    return {"low": {"face": f"{AXES[axis]}-", **low}, "high": {"face": f"{AXES[axis]}+", **high}}


def random_model(seed, method=None):
    """Blocks, plates and beams, with contrasts to 1e9, nu from -0.5 to 0.499 and voxels to 10:1.

    Without a `method`, the seed draws one.
    """
    rng = np.random.default_rng([1, seed])
    shape = rng.permutation(
        [rng.integers(1, own) for own in rng.choice([(11, 11, 11), (2, 20, 20), (4, 4, 90)])]
    )
    labels = random_labels(rng, tuple(shape), rng.integers(1, 5), rng.choice([1, 0.8, 0.55]))
    unit, softest = 10 ** rng.uniform(-5, 2), 10 ** rng.uniform(-3, 4)
    spacing = tuple(unit * rng.choice([1, 1, 2, 10]) ** rng.random(3))
    levels = rng.permutation(np.linspace(0, 1, labels.max()))
    contrast = 10.0 ** rng.choice([0, 1, 2, 3, 4, 6, 9])
    constants = [
        (softest * contrast**own, rng.choice([0.3, 0.3, 0, 0.45, 0.499, -0.5])) for own in levels
    ]
    axis = 2 - shape.argmax() if rng.random() < 0.7 else rng.integers(3)
    ends = random_ends(rng, axis, unit * shape.max(), softest * unit**2)
    drawn = rng.choice(
        ["multigrid", "direct", "substructure", "relaxation"], p=[0.6, 0.15, 0.2, 0.05]
    )
    method = method or drawn
    solver = {
        "method": method,
        "subdomains": rng.integers(2, 7),
        "max_iterations": 200 if method == "relaxation" else 1000,
    }
    return judge_solve(Specimen(labels, spacing, ends), constants, solver)


class Experiment:
    """Noisy displacements at some nodes, and perhaps a force. `ranges` has (material, 0 for E or 1
    for nu, low, high) for each parameter."""

    def __init__(self, specimen, truth, ranges, nodes, noise, rng, force=True):
        self.specimen, self.truth, self.nodes = specimen, truth, nodes
        self.ranges = sorted(ranges)
        u, reactions = specimen.solve(truth)
        self.sigma = noise * np.abs(u).max()
        self.measured = u[nodes] + rng.normal(0, self.sigma, (len(nodes), 3))
        held = specimen.boundaries["high"].get("displacement", {}) if force else {}
        self.axes = [AXES.index(key) for key in held]
        self.force_sigma = 0.01 * np.abs(reactions["high"]).max()
        self.forces = reactions["high"][self.axes] + self.force_sigma * rng.normal(size=len(held))
        self.motions = (
            np.linalg.qr(
                specimen.free_motions().reshape(len(u), 3, -1)[nodes].reshape(3 * len(nodes), -1)
            )[0]
            if specimen.free_motions().size
            else np.zeros((3 * len(nodes), 0))
        )

    def names(self):
        return [f"m{m:02}.{('E', 'nu')[which]}" for m, which, _, _ in self.ranges]

    def case(self):
        constants = [list(own) for own in self.truth]
        for m, which, low, high in self.ranges:
            constants[m][which] = {"min": low, "max": high}
        case = self.specimen.case(constants)
        load = case["load"]["a"]
        rows = np.hstack([self.specimen.positions[self.nodes], self.measured])
        load["measured"] = {"file": rows, "sigma": self.sigma, "rigid_motion": False}
        if self.axes:
            forces = {AXES[axis]: force for axis, force in zip(self.axes, self.forces, strict=True)}
            load["boundary"]["high"]["reaction"] = {**forces, "sigma": self.force_sigma}
        return case

    def genes(self, values):
        return np.array(
            [
                (value - low) / (high - low) if which else np.log(value / low) / np.log(high / low)
                for value, (_, which, low, high) in zip(values, self.ranges, strict=True)
            ]
        ).clip(0, 1)

    def residuals(self, genes):
        constants = np.array(self.truth, float)
        for gene, (m, which, low, high) in zip(genes, self.ranges, strict=True):
            constants[m, which] = low + gene * (high - low) if which else low * (high / low) ** gene
        u, reactions = self.specimen.solve(constants, exact=False)
        apart = (u[self.nodes] - self.measured).ravel() / self.sigma
        forces = (reactions["high"][self.axes] - self.forces) / self.force_sigma
        return np.concatenate([apart - self.motions @ (self.motions.T @ apart), forces])

    def chi2(self, genes):
        return np.sum(self.residuals(genes) ** 2)

    def search(self, starts):
        """The least chi2 of local searches on the reference."""
        return min(
            2 * scipy.optimize.least_squares(self.residuals, start, bounds=(0, 1), max_nfev=25).cost
            for start in starts
        )


def judge_fit(experiment, samples=60, **keywords):
    """Wrong is a chi2 that the reference beats or disputes, or a value far from the truth."""
    try:
        result = quietly(voxfit.fit, experiment.case(), **keywords)
    except ValueError as error:
        return Verdict("refused", remark=str(error)), None
    if not result.converged:
        return Verdict("not converged", remark=result.warnings[-1]), result
    estimates = [result.parameters[name] for name in experiment.names()]
    truth = [experiment.truth[m][which] for m, which, _, _ in experiment.ranges]
    found = experiment.genes([own.value for own in estimates])
    scattered = sorted(np.random.default_rng(0).random((samples, len(found))), key=experiment.chi2)
    least = experiment.search([found, experiment.genes(truth), *scattered[:2]])
    excess = max(experiment.chi2(found) - least, abs(experiment.chi2(found) - result.chi2))
    away = max(
        (
            abs(own.value - value) / own.std
            for own, value in zip(estimates, truth, strict=True)
            if own.identifiable
        ),
        default=0,
    )
    remark = f"chi2 off by {excess:.2g}, {away:.1f} std from the truth; {result.warnings}"
    if excess < 1 and away < 5:
        return Verdict("right", excess, remark), result
    return Verdict("off, with a warning" if result.warnings else "wrong", excess, remark), result


def random_fit(seed):
    """Up to six parameters and six decades, from 4 to 100 points with 0.01 to 3% of noise."""
    rng = np.random.default_rng([2, seed])
    labels = random_labels(
        rng, tuple(rng.integers(3, 7, 3)), rng.integers(1, 4), rng.choice([1, 0.8])
    )
    spacing = tuple(10 ** rng.uniform(-3, 1) * 2 ** rng.random(3))
    truth = [(10 ** rng.uniform(2, 5), rng.uniform(0.05, 0.45)) for _ in range(labels.max())]
    ranges = []
    for m, (modulus, _) in enumerate(truth):
        decades, place = rng.choice([1, 2, 3, 6]), rng.uniform(0.05, 0.95)
        ranges.append(
            (m, 0, modulus / 10 ** (decades * place), modulus * 10 ** (decades * (1 - place)))
        )
        if rng.random() < 0.5:
            ranges.append((m, 1, 0, 0.49))
    specimen = Specimen(
        labels, spacing, random_ends(rng, rng.integers(3), 5 * spacing[0], 100 * spacing[0] ** 2)
    )
    nodes = rng.permutation(len(specimen.nodes))[: rng.choice([4, 12, 40, 100])]
    experiment = Experiment(specimen, truth, ranges, nodes, 10 ** rng.uniform(-4, -1.5), rng)
    return judge_fit(experiment, seed=seed)[0]


if __name__ == "__main__":
    trial = {"models": random_model, "fits": random_fit}[sys.argv[1]]
    first = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    verdicts = {seed: trial(seed) for seed in range(first, first + int(sys.argv[2]))}
    for seed, verdict in verdicts.items():
        if verdict.kind not in ("right", "not converged"):
            print(seed, *verdict)
    print(dict(collections.Counter(verdict.kind for verdict in verdicts.values())))
    print(
        "the largest error of the right ones:",
        max(own.error for own in verdicts.values() if own.kind == "right"),
    )
    sys.exit(any(verdict.kind == "wrong" for verdict in verdicts.values()))
