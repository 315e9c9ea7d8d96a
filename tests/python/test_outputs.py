"""The numbers beside the moduli. Each is right, or comes with a warning."""

import numpy as np
import pytest
import voxfit
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation
from trials import CLAMP, quietly

MODULUS = 10000


def pushed(labels, materials=None, spacing=1, **load):
    ends = {
        "bottom": {"face": "z-", "displacement": CLAMP},
        "top": {"face": "z+", "displacement": {"z": -0.05}},
    }
    if not isinstance(labels, voxfit.Volume):
        labels = voxfit.Volume(labels.astype(np.uint8), spacing)
    return {
        "image": {"file": labels},
        "material": materials or {"m": {"label": 1, "E": MODULUS, "nu": 0, "mass_density": 2e-9}},
        "load": {"a": {"boundary": ends, **load}},
    }


def probed(case, **settings):
    """Positions, displacements and the whole result."""
    result = quietly(voxfit.solve, case, probe_grid=1.3, **settings)
    columns = np.transpose(list(result.tables["a.probe"].values()))
    return columns[:, :3], columns[:, 3:], result


def said(result):
    return "\n".join(result.warnings)


@pytest.mark.parametrize("shape", ["disc", "turned square"])
def test_a_specimen_that_is_no_box_has_its_modulus_within_its_outline(shape):
    y, x = np.mgrid[:25, :25] - 12
    section = np.hypot(x, y) < 11.3
    if shape == "turned square":
        section = np.maximum(abs(2 * x + y), abs(x - 2 * y)) < 19
    porous = section & (np.hypot(x - 2, y) > 3)
    result = voxfit.solve(pushed(np.stack([porous] * 4), spacing=(0.5, 0.4, 0.6)))
    outline = result.data["loads"]["a"]["outline"]
    fraction = porous.sum() / section.sum()
    assert outline["bone_volume_fraction"] == pytest.approx(fraction)
    assert outline["apparent_modulus"] == pytest.approx(fraction * MODULUS, rel=1e-4)
    assert "those are of the bounding box" in result.summary


def test_a_box_has_no_second_modulus():
    assert "outline" not in voxfit.solve(pushed(np.ones((4, 5, 6)))).data["loads"]["a"]


@pytest.mark.parametrize("degrees", [-0.1, 0.1])
def test_the_stiffness_between_measured_ends_ignores_a_tilt_of_the_second_scan(degrees):
    z, _, x = np.mgrid[:24, :8, :16]
    case = pushed(abs(x - 4 - 0.3 * z) < 4)
    ends = case["load"]["a"]["boundary"]
    ends["top"]["displacement"] |= {"x": 0, "y": 0}
    points, moves, truth = probed(case)
    tilted = Rotation.from_euler("y", degrees, degrees=True).apply(points + moves) - points
    case["load"]["a"]["measured"] = {"file": np.hstack([points, tilted]), "sigma": 1e-4}
    case["material"]["m"]["E"] = {"min": 1000, "max": 1e5}
    for end in ends.values():
        end["displacement"] = "measured"
    ends["top"]["reaction"] = {"z": truth.reactions["a"]["top"][2], "sigma": 1}
    stiffness = quietly(voxfit.fit, case).data["loads"]["a"]["stiffness"]
    assert stiffness == pytest.approx(truth.data["loads"]["a"]["stiffness"], rel=0.02)


@pytest.mark.parametrize("frame", ["voxel", "transform", "two flipped components"])
def test_residuals_are_in_the_frame_of_their_positions(frame):
    flip = -np.eye(3)
    case = pushed(voxfit.Volume(np.ones((8, 6, 5), np.uint8), 1, axes=flip))
    case["load"]["a"]["boundary"]["top"]["displacement"] |= {"x": 0.01, "y": 0.03}
    points, moves, _ = probed(case)
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([1, 0.5, 2]).as_matrix() if frame == "transform" else flip
    rows = np.hstack([points @ turn[:3, :3], moves @ turn[:3, :3]])
    measured = {"transform": turn} if frame == "transform" else {"unit": "voxel"}
    names = ["ux", "uy", "uz"]
    if frame.startswith("two"):
        measured["columns"] = {name: name for name in names[:2]}
        names.pop()
    case["load"]["a"]["measured"] = {"file": rows, "sigma": 1e-4, **measured}
    table = quietly(voxfit.solve, case).tables["a.residuals"]
    for name, expected in zip(names, moves.T, strict=False):
        assert table[name] == pytest.approx(expected, abs=1e-8)
        assert table[f"model_{name}"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("second", "numbers"), [({"label": 3}, [7, 3]), ({"grey": [3, 3]}, [2, 1])]
)
def test_materials_are_numbered_by_their_labels_or_else_their_names(second, numbers):
    constants = {"E": 1000, "nu": 0.3}
    materials = {"cortical": {"label": 7, **constants}, "cancellous": {**second, **constants}}
    result = voxfit.solve(pushed(np.reshape([7, 3], (2, 1, 1)), materials))
    assert result.field("material").ravel().tolist() == numbers
    assert [result.data["model"]["materials"][name]["number"] for name in materials] == numbers


