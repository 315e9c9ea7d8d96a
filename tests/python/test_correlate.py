"""The correlation, on a foam whose greys are known at every position."""

import numpy as np
import pytest
import tifffile
import voxfit
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support import read_csv, read_result, run, write_case
from trials import quietly

pytestmark = pytest.mark.filterwarnings("ignore:.*too small to see")
SIDE = 56
NOISE = np.random.default_rng(0).normal(size=(2, SIDE, SIDE, SIDE))
CENTRE = np.full(3, (SIDE - 1) / 2)


def foam(source=lambda at: at, shape=(SIDE,) * 3, seed=0, noise=0.0):
    """`source` gives where the matter at each position came from."""
    random = np.random.default_rng(seed)
    waves = random.standard_normal((3, 40))
    waves *= random.uniform(0.3, 0.7, 40) / np.linalg.norm(waves, axis=0)
    at = source(np.moveaxis(np.indices(shape, float)[::-1], 0, -1))
    greys = np.tanh(np.cos(at @ waves + random.uniform(0, 7, 40)).sum(-1) / 5)
    return greys + noise * np.random.default_rng(int(1e6 * abs(greys[0, 0, 0]))).normal(size=shape)


def case_of(first, second, image=None, **measured):
    return {
        "image": {"file": first, "spacing": 1, **(image or {})},
        "load": {"push": {"measured": {"scan": second, **measured}}},
    }


def field(result):
    table = result.tables["push.dvc"]
    return [np.column_stack([table[kind + key] for key in "xyz"]) for kind in ("", "u")]


def moved_by(matrix, shift):
    return lambda at: (at - CENTRE - shift) @ np.linalg.inv(matrix).T + CENTRE


@pytest.mark.parametrize("seed", range(4))
def test_a_quarter_of_the_image_and_ten_degrees_need_no_guess(seed):
    random = np.random.default_rng(seed)
    axis, shift = random.standard_normal((2, 3))
    turn = Rotation.from_rotvec(10 * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    shift *= SIDE / 4 / np.abs(shift).max()
    stretch = np.diag([1.003, 1.003, 0.99])
    second = 0.7 * foam(moved_by(turn @ stretch, shift), noise=0.02) + 5
    result = voxfit.correlate(case_of(foam(noise=0.02), second))
    points, moves = field(result)
    errors = moves - ((points - CENTRE) @ (turn @ stretch - np.eye(3)).T + shift)
    assert np.isfinite(errors).mean() > 0.9
    assert np.nanmedian(np.abs(errors)) < 0.01
    strains = result.data["loads"]["push"]["correlation"]["mean_strain"]
    assert [strains["xx"], strains["zz"], strains["xy"]] == pytest.approx(
        [3e-3, -0.01, 0], abs=3e-4
    )
    assert np.nanmedian(result.tables["push.dvc"]["ezz"]) == pytest.approx(-0.01, abs=3e-4)


def test_noise_pulls_towards_no_fraction_of_a_voxel():
    def bias(shift):
        second = foam(lambda at: at - shift) + 0.15 * NOISE[1]
        case = case_of(foam() + 0.15 * NOISE[0], second, window=15)
        return np.nanmean(field(voxfit.correlate(case))[1]) - shift

    # With the same noise, what chance gives is the same at each.
    assert np.ptp([bias(shift) for shift in (0, 0.15, 0.3, 0.5, 0.7, 0.85)]) < 0.002


@pytest.mark.parametrize("length", [0, 1])
def test_the_errors_are_the_scatter_also_under_correlated_noise(length):
    noise = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(SIDE,) * 3), length)
    second = foam(lambda at: at - 0.3) + 0.05 * noise / noise.std()
    result = voxfit.correlate(case_of(foam(), second, window=13, step=5))
    normal = (field(result)[1] - 0.3) / result.tables["push.dvc"]["error"][:, None]
    assert np.nanstd(normal) == pytest.approx(1, abs=0.2)


def test_a_mask_keeps_a_rig_that_stands_still_out():
    rig = np.indices((SIDE,) * 3)[2] >= 36
    first, second = (np.where(rig, foam(seed=5), foam(lambda at, s=s: at + s)) for s in (0, 1.5))
    case = case_of(first, second, {"mask": np.indices(rig.shape)[2] < 32}, window=15, step=5)
    assert np.nanmax(np.abs(field(voxfit.correlate(case))[1] + 1.5)) < 0.02


