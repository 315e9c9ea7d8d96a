"""Each part of the total error, against its closed form."""

import json
import pickle

import numpy as np
import pytest
import voxfit
from bars import (
    AREA,
    LENGTH,
    MODULUS,
    STRESS,
    VOXEL,
    bar_case,
    codes,
    fit,
    noisy,
    pressed,
    scattered,
    table,
    uniform,
)
from support import run


def budget_of(case, **overrides):
    return fit(case, **overrides).parameters["bone.E"].budget


def test_the_total_is_the_root_of_the_squares_and_is_quoted():
    result = fit(bar_case(), image__surface_error=0.01)
    modulus = result.parameters["bone.E"]
    assert {"noise", "force", "surface", "mesh", "ends", "spacing"} <= set(modulus.budget)
    assert modulus.total_std == pytest.approx(np.linalg.norm(list(modulus.budget.values())))
    assert modulus.std == pytest.approx(np.hypot(modulus.budget["noise"], modulus.budget["force"]))
    assert modulus.largest_part == "surface"
    assert "the largest part for bone.E is surface: a finer" in result.summary
    assert pickle.loads(pickle.dumps(result)).parameters == result.parameters


def test_without_the_budget_the_answer_is_the_same():
    whole, plain = (fit(bar_case(), search__budget=on).parameters["bone.E"] for on in (True, False))
    assert (plain.value, plain.std) == (whole.value, whole.std)
    assert (plain.total_std, plain.budget, plain.largest_part) == (None, {}, None)


@pytest.mark.parametrize(
    ("top", "solves"),
    [
        ({"displacement": {"z": STRESS / MODULUS * LENGTH}, "reaction": {"z": STRESS * AREA}}, 1),
        ({"force": [0, 0, STRESS * AREA]}, 2),
    ],
)
def test_the_budget_takes_a_solve_for_each_parameter_but_the_scale_of_given_ends(top, solves):
    case = bar_case()
    case["load"]["push"]["boundary"] = {
        "bottom": {"face": "z-", "displacement": {"z": 0}},
        "top": {"face": "z+", **top},
    }
    free = {"material__bone__nu": {"min": 0.1, "max": 0.4}}
    whole, plain = (fit(case, search__budget=on, **free).data["work"] for on in (True, False))
    assert whole["full_solves"] - plain["full_solves"] == solves


def test_an_exact_uniform_bar_has_only_noise_and_force():
    budget = budget_of(bar_case(), image__surface_error=0)
    assert budget.pop("force") == pytest.approx(0.005 * MODULUS, rel=0.01)
    # The error of a straight line's slope, through the points' z alone.
    slope = 5e-5 / (LENGTH / np.sqrt(12) * np.sqrt(1500))
    assert budget.pop("noise") == pytest.approx(MODULUS * slope / abs(STRESS / MODULUS), rel=0.06)
    assert max(budget.values()) < 1e-4 * MODULUS


def test_the_surface_changes_the_cross_section():
    budget = budget_of(bar_case(), image__surface_error=0.01)
    assert budget["surface"] == pytest.approx(MODULUS * 0.01 * 4 * 1.2 / AREA, rel=0.08)


def test_the_voxel_size_counts_twice():
    budget = budget_of(bar_case(), image__spacing_error=0.005)
    assert budget["spacing"] == pytest.approx(2 * 0.005 * MODULUS, rel=0.01)


def test_an_applied_force_has_its_own_error():
    case = bar_case()
    case["load"]["push"]["boundary"] = {
        "bottom": {"face": "z-", "displacement": {"z": 0}},
        "top": {
            "face": "z+",
            "force": [0, 0, STRESS * AREA],
            "force_sigma": 0.02 * abs(STRESS * AREA),
        },
    }
    assert budget_of(case)["force"] == pytest.approx(0.02 * MODULUS, rel=0.01)


