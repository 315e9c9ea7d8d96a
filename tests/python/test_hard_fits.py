"""Fits that invite a wrong answer, against searches on the reference."""

import itertools

import numpy as np
import pytest
import voxfit
from reference import Specimen
from support import long
from trials import CLAMP, Experiment, judge_fit, quietly, random_fit

ENDS = {
    "low": {"face": "z-", "displacement": CLAMP},
    "high": {"face": "z+", "displacement": {"x": 0.02, "z": -0.05}},
}
HALVES = Specimen(1 + (np.indices((6, 4, 4)).sum(0) > 5), (1, 1, 1), ENDS)
TRUTH = [(9000, 0.25), (300, 0.35)]


def experiment(ranges, nodes=range(0, 175, 3), specimen=HALVES, truth=TRUTH, noise=1e-3):
    return Experiment(specimen, truth, ranges, list(nodes), noise, np.random.default_rng(0))


def least_on_grid(own, levels):
    grid = itertools.product(np.linspace(0, 1, levels), repeat=len(own.ranges))
    return own.search(sorted(grid, key=own.chi2)[:4])


@pytest.mark.parametrize("seed", range(8))
def test_a_random_fit_is_right(seed):
    assert random_fit(seed).kind == "right"


def test_ranges_over_six_decades():
    own = experiment([(0, 0, 1, 1e6), (1, 0, 1, 1e6)])
    verdict, result = judge_fit(own)
    assert (verdict.kind, result.warnings) == ("right", [])
    assert result.chi2 == pytest.approx(least_on_grid(own, 15), abs=0.1)


@pytest.mark.parametrize("contrast", [30, 1000])
def test_a_stiff_core_that_hardly_deforms_under_a_force(contrast):
    labels = np.full((12, 8, 8), 2)
    labels[3:9, 2:6, 2:6] = 1
    ends = ENDS | {"high": {"face": "z+", "force": [2, 0, -10]}}
    truth = [(100 * contrast, 0.25), (100, 0.35)]
    ranges = [(0, 0, 100, 1e6), (1, 0, 10, 1e4)]
    specimen = Specimen(labels, (1, 1, 1), ends)
    own = experiment(ranges, range(0, 1053, 2), specimen, truth, noise=1e-4)
    result = quietly(voxfit.fit, own.case())
    estimates = [result.parameters[name] for name in own.names()]
    genes = own.genes([estimate.value for estimate in estimates])
    steps = 1e-3 * np.eye(2)
    slopes = np.array([own.residuals(genes + s) - own.residuals(genes - s) for s in steps]) / 2e-3
    errors = np.sqrt(np.diag(np.linalg.inv(slopes @ slopes.T)))
    newton = np.linalg.lstsq(slopes.T, own.residuals(genes), rcond=None)[0]
    assert np.all(np.abs(newton) < 0.1 * errors)
    for estimate, error, (_, _, low, high) in zip(estimates, errors, ranges, strict=True):
        assert estimate.std == pytest.approx(estimate.value * np.log(high / low) * error, rel=0.02)


def test_an_optimum_on_a_bound_is_the_least_within_the_ranges_and_says_so():
    own = experiment([(0, 0, 1000, 6000), (1, 0, 10, 1e4)])
    result = quietly(voxfit.fit, own.case())
    assert result.converged
    assert result.chi2 == pytest.approx(least_on_grid(own, 15), abs=0.1)
    assert result.parameters["m00.E"].at_bound
    assert any("upper end of its range" in warning for warning in result.warnings)


def two_basins(lean):
    """Two bars. A load along them fixes the sum of their compliances, and one across them the sum
    of their moduli, so they can change places."""
    labels = np.ones((8, 2, 4), int)
    labels[4:] = 2
    along = {
        "low": {"face": "z-", "displacement": {"z": 0}},
        "high": {"face": "z+", "displacement": {"z": -0.08}},
    }
    case = Specimen(labels, (1, 1, 1), along).case([({"min": 100, "max": 1e5}, 0)] * 2)
    a, b = 2000, 8000
    case["load"]["a"]["boundary"]["high"]["reaction"] = {
        "z": -0.08 * 8 / (4 / a + 4 / b),
        "sigma": 1,
    }
    squeezed = {
        "face": "x+",
        "displacement": {"x": -0.04},
        "reaction": {"x": -0.08 * (a + b), "sigma": 4},
    }
    case["load"]["b"] = {
        "boundary": {"low": {"face": "x-", "displacement": {"x": 0}}, "high": squeezed}
    }
    if lean:
        # One point between the bars, which tells the basins apart by `lean` in chi2.
        case["load"]["a"]["measured"] = {
            "file": {"x": [1], "y": [0.5], "z": [3.5], "uz": [-0.064]},
            "columns": {"uz": "uz"},
            "sigma": 0.048 / lean**0.5,
            "rigid_motion": False,
        }
    return case