def test_a_window_that_fails_is_nan(tmp_path):
    second = foam(lambda at: at - 1)
    second[16:40, 16:40, 16:40] = foam(seed=3)[16:40, 16:40, 16:40]
    tifffile.imwrite(tmp_path / "a.tif", foam())
    tifffile.imwrite(tmp_path / "b.tif", second)
    write_case(tmp_path / "case.toml", case_of("a.tif", "b.tif", window=11, step=4))
    assert "do not match" in run(tmp_path, "correlate", "case.toml", "-o", "out").stderr
    table = read_csv(tmp_path / "out/push.dvc.csv")
    distance = np.abs(np.c_[table["x"], table["y"], table["z"]] - CENTRE).max(1)
    assert np.isnan(table["ux"][distance < 7]).all()
    assert table["ux"][distance > 19] == pytest.approx(1, abs=0.01)
    assert np.isfinite(table["quality"]).all()
    files = {"push.dvc.csv", "push.dvc.vti", "push.residual.vti", "report.html"}
    assert files <= set(read_result(tmp_path / "out")["files"])


def test_scans_are_placed_by_their_geometry():
    second = foam(lambda at: at - 0.5)[5:, :-3, 2:][:, ::-1]
    origin = np.add([100, 200, 300], np.multiply([2, SIDE - 4, 5], 0.1))
    first = voxfit.Volume(foam(), 0.1, (100, 200, 300))
    case = case_of(first, voxfit.Volume(second, 0.1, origin, np.diag([1, -1, 1])))
    case["image"] = {"file": first, "crop": {"start": [8, 9, 10], "size": [40, 40, 40]}}
    points, moves = field(voxfit.correlate(case))
    assert (points > [100.8, 200.9, 301]).all()
    assert moves == pytest.approx(np.full_like(moves, 0.05), abs=1e-3)


def test_bricks_and_threads_leave_no_seam():
    shape = (24, 24, 400)
    case = case_of(foam(shape=shape), foam(lambda at: at / 1.004, shape), window=11)
    points, moves = field(voxfit.correlate(case, threads=1))
    assert moves == pytest.approx(0.004 * points, abs=0.01)
    assert np.array_equal(field(voxfit.correlate(case, threads=3))[1], moves)


def test_a_repeat_tells_the_noise_of_each_window_and_a_drifting_magnification():
    repeat = foam(moved_by(1.002 * np.eye(3), 0.3), noise=0.1)
    case = case_of(foam(noise=0.1), foam(lambda at: at / 0.99), {"repeat": repeat}, window=13)
    found = voxfit.correlate(case).data["loads"]["push"]["correlation"]["repeat"]
    assert found["false_strain"]["yy"] == pytest.approx(0.002, abs=2e-4)
    deviations = [own["sder"] for own in found["windows"]]
    assert len(deviations) == 5
    assert deviations == sorted(deviations, reverse=True)


BAD = {
    "voxel size is 2": (lambda: voxfit.Volume(foam(), 1), lambda: voxfit.Volume(foam(), 2)),
    "does not overlap": (
        lambda: voxfit.Volume(foam(), 1),
        lambda: voxfit.Volume(foam(), 1, (0, 500, 0)),
    ),
    "different specimen": (lambda: voxfit.Volume(foam(), 1), lambda: foam(seed=1)),
    "first scan has no texture": (lambda: voxfit.Volume(NOISE[0], 1), lambda: NOISE[1]),
    "it has no texture": (lambda: voxfit.Volume(foam(), 1), lambda: np.ones_like(NOISE[0])),
    "too thin": (lambda: voxfit.Volume(foam()[:5], 1), lambda: foam()[:5]),
}


@pytest.mark.parametrize("cause", BAD)
def test_scans_that_do_not_correlate_get_the_cause(cause):
    case = case_of(*(make() for make in BAD[cause]))
    del case["image"]["spacing"]
    with pytest.raises(ValueError, match=cause):
        voxfit.correlate(case)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"window": 2}, "must be from 5"),
        ({"window": 900}, "the scan's size"),
        ({"step": 900}, "makes 0 windows"),
        ({"sigma": 1}, "does not go with 'scan'"),
        ({"file": "a.csv"}, "does not go with 'scan'"),
    ],
)
def test_bad_keys(keys, cause):
    with pytest.raises(ValueError, match=cause):
        voxfit.correlate(case_of(foam(), foam(), **keys))


def test_two_scans_without_load_are_correlated_with_a_warning_and_not_fitted():
    case = case_of(foam(noise=0.05), foam(lambda at: at + 0.4, noise=0.05))
    assert quietly(voxfit.correlate, case).has("no-deformation")
    with pytest.raises(ValueError, match="only `voxfit correlate`"):
        voxfit.fit(case)