@pytest.mark.parametrize("thickness", [1, 2, 4])
def test_the_mesh_part_follows_the_locking_of_a_thin_cantilever(thickness):
    height, length, force = thickness * VOXEL, 60 * VOXEL, 1e-3 * thickness**3
    rigidity = MODULUS * VOXEL * height**3 / 12
    points = np.random.default_rng(0).uniform(0, 1, (300, 3)) * [height, VOXEL, length]
    x, _, z = (points - [height / 2, 0, 0]).T
    bent = np.column_stack([z**2 * (3 * length - z) / 6, 0 * z, -x * z * (length - z / 2)])
    ends = {
        "root": {"face": "z-", "displacement": {"x": 0, "y": 0, "z": 0}},
        "tip": {"face": "z+", "force": [force, 0, 0]},
    }
    measured = {"file": table(points, noisy(bent * force / rigidity, 1e-4))}
    case = bar_case(bend={"boundary": ends, "measured": measured})
    case["image"]["file"] = voxfit.Volume(
        np.ones((60, 1, thickness), np.uint8), VOXEL, (VOXEL / 2,) * 3
    )
    modulus = fit(case, material__bone__nu=0, image__surface_error=0).parameters["bone.E"]
    assert modulus.largest_part == "mesh"
    assert 0.9 * modulus.total_std < MODULUS - modulus.value < 1.6 * modulus.total_std


def test_a_typed_travel_feels_where_the_ends_touch_more_than_a_fitted_one():
    typed = bar_case()
    typed["load"]["push"]["boundary"]["bottom"]["displacement"] = {"z": 0}
    typed["load"]["push"]["boundary"]["top"]["displacement"] = {"z": STRESS / MODULUS * LENGTH}
    # Each of the two ends lies anywhere within one of 36 layers.
    expected = MODULUS * np.sqrt(2 / 12) / 36
    assert budget_of(typed, image__surface_error=0.01)["ends"] == pytest.approx(expected, rel=0.05)
    assert budget_of(bar_case(), image__surface_error=0.01)["ends"] < expected / 5


def with_repeat(false_strain):
    case = bar_case(push=pressed(sigma=1e-4))
    points = scattered(seed=7)
    turn = np.cross([1e-3, 2e-3, 0], points) + 0.05
    repeat = noisy(turn + false_strain * points * [0, 0, 1], 1e-4, 8)
    case["load"]["push"]["measured"]["noise"] = table(points, repeat)
    return fit(case)


def test_a_table_without_load_gives_the_noise():
    result = with_repeat(0)
    load = result.data["loads"]["push"]
    assert list(load["sigma"].values()) == pytest.approx([1e-4] * 3, rel=0.06)
    assert load["sigma"] == load["noise"]["sigma"]
    assert result.parameters["bone.E"].budget["systematic"] == 0
    assert codes(result) == set()


def test_and_shows_a_false_strain():
    result = with_repeat(1e-4)
    assert result.data["loads"]["push"]["noise"]["false_strain"]["zz"] == pytest.approx(
        1e-4, rel=0.1
    )
    share = 1e-4 / abs(STRESS / MODULUS)
    assert result.parameters["bone.E"].budget["systematic"] == pytest.approx(
        share * MODULUS, rel=0.12
    )
    assert "systematic-error" in codes(result)


def test_a_model_that_misses_the_points_pays_for_it():
    points = scattered()
    wave = 4e-4 * np.sin(5 * points[:, [2, 2, 0]])
    case = bar_case()
    case["load"]["push"]["measured"]["file"] = table(points, noisy(uniform(points) + wave, 5e-5))
    result = fit(case, image__surface_error=0)
    share = np.linalg.norm(wave) / np.linalg.norm(uniform(points - points.mean(0)))
    assert result.data["loads"]["push"]["residual_structure"] == pytest.approx(share, rel=0.25)
    modulus = result.parameters["bone.E"]
    assert abs(modulus.value - MODULUS) < 2 * modulus.total_std
    assert modulus.budget["misfit"] > 0.03 * MODULUS


def test_a_virtual_scan_gives_the_true_modulus_where_a_threshold_does_not(tmp_path):
    run(tmp_path, "example", "blurred-scan", ".")
    truth = json.loads((tmp_path / "truth.json").read_text())["parameters"]["bone.E"]["value"]
    found = fit(tmp_path / "case.toml")
    assert codes(found) == set()
    modulus = found.parameters["bone.E"]
    assert abs(modulus.value - truth) < 2 * modulus.total_std < 0.1 * truth
    generous = fit(tmp_path / "case.toml", material__bone__grey=[17000, 65535]).parameters["bone.E"]
    assert max(0.1 * truth, 5 * generous.std) < truth - generous.value < 2.5 * generous.total_std
