"""Platens and measured ends, against the assembled solve and the uniform bar."""

import numpy as np
import pytest
import voxfit
from bars import (
    AREA,
    LENGTH,
    MODULUS,
    RANGE,
    STRESS,
    VOXEL,
    bar_case,
    codes,
    fit,
    noisy,
    pressed,
    table,
)
from reference import Specimen
from support import SPACING, block
from trials import quietly

HELD = {"x": 0, "y": 0, "z": 0}
CONSTANTS = [(9000, 0.25), (1500, 0.35)]
SHIFT, TURN = np.array([0.004, -0.002, -0.03]), np.array([0.002, -0.003, 0.001])


@pytest.fixture(scope="module")
def tilted():
    """The block between bonded platens, of which the top one shifts and turns about its middle."""
    ends = {
        "bottom": {"face": "z-", "displacement": HELD},
        "top": {"face": "z+", "displacement": HELD},
    }
    body = Specimen(block(), SPACING, ends)
    top = body.regions["top"]
    body.prescribed[top] = SHIFT + np.cross(TURN, body.positions[top] - body.positions[top].mean(0))
    return body, *body.solve(CONSTANTS)


def between_platens(tilted, sigma=1e-5, **top):
    body, displacements, reactions = tilted
    case = body.case([(RANGE, 0.25), (RANGE, 0.35)])
    load = case["load"]["a"]
    for end in load["boundary"].values():
        end["displacement"] = "platen"
    load["boundary"]["top"].update(top or {"reaction": {"z": reactions["top"][2], "sigma": 0.1}})
    moved = displacements + np.array([0.3, 0.1, -0.2])
    load["measured"] = {"file": table(body.positions, noisy(moved, sigma)), "sigma": sigma}
    return case


def require_moduli(result):
    assert codes(result) == set()
    for estimate, (modulus, _) in zip(result.parameters.values(), CONSTANTS, strict=True):
        assert abs(estimate.value - modulus) < 3.5 * estimate.std < 0.02 * modulus


@pytest.mark.parametrize("method", ["multigrid", "direct", "substructure"])
def test_a_bonded_platens_six_motions_are_fitted(tilted, method):
    result = fit(between_platens(tilted), solver__method=method)
    require_moduli(result)
    platen = result.data["loads"]["a"]["platens"]["top"]
    assert platen["shift"] == pytest.approx(SHIFT, abs=2e-5)
    assert platen["rotation"] == pytest.approx(TURN, abs=1e-5)
    assert result.reactions["a"]["top"] == pytest.approx(tilted[2]["top"], abs=0.5)


def test_a_side_force_alone_fixes_the_scale(tilted):
    force = tilted[2]["top"][0]
    require_moduli(fit(between_platens(tilted, reaction={"x": force, "sigma": abs(force) / 1000})))


def test_a_moment_alone_fixes_the_scale_of_a_bent_bar():
    # Pure bending about y: the strain is curvature x, and the moment is -E I curvature.
    curvature, side = 0.002, 1.2
    points = np.random.default_rng(0).uniform(0, 1, (800, 3)) * [side, side, LENGTH]
    x, _, z = (points - [side / 2, 0, 0]).T
    bent = np.column_stack([-curvature * z**2 / 2, 0 * z, curvature * x * z])
    moment = -MODULUS * side**4 / 12 * curvature
    ends = {
        "bottom": {"face": "z-", "displacement": "platen"},
        "top": {"face": "z+", "displacement": "platen", "moment": {"y": moment, "sigma": 0.001}},
    }
    case = bar_case(bend={"boundary": ends, "measured": {"file": table(points, noisy(bent, 1e-5))}})
    result = fit(case, material__bone__nu=0)
    assert result.parameters["bone.E"].value == pytest.approx(MODULUS, rel=0.01)
    assert result.data["loads"]["bend"]["moments"]["top"][1] == pytest.approx(moment, rel=1e-3)


def test_a_frictionless_platen_lets_the_bar_widen():
    sliding = fit(bar_case())
    assert codes(sliding) == set()
    assert sliding.parameters["bone.E"].value == pytest.approx(MODULUS, rel=0.003)
    bonded = fit(bar_case(push=pressed(end="platen")))
    assert sliding.data["misfit"]["rms"] == pytest.approx(5e-5, rel=0.03)
    assert bonded.data["misfit"]["rms"] > 6e-5


@pytest.mark.parametrize("arm", [0, 0.1])
def test_a_platen_that_is_free_to_tilt_takes_no_moment_about_its_pivot(arm):
    force = STRESS * AREA
    top = {
        "face": "z+",
        "displacement": {"z": "platen"},
        "reaction": {"z": force, "sigma": 1e-3},
        "tilt": "free",
        "pivot": [0.6 + arm, 0.6, LENGTH],
    }
    case = bar_case(
        push={"boundary": {"bottom": {"face": "z-", "displacement": {"z": 0}}, "top": top}}
    )
    result = quietly(voxfit.solve, case, values={"bone.E": MODULUS})
    turn = result.data["loads"]["push"]["platens"]["top"]["rotation"]
    beam = -force * arm * LENGTH / (MODULUS * 1.2**4 / 12)
    assert turn == pytest.approx([0, beam, 0], rel=0.01, abs=1e-6)
    assert result.reactions["push"]["top"][2] == pytest.approx(force, rel=1e-3)


