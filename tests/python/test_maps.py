"""Modulus maps, from synthetic measurements on a finer mesh than the fitted one."""

import tomllib

import numpy as np
import pytest
import voxfit
from scipy import ndimage
from support import read_csv, read_result, run, write_case, write_mha

pytestmark = pytest.mark.filterwarnings("ignore::voxfit.ResultWarning")
SIDE = 24
MODULUS = 10000
CLAMPED = {"x": 0, "y": 0, "z": 0}
TRAVEL = 0.01 * SIDE
CENTRES = np.moveaxis(np.indices((SIDE,) * 3)[::-1], 0, -1)
BALL = np.array([10.5, 12.5, 11.5])
FROM_BALL = np.linalg.norm(CENTRES - BALL, axis=-1)


def ends(axis="z"):
    return {
        "bottom": {"face": f"{axis}-", "displacement": CLAMPED},
        "top": {"face": f"{axis}+", "displacement": CLAMPED | {axis: -TRAVEL}},
    }


def measured_load(ratio, axis="z", points=2500, highest=SIDE, seed=0):
    """Of a cube with a ball of `ratio` times its modulus, with noise of 0.2% of the travel."""
    labels = np.where(FROM_BALL <= 4, 2, 1).astype(np.uint8)
    case = {
        "image": {"file": labels, "spacing": 1, "refine": 2},
        "material": {
            "rest": {"label": 1, "E": MODULUS, "nu": 0.3},
            "ball": {"label": 2, "E": ratio * MODULUS, "nu": 0.3},
        },
        "load": {"a": {"boundary": ends(axis)}},
    }
    places = np.random.default_rng(seed).uniform(0, [SIDE, SIDE, highest], (points, 3)) - 0.5
    truth = voxfit.solve(case, probe=places, noise=0.002 * TRAVEL, seed=seed)
    force = truth.reactions["a"]["top"]["xyz".index(axis)]
    boundaries = ends(axis)
    boundaries["top"]["reaction"] = {axis: force, "sigma": abs(force) / 200}
    table = np.column_stack(list(truth.tables["a.probe"].values()))
    return {"boundary": boundaries, "measured": {"file": table, "sigma": 0.002 * TRAVEL}}


def map_case(*loads, nu=0.3, **keys):
    modulus = {"min": 300, "max": 50000, "map": 1} | keys
    return {
        "image": {"file": np.ones((SIDE,) * 3, np.uint8), "spacing": 1},
        "material": {"bone": {"label": 1, "E": modulus, "nu": nu}},
        "load": {f"load{k}": load for k, load in enumerate(loads)},
    }


@pytest.fixture(scope="module")
def with_ball():
    return measured_load(0.35)


def require_ball(result):
    assert result.converged
    found = result.field("modulus", "load0") / MODULUS
    assert found[FROM_BALL <= 3].mean() == pytest.approx(0.35, rel=0.2)
    assert np.abs(found[FROM_BALL > 6] - 1).max() < 0.12
    return found


def test_a_soft_ball_is_found_with_its_error(with_ball):
    result = voxfit.fit(map_case(with_ball))
    found = require_ball(result)
    truth = np.where(FROM_BALL <= 4, 0.35, 1)
    errors = result.field("modulus_std") / MODULUS
    assert np.mean(np.abs(found - truth) < 2 * errors) > 0.99
    assert np.median(errors) < 0.25
    assert 2 <= result.data["maps"]["bone"]["resolution"] <= 8
    assert not result.has("map-without-data")
    assert not result.has("high-chi2")
    cells = result.tables["map"]
    places = tuple(np.rint(cells[axis]).astype(int) for axis in "zyx")
    assert cells["modulus"] == pytest.approx(MODULUS * found[places], rel=1e-3)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_uniform_specimen_stays_uniform(seed):
    result = voxfit.fit(map_case(measured_load(1, seed=seed)))
    assert result.converged
    errors = np.abs(result.field("modulus") / MODULUS - 1)
    assert errors[2:-2].max() < 0.02
    # The mesh is too stiff at the corners of the clamped faces.
    assert errors.max() < 0.12


@pytest.mark.parametrize("displacement", ["platen", "measured"])
def test_with_fitted_ends_an_unknown_sigma_and_a_poisson_ratio(with_ball, displacement):
    boundaries = {
        name: own | {"displacement": displacement} for name, own in with_ball["boundary"].items()
    }
    load = {"boundary": boundaries, "measured": {"file": with_ball["measured"]["file"]}}
    result = voxfit.fit(map_case(load, nu={"min": 0.1, "max": 0.45}, map=2))
    found = result.field("modulus") / MODULUS
    assert result.converged
    assert found[FROM_BALL <= 2].mean() == pytest.approx(0.35, rel=0.25)
    assert np.abs(found[FROM_BALL > 7] - 1).max() < 0.15
    poisson = result.parameters["bone.nu"]
    assert abs(poisson.value - 0.3) < 3 * poisson.total_std < 0.03


def test_two_loads_with_half_the_points_each():
    loads = (measured_load(0.35, axis, 1250, seed=3) for axis in "zx")
    require_ball(voxfit.fit(map_case(*loads)))


