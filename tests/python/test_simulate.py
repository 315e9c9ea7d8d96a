"""Virtual experiments, against closed forms."""

import itertools
import json
import tomllib
import zlib

import numpy as np
import pytest
import voxfit
from scipy.spatial.transform import Rotation
from scipy.special import ndtr
from support import block, read_csv, read_result, run, write_case, write_mha
from trials import quietly

ELEMENT, STRESS = 0.1, -60.0
CORNER = np.array([3.0, -2.0, 1.0])
MODULI, GREYS = (9000, 3000), (40000, 22000)
HELD = {"x": 0, "y": 0, "z": 0}


def read_scan(file):
    """The greys, indexed [z, y, x], and the position of each voxel."""
    head, _, data = file.read_bytes().partition(b"ElementDataFile = LOCAL\n")
    keys = dict(line.split(" = ") for line in head.decode().splitlines())
    size, spacing, origin, axes = (
        np.array(keys[key].split(), float)
        for key in ("DimSize", "ElementSpacing", "Offset", "TransformMatrix")
    )
    data = zlib.decompress(data) if keys["CompressedData"] == "True" else data
    greys = np.frombuffer(data, "<u2").reshape(size[::-1].astype(int)).astype(float)
    indices = np.moveaxis(np.indices(greys.shape)[::-1], 0, -1)
    return greys, origin + (indices * spacing) @ axes.reshape(3, 3)