def test_values_that_a_solve_cannot_use_are_warned_of():
    values = {"m.E": 1500, "m.nu": 0, "other.E": 7}
    assert quietly(voxfit.solve, pushed(np.ones((2, 2, 2))), values=values).warnings == [
        "m.E = 1500 is ignored, since the case fixes it at 10000",
        "other.E = 7 is ignored, since the case has no such constant",
    ]


def test_a_chi2_that_is_not_the_fits_is_warned_of():
    case = pushed(np.ones((8, 6, 6)))
    points, moves, _ = probed(case, noise=1e-4)
    case["material"]["m"]["nu"] = {"min": -0.1, "max": 0.1}
    load = case["load"]["a"]
    load["measured"] = {"file": np.hstack([points, moves]), "sigma": 1e-4}
    assert voxfit.sweep(case, grid=2).warnings == []
    load["measured"]["loss"] = "cauchy"
    load["boundary"]["top"]["displacement"] = "measured"
    for reduced in (quietly(voxfit.sweep, case, grid=2), quietly(voxfit.ReducedModel, case)):
        assert "only smoothed" in said(reduced)
        assert "with the weight that its loss gives" in said(reduced)
    assert "only smoothed" in said(quietly(voxfit.solve, case, values={"m.nu": 0}))


def test_a_front_of_weighted_chi2_is_warned_of():
    case = pushed(np.ones((8, 6, 6)))
    rows = np.hstack(probed(case, noise=1e-4)[:2])
    case["material"]["m"]["nu"] = {"min": -0.1, "max": 0.1}
    case["search"] = {"algorithm": "nsga2"}
    case["load"] = {
        loss: {**case["load"]["a"], "measured": {"file": rows, "sigma": 1e-4, "loss": loss}}
        for loss in ("squared", "cauchy")
    }
    weighted = [line for line in quietly(voxfit.fit, case).warnings if "the weight" in line]
    assert len(weighted) == 1
    assert "load 'cauchy' in the Pareto front" in weighted[0]


def test_a_window_in_voxels_is_warned_of():
    case = pushed(np.ones((8, 6, 6)), spacing=0.5)
    case["load"]["a"]["measured"] = {"file": np.hstack(probed(case)[:2]), "window": 5}
    assert "5 voxels are 2.5 mm" in said(quietly(voxfit.check, case))


@pytest.mark.parametrize("count", [5, 12])
def test_the_indices_of_like_layers_are_alike_to_their_error(count):
    span = {"min": 100, "max": 30000}
    layers = {f"m{k}": {"label": k, "E": span, "nu": 0} for k in range(1, count + 1)}
    case = pushed(np.arange(1, count + 1).reshape(-1, 1, 1), layers)
    case["load"]["a"]["boundary"]["top"]["reaction"] = {"z": -50 / count, "sigma": 0.1}
    result = quietly(voxfit.sweep, case, sobol=64)
    for output, indices in result.data["sweep"]["indices"].items():
        error = result.data["sweep"]["index_errors"][output]
        for kind in ("first", "total"):
            assert np.std([own[kind] for own in indices.values()]) < 2 * error
        assert (error > 0.02) == (f"indices of {output} are uncertain" in said(result))
    assert result.data["sweep"]["index_errors"]["a.top.fz"] < 0.02


def test_a_posterior_is_widened_for_a_ratio_too():
    span = {"min": 100, "max": 30000}
    layers = {name: {"label": k, "E": span, "nu": 0.3} for k, name in enumerate("ab", 1)}
    case = pushed(1 + (np.mgrid[:12, :10, :10][0] > 5), layers)
    points, moves, _ = probed(case, values={"a.E": 9000, "b.E": 3000})
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(3, 12, 12, 14)), (0, 1, 1, 1))
    moves += 2e-3 * noise[(slice(None), *np.round(points / 1.3).astype(int).T + 1)].T
    case["load"]["a"]["measured"] = {"file": np.hstack([points, moves])}
    result = quietly(voxfit.fit, case, overrides={"search.samples": 4000})
    draws = result.tables["posterior"]
    assert result.data["posterior"]["widening"] > 2
    assert np.std(draws["a.E"] / draws["b.E"]) == pytest.approx(
        result.combinations["a.E/b.E"].std, rel=0.15
    )


def test_a_slow_ramp_with_damping_takes_the_force_of_a_spring_and_a_dashpot():
    time = {"step": 1e-3, "steps": 30, "amplitude": [[0, 0], [0.02, 1]]}
    case = pushed(np.ones((100, 1, 1)), time=time | {"damping": {"stiffness": 1e-3}})
    table = voxfit.solve(case).tables["a.reactions"]
    stretch = np.where(table["t"] < 0.0201, (table["t"] + 1e-3) / 0.02, 1)
    assert table["top.fz"] == pytest.approx(-0.05 * MODULUS / 100 * stretch, abs=0.01)


@pytest.mark.parametrize(("step", "lost"), [(1e-6, False), (1e-5, True), (2e-5, True)])
def test_a_pulse_between_the_steps_is_warned_of(step, lost):
    pulse = [[0, 0], [5e-6, 1], [1.1e-5, 0]]
    case = pushed(np.ones((2, 2, 2)), time={"step": step, "steps": 50, "amplitude": pulse})
    assert ("changes too fast" in said(quietly(voxfit.check, case))) == lost