def test_where_there_are_no_points_it_says_so():
    result = voxfit.fit(map_case(measured_load(1, highest=SIDE / 3)))
    assert result.has("map-without-data")
    resolved, errors = result.field("resolved"), result.field("modulus_std")
    assert resolved[2:6].mean() > 0.9
    assert not resolved[-8:].any()
    assert errors[-8:].min() > 0.5 * MODULUS
    deviations = np.abs(result.field("modulus") / MODULUS - 1)
    assert deviations[-8:].max() < 0.02
    assert deviations.max() < 0.12


def test_a_lesion_in_struts_is_found_from_two_scans(tmp_path):
    """The scans are small, so it is a large one. experiments/materials.py has a faint one."""
    side, voxel = 96, 0.02
    noise = np.random.default_rng(0).normal(size=(side,) * 3)
    solid = ndimage.gaussian_filter(noise, 4, mode="wrap") > 0
    lesion = np.abs(np.indices(solid.shape) - (side - 1) / 2).max(0) < side / 5
    boundaries = ends()
    boundaries["top"]["displacement"]["z"] = -0.02 * side * voxel
    truth = {
        "image": {"file": (solid * (1 + lesion)).astype(np.uint8), "spacing": voxel},
        "material": {
            "bone": {"label": 1, "E": MODULUS, "nu": 0.3},
            "lesion": {"label": 2, "E": 0.3 * MODULUS, "nu": 0.3},
        },
        "load": {"a": {"boundary": boundaries}},
    }
    voxfit.simulate(truth, tmp_path, voxfit.Laboratory(grey_noise=0.02), seed=1)
    load = tomllib.loads((tmp_path / "case.toml").read_text())["load"]["a"]
    modulus = {"min": 1000, "max": 30000, "map": 6 * voxel}
    case = {
        "image": {"file": tmp_path / "unloaded.mha"},
        "material": {"bone": {"grey": "auto", "E": modulus, "nu": 0.3}},
        "load": {"a": load | {"measured": {"scan": tmp_path / "loaded-a.mha"}}},
    }
    result = voxfit.fit(case)
    cells = result.tables["map"]
    apart = np.abs([cells[axis] / voxel - (side - 1) / 2 for axis in "xyz"]).max(0) / (side / 5)
    inside, rest = (cells["modulus"][own] / MODULUS for own in (apart < 0.8, apart > 1.5))
    assert result.converged
    assert np.median(inside) == pytest.approx(0.3, abs=0.1)
    # The error of the surface moves all cells together.
    assert np.median(rest) == pytest.approx(1, abs=0.1)
    assert np.quantile(np.abs(rest / np.median(rest) - 1), 0.9) < 0.12


def test_a_given_weight_is_kept(with_ball):
    result = voxfit.fit(map_case(with_ball, map=3, weight=1e5))
    assert result.data["maps"]["bone"]["weight"] == 1e5
    assert np.ptp(result.field("modulus")) < 0.01 * MODULUS


@pytest.fixture
def on_disk(with_ball, tmp_path):
    case = map_case(with_ball, map=2)
    write_mha(tmp_path / "scan.mha", case["image"]["file"], (1, 1, 1), (0, 0, 0))
    table = with_ball["measured"]["file"]
    np.savetxt(tmp_path / "dvc.csv", table, delimiter=",", header="x,y,z,ux,uy,uz", comments="")
    load = with_ball | {"measured": with_ball["measured"] | {"file": "dvc.csv"}}
    write_case(tmp_path / "case.toml", case | {"image": {"file": "scan.mha"}, "load": {"a": load}})
    run(tmp_path, "fit", "case.toml", "-o", "whole")
    return tmp_path


def test_a_stopped_map_resumes_to_the_same_bits(on_disk):
    def stop_in_a_later_round(line):
        if line.startswith("round") and not line.startswith(("round 1 ", "round 2 ")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        voxfit.fit(on_disk / "case.toml", on_disk / "parts", progress=stop_in_a_later_round)
    lines = []
    voxfit.fit(on_disk / "case.toml", on_disk / "parts", resume=True, progress=lines.append)
    assert not any(line.startswith(("round 1 ", "round 2 ")) for line in lines)
    assert (on_disk / "parts/map.csv").read_text() == (on_disk / "whole/map.csv").read_text()
    whole, parts = (read_result(on_disk / name) for name in ("whole", "parts"))
    assert parts["work"]["full_solves"] == whole["work"]["full_solves"]


def test_ranks_find_the_same_map(on_disk):
    run(on_disk, "fit", "case.toml", "-o", "split", "--set", "solver.split=true", ranks=2)
    whole, split = (read_csv(on_disk / name / "map.csv") for name in ("whole", "split"))
    assert split["volume"] == pytest.approx(whole["volume"])
    assert split["modulus"] == pytest.approx(whole["modulus"], rel=0.05)


def test_other_commands_take_the_material_as_uniform(with_ball):
    result = voxfit.solve(map_case(with_ball), values={"bone.E": MODULUS})
    assert result.has("ignored-key")
    assert result.field("modulus") == pytest.approx(MODULUS)


@pytest.mark.parametrize(
    ("keys", "more", "cause"),
    [
        ({"map": 100}, {}, "has only one"),
        ({"map": -1}, {}, "must be above 0"),
        ({"max": 300}, {}, "a map needs a range"),
        ({}, {"search": {"samples": 100}}, "does not go with a map"),
        ({}, {"solver": {"method": "relaxation"}}, "does not go with a map"),
    ],
)
def test_refusals(with_ball, keys, more, cause):
    with pytest.raises(ValueError, match=cause):
        voxfit.check(map_case(with_ball, **keys) | more)