def layered_case(order="zyx"):
    """Six layers of 1.2 x 1 x 0.4 mm. With nu = 0, each is strained evenly along z."""
    labels = np.broadcast_to((1 + np.arange(24) // 4 % 2)[:, None, None], (24, 10, 12))
    volume = voxfit.Volume(labels.astype(np.uint8), ELEMENT, CORNER + ELEMENT / 2)
    if order == "flipped":
        top = CORNER + np.array([ELEMENT / 2, ELEMENT / 2, 2.4 - ELEMENT / 2])
        axes = ((0, 0, -1), (0, 1, 0), (1, 0, 0))
        volume = voxfit.Volume(volume.array[::-1].T, ELEMENT, top, axes)
    return {
        "image": {"file": volume},
        "material": {
            name: {"label": number + 1, "E": MODULI[number], "nu": 0}
            for number, name in enumerate("ab")
        },
        "load": {
            "push": {
                "boundary": {
                    "bottom": {"face": "z-", "displacement": HELD},
                    "top": {"face": "z+", "force": [0, 0, STRESS * 1.2]},
                }
            }
        },
        "solver": {"tolerance": 1e-8},
    }


def plain_case():
    case = layered_case()
    case["material"] = {"bone": {"grey": [1, 2], "E": 9000, "nu": 0}}
    case["load"]["push"]["boundary"]["top"] = {"face": "z+", "displacement": {**HELD, "z": -0.024}}
    return case


def layer_ends(stress):
    lengths = [0.4 * (1 + stress / MODULI[layer % 2]) for layer in range(6)]
    return CORNER[2] + np.cumsum([0, *lengths])


def motion_of(truth):
    turn = Rotation.from_rotvec(truth["turn"], degrees=True).as_matrix()
    return turn, np.add(truth["centre"], truth["shift"]) - turn @ truth["centre"]


def exact_scan(positions, voxel, blur, stress, motion):
    """The blurred layers in closed form, averaged over each voxel by Gauss's rule."""
    turn, shift = motion
    ends = layer_ends(stress)
    greys = np.zeros(positions.shape[:3])
    for rule in itertools.product(zip(*np.polynomial.legendre.leggauss(3), strict=True), repeat=3):
        offset, weights = np.transpose(rule)
        x, y, z = np.moveaxis((positions + offset * voxel / 2 - shift) @ turn, -1, 0)

        def slab(values, low, high):
            return ndtr((values - low) / blur) - ndtr((values - high) / blur)

        across = slab(x, CORNER[0], CORNER[0] + 1.2) * slab(y, CORNER[1], CORNER[1] + 1)
        for layer, (low, high) in enumerate(itertools.pairwise(ends)):
            contrast = (GREYS[layer % 2] - 9000) * 0.4 / (high - low)
            greys += weights.prod() / 8 * contrast * across * slab(z, low, high)
    return 9000 + greys


def simulate(case, folder, seed=0, **settings):
    laboratory = voxfit.Laboratory(**settings)
    voxfit.simulate(case, folder, laboratory, seed=seed, fields=False, report=False, threads=1)
    return json.loads((folder / "truth.json").read_text())


@pytest.mark.parametrize(("voxel", "order"), [(0.2, "zyx"), (0.137, "flipped")])
def test_scans_and_tables_are_those_of_the_closed_form(tmp_path, voxel, order):
    greys = dict(zip("ab", GREYS, strict=True))
    truth = simulate(
        layered_case(order), tmp_path, voxel=voxel, greys=greys, grey_noise=0, point_noise=0
    )
    for stem, stress, motion in [
        ("unloaded", 0, (np.eye(3), np.zeros(3))),
        ("repeat", 0, motion_of(truth["repeat"])),
        ("loaded-push", STRESS, motion_of(truth["loads"]["push"])),
    ]:
        scan, positions = read_scan(tmp_path / f"{stem}.mha")
        exact = exact_scan(positions, voxel, 0.7 * voxel, stress, motion)
        # An error of d voxels moves a grey by d times its gradient.
        steepest = max(np.abs(np.diff(exact, axis=axis)).max() for axis in range(3))
        assert np.abs(scan - exact).max() < 0.003 * steepest, stem
        if stem == "unloaded":
            continue
        table = np.loadtxt(tmp_path / f"{stem}.csv", delimiter=",", skiprows=1)
        moved = table[:, :3].copy()
        moved[:, 2] = np.interp(moved[:, 2], layer_ends(0), layer_ends(stress))
        assert len(table) == 3000
        assert table[:, 3:] == pytest.approx(
            moved @ motion[0].T + motion[1] - table[:, :3], abs=1e-7
        )


def test_the_grid_and_the_motion_are_as_given(tmp_path):
    simulate(
        plain_case(),
        tmp_path,
        voxel=0.2,
        offset=(0, 0.5, 0),
        margin=2,
        blur=0,
        grey_noise=0,
        void_grey=100,
        solid_grey=1100,
        shift=(0.2, 0, 0),
        turn=(0, 0, 0),
    )
    scan, positions = read_scan(tmp_path / "unloaded.mha")
    assert positions[0, 0, 0] == pytest.approx(CORNER - [0.3, 0.4, 0.3])
    expected = np.full((16, 10, 10), 100)
    expected[2:-2, 2:-2, 2:-2] = np.array([600, 1100, 1100, 1100, 1100, 600])[:, None]
    assert np.array_equal(scan, expected)
    assert np.array_equal(read_scan(tmp_path / "repeat.mha")[0], np.roll(expected, 1, axis=2))


@pytest.mark.parametrize("length", [0, 0.1])
def test_noise_has_its_size_and_its_correlation(tmp_path, length):
    still = {"shift": (0, 0, 0), "turn": (0, 0, 0)}
    simulate(plain_case(), tmp_path, voxel=0.1, margin=14, grey_noise_length=length, **still)
    noise = read_scan(tmp_path / "unloaded.mha")[0] - read_scan(tmp_path / "repeat.mha")[0]
    assert noise.std() / np.sqrt(2) == pytest.approx(0.05 * 22000, rel=0.03)
    for axis in range(3):
        near = np.mean(noise * np.roll(noise, 2, axis)) / noise.var()
        assert near == pytest.approx(np.exp(-1) if length else 0, abs=0.05)
    assert read_csv(tmp_path / "repeat.csv")["uy"].std() == pytest.approx(0.002, rel=0.05)


def test_mineralisation_varies_smoothly_and_keeps_the_mean(tmp_path):
    sharp = {"voxel": 0.1, "offset": (0, 0, 0), "margin": 0, "blur": 0, "grey_noise": 0}
    simulate(plain_case(), tmp_path, mineralisation=0.06, mineralisation_length=0.3, **sharp)
    contrast = (read_scan(tmp_path / "unloaded.mha")[0] - 9000) / 22000
    assert (contrast.mean(), contrast.std()) == pytest.approx((1, 0.06), abs=1e-4)
    assert 0.1 < np.diff(contrast).std() / 0.06 < 0.5


def test_a_seed_fixes_every_byte_whatever_the_threads(tmp_path):
    write_mha(tmp_path / "scan.mha", np.tile(block(), (4, 1, 1)))
    write_case(tmp_path / "fine.toml", {**plain_case(), "image": {"file": "scan.mha"}})
    for folder, seed, threads in [("a", 5, 1), ("b", 5, 3), ("c", 6, 1)]:
        flags = ["--seed", seed, "--threads", threads, "--no-report", "--mineralisation", 0.05]
        run(tmp_path, "simulate", "fine.toml", "-o", folder, *flags)
    for name in ["unloaded.mha", "loaded-push.mha", "repeat.csv", "case.toml", "truth.json"]:
        a, b, c = ((tmp_path / folder / name).read_bytes() for folder in "abc")
        assert a == b != c, name


def test_the_ready_case_has_platens_and_a_noisy_force(tmp_path):
    case = plain_case()
    case["load"]["a slide"] = {
        "boundary": {
            "bottom": {"face": "z-", "displacement": {"z": 0}},
            "top": {"face": "z+", "displacement": {"z": -0.012}},
        }
    }
    truth = simulate(case, tmp_path, force_noise=0.01)
    ready = tomllib.loads((tmp_path / "case.toml").read_text())
    assert truth["parameters"] == {"bone.E": {"value": 9000}}
    assert truth["volumes"]["bone"] == pytest.approx(1.2 * 2.4)
    assert ready["material"] == {"bone": {"grey": "auto", "E": {"min": 900, "max": 40000}, "nu": 0}}
    for name, force, held in [("push", -108, "platen"), ("a slide", -54, {"z": "platen"})]:
        ends = ready["load"][name]["boundary"]
        reaction = ends["top"].pop("reaction")
        assert reaction["sigma"] == pytest.approx(-0.01 * force)
        assert 0 < abs(reaction["z"] - force) < 4 * reaction["sigma"]
        assert ends["top"] == {"face": "z+", "depth": "auto", "displacement": held}
        assert ends["bottom"] == {"face": "z-", "depth": "auto", "displacement": held}
        assert (tmp_path / ready["load"][name]["measured"]["file"]).exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"reaction": {"z": -150, "sigma": 1}, "preload": {"z": -50}},
        {"reaction": {"z": -100, "sigma": 1}, "tilt": "free"},
        {"reaction": {"z": -100, "sigma": 1}, "moment": {"x": 5, "sigma": 0.1}},
    ],
)
def test_preloads_and_moments_reach_the_ready_case(tmp_path, keys):
    case = plain_case()
    case["load"]["push"]["boundary"]["top"] = {"face": "z+", "displacement": "platen", **keys}
    voxfit.simulate(
        case, tmp_path, voxfit.Laboratory(voxel=ELEMENT, offset=(0, 0, 0), point_noise=1e-4)
    )
    modulus = quietly(voxfit.fit, tmp_path / "case.toml").parameters["bone.E"]
    assert abs(modulus.value - 9000) < 2.5 * modulus.total_std < 1800


