"""A bar under a uniform stress, whose every answer has a closed form."""

import numpy as np
import voxfit
from trials import quietly

MODULUS, POISSON, STRESS, VOXEL = 10000, 0.3, -20.0, 0.1
SHAPE = (36, 12, 12)
AREA, LENGTH = 1.44, 3.6
RANGE = {"min": 1000, "max": 50000}


def table(points, displacements):
    return dict(zip(["x", "y", "z", "ux", "uy", "uz"], [*points.T, *displacements.T], strict=True))


def uniform(points, stress=STRESS, modulus=MODULUS):
    return points * [-POISSON, -POISSON, 1] * stress / modulus


def scattered(count=1500, seed=0):
    """In the bar, whose corner is at the origin."""
    return np.random.default_rng(seed).uniform(0, 1, (count, 3)) * [1.2, 1.2, LENGTH]


def noisy(displacements, sigma, seed=1):
    return displacements + np.random.default_rng(seed).normal(0, sigma, displacements.shape)


def pressed(stress=STRESS, modulus=MODULUS, sigma=5e-5, seed=0, end=None):
    """A load between frictionless platens, with its points and its force."""
    points = scattered(seed=seed)
    end = end or {"z": "platen"}
    return {
        "boundary": {
            "bottom": {"face": "z-", "displacement": end},
            "top": {
                "face": "z+",
                "displacement": end,
                "reaction": {"z": stress * AREA, "sigma": abs(0.005 * stress * AREA)},
            },
        },
        "measured": {
            "file": table(points, noisy(uniform(points, stress, modulus), sigma, seed + 1))
        },
    }


def bar_case(**loads):
    bar = voxfit.Volume(np.ones(SHAPE, np.uint8), VOXEL, (VOXEL / 2,) * 3)
    return {
        "image": {"file": bar},
        "material": {"bone": {"label": 1, "E": RANGE, "nu": POISSON}},
        "load": loads or {"push": pressed()},
    }


def fit(case, **overrides):
    """Two underscores in a name stand for a dot."""
    changes = {key.replace("__", "."): value for key, value in overrides.items()}
    return quietly(voxfit.fit, case, overrides=changes)


def codes(result):
    return {own.code for own in result.diagnostics}


def text_of(result, code):
    (text,) = [own.text for own in result.diagnostics if own.code == code]
    return text