def test_a_preload_is_taken_off_the_force():
    case = bar_case()
    top = case["load"]["push"]["boundary"]["top"]
    top["reaction"] = {"z": STRESS * AREA - 10, "sigma": 0.3}
    top["preload"] = {"z": -10, "sigma": 0.4}
    modulus = fit(case).parameters["bone.E"]
    assert modulus.value == pytest.approx(MODULUS, rel=0.003)
    assert modulus.budget["force"] == pytest.approx(MODULUS * 0.5 / abs(STRESS * AREA), rel=0.02)


def test_a_material_chooses_a_boundary():
    labels = np.ones((20, 4, 4), np.uint8)
    labels[15:] = 2
    ends = {
        "bottom": {"face": "z-", "displacement": HELD},
        "cap": {"material": "cap", "displacement": {**HELD, "z": -0.03}},
    }
    materials = {"bone": {"label": 1, "E": 1000, "nu": 0}, "cap": {"label": 2, "E": 5, "nu": 0}}
    case = {
        "image": {"file": labels, "spacing": 1},
        "material": materials,
        "load": {"a": {"boundary": ends}},
    }
    assert voxfit.solve(case).reactions["a"]["cap"][2] == pytest.approx(
        -1000 * 16 * 0.03 / 15, 1e-4
    )
    ends["cap"] = {"material": "bone", "face": "z+", "force": [0, 0, -32]}
    assert voxfit.solve(case).volume("displacement").array[15, 2, 2, 2] == pytest.approx(
        -0.03, 1e-4
    )


def stiffness_with(labels, depth):
    ends = {
        "bottom": {"face": "z-", "displacement": HELD},
        "top": {"face": "z+", "depth": depth, "displacement": {**HELD, "z": -0.1}},
    }
    case = {
        "image": {"file": np.pad(labels, ((0, 3), (0, 0), (0, 0))).astype(np.uint8), "spacing": 1},
        "material": {"bone": {"label": 1, "E": 1000, "nu": 0}},
        "load": {"a": {"boundary": ends}},
    }
    return quietly(voxfit.solve, case).reactions["a"]["top"][2] / -0.1


@pytest.mark.parametrize("end", ["flat", "tilted", "tips", "rough"])
def test_the_depth_is_found(end):
    z, y, x = np.indices((50, 48, 48))
    bumps = np.random.default_rng(0).integers(0, 8, (12, 12)).repeat(4, 0).repeat(4, 1)
    heights = {
        "flat": 40 + 0 * x[0],
        "tilted": np.round(40 + 0.08 * x[0] - 0.04 * y[0]),
        "tips": 40 + 5 * ((x[0] % 24 < 2) & (y[0] % 24 < 2)),
        "rough": 40 + bumps,
    }[end]
    # Every column is a bar of its own length, were the whole end held.
    expected = (1000 / heights).sum()
    assert stiffness_with(z < heights, "auto") == pytest.approx(
        expected, rel=0.06 if end == "rough" else 0.02
    )
    if end != "flat":
        assert stiffness_with(z < heights, 0) < 0.85 * expected


def test_a_strut_that_passes_below_the_platen_is_not_held():
    labels = np.zeros((30, 12, 30), bool)
    labels[:, :, :12] = labels[:29, :, 28:] = labels[:2] = True
    assert stiffness_with(labels, "auto") == pytest.approx(1000 * 144 / 30, rel=0.03)


@pytest.mark.parametrize("cut", [False, True])
def test_noisy_measured_ends_give_the_modulus_and_the_failure_load_at_any_depth(cut):
    moduli = []
    for depth in (0, 3, "auto"):
        case = bar_case(push=pressed(sigma=3e-4, end="measured"))
        for end in case["load"]["push"]["boundary"].values():
            end["depth"] = depth
        if cut:
            case["image"]["crop"] = {"start": [0, 0, 4], "size": [12, 12, 28]}
        result = fit(case)
        modulus = result.parameters["bone.E"]
        assert abs(modulus.value - MODULUS) < 3 * modulus.std < 0.05 * MODULUS
        failure = result.data["loads"]["push"]["failure_load"]
        assert failure == pytest.approx(0.007 * MODULUS * AREA, rel=0.1)
        moduli.append(modulus.value)
    assert np.ptp(moduli) < 0.02 * MODULUS


def test_platens_cost_under_twelve_cold_solves(tilted):
    body = tilted[0]
    case = body.case(CONSTANTS)
    case["load"]["a"]["boundary"]["top"]["displacement"] = {**HELD, "z": -0.03}
    cold = voxfit.solve(case).data["work"]["iterations"]
    assert fit(between_platens(tilted), search__budget=False).data["work"]["iterations"] < 12 * cold


def test_a_posterior_between_platens_agrees_with_the_error_bars(tilted):
    result = fit(between_platens(tilted, 1e-4), search__samples=4000)
    assert result.converged
    for estimate in result.parameters.values():
        assert np.ptp(estimate.interval) == pytest.approx(3.92 * estimate.std, rel=0.15)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"search.evaluation": "full"}, "platen"),
        (
            {"load.push.boundary.top.displacement": {"x": "measured", "z": "platen"}},
            "cannot follow both",
        ),
        ({"load.push.boundary.top.preload": {"x": 1}}, "to be subtracted from"),
        ({"load.push.boundary.top.material": "steel"}, "no material"),
        ({"load.push.boundary.top.pivot": [0, 0, VOXEL]}, "needs a 'moment'"),
    ],
)
def test_what_cannot_work_is_refused(overrides, message):
    with pytest.raises(ValueError, match=message):
        voxfit.fit(bar_case(), overrides=overrides)
