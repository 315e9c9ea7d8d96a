"""An experiment that is not what its case says gets a warning that names the cause."""

import numpy as np
import pytest
import voxfit
from bars import (
    AREA,
    MODULUS,
    POISSON,
    RANGE,
    STRESS,
    bar_case,
    codes,
    fit,
    noisy,
    pressed,
    scattered,
    table,
    text_of,
    uniform,
)
from reference import Specimen
from trials import quietly

HELD = {"x": 0, "y": 0, "z": 0}


def steps(*softenings):
    return {
        f"step{k + 1}": pressed((k + 1) * STRESS, MODULUS * (1 - own), seed=2 * k)
        for k, own in enumerate(softenings)
    }


@pytest.mark.parametrize("softenings", [(0, 0, 0.3), (0.2, 0, 0), (0, 0, 0)])
def test_each_step_has_its_modulus_and_the_odd_one_is_named(softenings):
    result = fit(bar_case(**steps(*softenings)))
    for own, softening in zip(result.load_parameters.values(), softenings, strict=True):
        assert own["bone.E"].value == pytest.approx(MODULUS * (1 - softening), rel=0.01)
    if any(softenings):
        text = text_of(result, "loads-disagree")
        assert [f"'step{k}'" in text for k in (1, 2, 3)] == [own > 0 for own in softenings]
    else:
        assert codes(result) == set()


@pytest.mark.parametrize(("strain", "warned"), [(0.02, False), (0.077, True)])
def test_a_large_strain(strain, warned):
    assert fit(bar_case(push=pressed(-strain * MODULUS))).has("large-strain") == warned


def from_reference(body, constants, sigma=2e-5):
    """A case of one material between platens, with the assembled solve's field and axial force."""
    field, reactions = body.solve(constants)
    case = body.case([(RANGE, POISSON)])
    case["image"]["file"] = (body.labels > 0).astype(np.uint8)
    load = case["load"]["a"]
    for end in load["boundary"].values():
        end["displacement"] = "platen"
    load["boundary"]["top"]["reaction"] = {"z": reactions["top"][2], "sigma": 0.1}
    load["measured"] = {"file": table(body.positions, noisy(field, sigma))}
    return case, reactions["top"]


def squeezed(labels, side=0):
    ends = {
        "bottom": {"face": "z-", "displacement": HELD},
        "top": {"face": "z+", "displacement": {"x": side, "y": 0, "z": -0.01}},
    }
    return Specimen(labels, (0.2,) * 3, ends)


def test_a_side_force_that_nobody_measured():
    case, force = from_reference(
        squeezed(np.ones((8, 8, 8), np.uint8), 0.025), [(MODULUS, POISSON)]
    )
    assert f"{abs(force[0] / force[2]):.2f} times" in text_of(fit(case), "side-force")
    case["load"]["a"]["boundary"]["top"]["reaction"]["x"] = force[0]
    assert codes(fit(case)) == set()


@pytest.mark.parametrize("share", [1, 0.25])
def test_a_soft_lesion_inside_one_material_is_placed(share):
    z, y, x = np.indices((20, 12, 12))
    labels = 1 + (np.sqrt((x - 6) ** 2 + (y - 5) ** 2 + (z - 12) ** 2) < 2.6).astype(np.uint8)
    case, _ = from_reference(squeezed(labels), [(MODULUS, POISSON), (share * MODULUS, POISSON)])
    result = fit(case)
    if share == 1:
        assert codes(result) == set()
        return
    text = text_of(result, "local-misfit")
    place = np.array(text.split("(")[1].split(")")[0].split(","), float)
    assert np.linalg.norm(place - [1.2, 1, 2.4]) < 0.5
    assert "softer" in text


@pytest.mark.parametrize(("floor", "warned"), [(1, False), (MODULUS, True)])
def test_a_law_that_sits_at_its_floor(floor, warned):
    case = bar_case()
    law = {"a": 8000, "b": 2, "floor": floor}
    case["material"]["bone"] = {"grey": [1, 9], "density": {"slope": 1}, "E": law, "nu": POISSON}
    assert quietly(voxfit.solve, case).has("law-at-floor") == warned


def applied(points, values, **measured):
    ends = {
        "bottom": {"face": "z-", "displacement": {"z": 0}},
        "top": {"face": "z+", "force": [0, 0, STRESS * AREA]},
    }
    return bar_case(
        push={"boundary": ends, "measured": {"file": table(points, values), **measured}}
    )


@pytest.mark.parametrize("noise", [1e-4, 1e-6, 0])
def test_a_given_sigma_sets_the_error_however_clean_the_points(noise):
    points = scattered()
    result = fit(applied(points, noisy(uniform(points), noise), sigma=1e-4))
    expected = MODULUS * 1e-4 / np.linalg.norm(uniform(points - points.mean(0)))
    assert result.parameters["bone.E"].std == pytest.approx(expected, rel=0.1)


def test_wild_points_are_counted_and_a_robust_loss_mends_them():
    points = scattered()
    values = noisy(uniform(points), 1e-4)
    values[::20] += np.random.default_rng(2).uniform(-0.2, 0.2, (75, 3))
    assert text_of(fit(applied(points, values)), "wild-points").startswith("75 of the 1500")
    robust = fit(applied(points, values, loss="cauchy"))
    assert codes(robust) == set()
    assert robust.parameters["bone.E"].value == pytest.approx(MODULUS, rel=0.005)


def test_each_half_is_what_its_rows_give_alone():
    points = scattered()
    values = noisy(uniform(points), 5e-5)
    values[:, 2] += 0.6 * uniform(np.maximum(points - 1.8, 0))[:, 2]
    case = applied(points, values)
    case["material"]["bone"]["nu"] = {"min": 0.05, "max": 0.49}
    result = fit(case)
    for side, sign in (("z-", -1), ("z+", 1)):
        half = result.data["halves"][side]
        rows = sign * (points[:, 2] - half["cut"]) > 0
        case["load"]["push"]["measured"]["file"] = table(points[rows], values[rows])
        alone = fit(case).parameters["bone.E"].value
        assert half["parameters"]["bone.E"]["value"] == pytest.approx(alone, rel=0.005)
    assert result.has("halves-disagree")


def test_a_total_error_as_large_as_the_value():
    assert "surface" in text_of(fit(bar_case(), image__surface_error=0.2), "large-error")


def test_points_in_a_stiff_part_alone_are_no_mix_up():
    labels = np.ones((24, 6, 6), np.uint8)
    labels[12:] = 2
    body = squeezed(labels)
    constants = [(100 * MODULUS, POISSON), (MODULUS, POISSON)]
    field, _ = body.solve(constants)
    stiff = body.nodes[:, 2] < 12
    case = body.case(constants)
    case["load"]["a"]["measured"] = {
        "file": table(body.positions[stiff], noisy(field[stiff], 1e-7))
    }
    assert codes(quietly(voxfit.check, case)) == set()