def test_several_materials_are_fitted_by_their_labels(tmp_path):
    truth = simulate(layered_case(), tmp_path, offset=(0, 0, 0), point_noise=1e-4)
    ends = {f"load.push.boundary.{end}.depth": 0 for end in ("bottom", "top")}
    fitted = voxfit.fit(tmp_path / "case.toml", overrides=ends, threads=1).parameters
    assert set(fitted) == set(truth["parameters"])
    assert (fitted["a.E"].value, fitted["b.E"].value) == pytest.approx(MODULI, rel=0.005)


def test_a_density_law_is_scanned_and_calibrated(tmp_path):
    case = layered_case()
    law = {"grey": [1, 2], "density": {"slope": 0.4}, "E": {"a": 8000, "b": 2}, "nu": 0}
    case["material"] = {"bone": law}
    truth = simulate(case, tmp_path, offset=(0, 0, 0), margin=0, blur=0, grey_noise=0)
    ready = tomllib.loads((tmp_path / "case.toml").read_text())["material"]["bone"]
    greys = read_scan(tmp_path / "unloaded.mha")[0][:4, 0, 0]
    densities = ready["density"]["slope"] * greys + ready["density"]["intercept"]
    assert densities == pytest.approx([0.4, 0.4, 0.8, 0.8])
    assert truth["parameters"] == {"bone.E.a": {"value": 8000}}


def test_the_flags_reach_the_laboratory(folder):
    flags = "--from truth.json --voxel 0.9 --grey soft 15000 --turn 1 0 -2 --probe-grid 2"
    done = run(folder, "simulate", "case.toml", "-o", "virtual", *flags.split())
    assert "synthetic" in done.stdout
    truth = json.loads((folder / "virtual/truth.json").read_text())
    assert truth["laboratory"]["greys"] == {"hard": 31000, "soft": 15000}
    assert truth["loads"]["push"]["turn"] == [1, 0, -2]
    assert truth["parameters"] == json.loads((folder / "truth.json").read_text())["parameters"]
    solved = read_result(folder / "virtual")["loads"]["push"]
    assert truth["loads"]["push"]["reactions"] == solved["reactions"]
    assert set(np.diff(np.unique(read_csv(folder / "virtual/repeat.csv")["z"])).round(9)) == {2}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o new --voxel 0.3", "--voxel: must be from 0.6"),
        ("-o new --blur -1", "--blur: must be from 0"),
        ("-o new --blur nan", "--blur: must be from 0"),
        ("-o new --solid-grey 100", "--solid-grey: must be from 9001"),
        ("-o new --grey marrow 100", "no material 'marrow'"),
        ("-o new --grey-noise 5", "--grey-noise: must be from 0 to 1"),
        ("-o new --offset 0 0 2", "--offset: must be from 0 to 1"),
        ("-o new --turn 0 0 90", "--turn: must be from -20 to 20"),
        ("-o new --points 5 --probe-grid 1", "excludes"),
        ("-o .", "case.toml: would be replaced"),
        ("-o mine", "is no simulation's"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(folder, flags, message):
    (folder / "mine").mkdir()
    (folder / "mine/case.toml").write_text("# a user's")
    before = sorted(folder.rglob("*"))
    done = run(folder, "simulate", "case.toml", "--from", "truth.json", *flags.split(), status=2)
    assert message in done.stderr
    assert sorted(folder.rglob("*")) == before