@pytest.mark.parametrize("seed", range(6))
def test_the_better_of_two_basins_is_found(seed):
    result = quietly(voxfit.fit, two_basins(lean=30), seed=seed)
    assert result.converged
    assert [own.value for own in result.parameters.values()] == pytest.approx(
        [2000, 8000], rel=1e-3
    )
    assert not any("fits nearly as well" in warning for warning in result.warnings)


@pytest.mark.parametrize("lean", [0, 3])
def test_a_second_basin_that_fits_as_well_is_named(lean):
    result = quietly(voxfit.fit, two_basins(lean))
    assert result.converged
    assert sorted(own.value for own in result.parameters.values()) == pytest.approx(
        [2000, 8000], rel=1e-3
    )
    assert any("fits nearly as well" in warning for warning in result.warnings)


@long
def test_fifty_parameters():
    rng = np.random.default_rng(1)
    z, _, x = np.indices((10, 3, 10)) // 2
    specimen = Specimen(1 + 5 * z + x, (1, 1, 1), ENDS)
    truth = [(10 ** rng.uniform(3, 4), rng.uniform(0.2, 0.4)) for _ in range(25)]
    ranges = [(m, *own) for m in range(25) for own in ((0, 300, 30000), (1, 0.05, 0.48))]
    own = experiment(ranges, range(len(specimen.nodes)), specimen, truth, 1e-4)
    result = quietly(voxfit.fit, own.case())
    assert result.converged
    estimates = list(result.parameters.values())
    found = own.genes([estimate.value for estimate in estimates])
    assert own.chi2(found) == pytest.approx(result.chi2, abs=0.1)
    assert own.search([found]) > result.chi2 - 0.1
    assert all(
        abs(a.value - b) < 4.5 * a.std for a, b in zip(estimates, np.ravel(truth), strict=True)
    )


@long
def test_a_million_points():
    rng = np.random.default_rng(2)
    ends = {
        "low": {"face": "z-", "displacement": {"z": 0}},
        "high": {"face": "z+", "force": [0, 0, -360]},
    }
    ends["side"], ends["back"] = ({"face": f"{axis}-", "displacement": {axis: 0}} for axis in "xy")
    case = Specimen(np.ones((6, 6, 6), int), (1, 1, 1), ends).case(
        [({"min": 100, "max": 1e4}, {"min": 0, "max": 0.45})]
    )
    points = rng.uniform(0, 6, (1_000_000, 3))
    moved = points * [0.003, 0.003, -0.01] + rng.normal(0, 0.01, points.shape)
    case["load"]["a"]["measured"] = {"file": np.hstack([points - 0.5, moved])}
    result = voxfit.fit(case, keep_tables=False)
    # A straight line's slope, and its error.
    strain = np.polyfit(points[:, 2], moved[:, 2], 1)[0]
    modulus = result.parameters["m00.E"]
    assert modulus.value == pytest.approx(-10 / strain, abs=0.05 * modulus.std)
    assert modulus.std == pytest.approx(1000 * 0.01 / (1000 * 3**0.5) / 0.01, rel=0.1)
    assert result.warnings == []


@pytest.mark.parametrize("noise", ["given", "unknown"])
def test_fewer_values_than_parameters_fix_nothing_falsely(noise):
    own = experiment([(m, *kind) for m in (0, 1) for kind in ((0, 10, 1e5), (1, 0, 0.45))], [90])
    case = own.case()
    del case["load"]["a"]["boundary"]["high"]["reaction"]
    if noise == "unknown":
        del case["load"]["a"]["measured"]["sigma"]
        with pytest.raises(ValueError, match="sigma"):
            voxfit.fit(case)
        return
    result = quietly(voxfit.fit, case)
    assert result.converged
    assert any("do not fix" in warning for warning in result.warnings)
    for estimate, truth in zip(result.parameters.values(), np.ravel(TRUTH), strict=True):
        assert not estimate.identifiable or abs(estimate.value - truth) < 4 * estimate.std


def test_a_mistyped_displacement_is_named_although_noise_hides_it():
    own = experiment(
        [(0, 0, 1000, 1e5)],
        range(175),
        truth=TRUTH[:1],
        specimen=Specimen(np.ones((6, 4, 4), int), (1, 1, 1), ENDS),
        noise=0.06,
    )
    case = own.case()
    del case["load"]["a"]["measured"]["sigma"]
    right = voxfit.fit(case)
    assert (right.warnings, right.parameters["m00.E"].spread) == ([], None)
    case["load"]["a"]["boundary"]["high"]["displacement"] = {"x": 0.022, "z": -0.055}
    with pytest.warns(voxfit.ResultWarning, match=r"move 0\.9\d+ \+- 0\.0\d+ times as far"):
        voxfit.fit(case)


def test_a_rough_end_is_named_before_any_solve():
    labels = np.ones((9, 14, 14), int)
    labels[-1] = np.eye(14 * 14)[5].reshape(14, 14)
    case = Specimen(labels, (1, 1, 1), ENDS).case(TRUTH[:1])
    with pytest.warns(voxfit.ResultWarning, match="high holds only 4 nodes.*'depth'"):
        voxfit.check(case)
    assert voxfit.check(case, overrides={"load.a.boundary.high.depth": 1}).warnings == []
