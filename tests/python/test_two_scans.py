"""A modulus from two scans and a force. The scans come from a mesh twice as fine as the fit's."""

import re
import shutil
import tomllib
import zlib

import numpy as np
import pytest
import voxfit
from scipy import ndimage
from support import read_result, run
from trials import quietly

TRUTH = 12000
SCAN = "load.compression.measured.scan"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-scans")
    run(folder, "example", "two-scans", ".")
    run(folder, "fit", "case.toml", "-o", "out")
    return folder


@pytest.fixture(autouse=True)
def folder(example, tmp_path, monkeypatch):
    own = shutil.copytree(example, tmp_path / "own")
    monkeypatch.chdir(own)
    return own


@pytest.fixture
def plain(example):
    return read_result(example / "out")["parameters"]["bone.E"]


def greys_of(file):
    header, packed = file.read_bytes().split(b"LOCAL\n", 1)
    size = re.search(rb"DimSize = (.*)", header)[1].split()
    return np.frombuffer(zlib.decompress(packed), "<u2").reshape([*map(int, size[::-1])]) * 1.0


def fit_arrays(folder, change_second=lambda own: own, **image):
    case = tomllib.loads((folder / "case.toml").read_text())
    case["image"] = {"file": greys_of(folder / "unloaded.mha"), "spacing": 0.04}
    case["image"] |= image
    second = change_second(greys_of(folder / "loaded-compression.mha"))
    return quietly(voxfit.fit, case, overrides={SCAN: second})


def test_the_truth_is_found_without_a_warning(folder, plain):
    result = read_result(folder / "out")
    assert abs(plain["value"] - TRUTH) < 2 * plain["total_std"] < 0.1 * TRUTH
    assert result["warnings"] == []
    assert result["loads"]["compression"]["correlation"]["model"]["amplitude"] == pytest.approx(
        1, abs=0.03
    )
    assert {"compression.dvc.csv", "compression.vti"} <= set(result["files"])


def test_the_greys_give_what_exact_displacements_do(plain):
    table = {"load.compression.measured": {"file": "loaded-compression.csv"}}
    exact = voxfit.fit("case.toml", overrides=table).parameters["bone.E"]
    assert plain["value"] == pytest.approx(exact.value, rel=0.015)


def test_the_written_field_is_a_table_that_fits(folder, plain):
    window = read_result(folder / "out")["loads"]["compression"]["correlation"]["window"]
    table = {"file": "out/compression.dvc.csv", "window": window, "window_fit": "affine"}
    result = quietly(voxfit.fit, "case.toml", overrides={"load.compression.measured": table})
    assert result.parameters["bone.E"].value == pytest.approx(plain["value"], rel=0.03)


def test_rings_cupping_and_drift_stay_within_the_error_bar(folder):
    z, y, x = np.indices((57, 57, 57)) - 28
    rings = 600 * np.sin(2 * np.hypot(x, y))
    first = greys_of(folder / "unloaded.mha") + rings
    second = 1.1 * (greys_of(folder / "loaded-compression.mha") + rings) + x * x + y * y + 20 * z
    # Rings change the surface too, so exact displacements are fitted on the same one.
    origin = re.search(rb"Offset = (.*)", (folder / "unloaded.mha").read_bytes())[1].split()
    image = {"image.file": voxfit.Volume(first, 0.04, [*map(float, origin)])}
    found, exact = (
        quietly(voxfit.fit, "case.toml", overrides=image | {"load.compression.measured": own})
        for own in ({"scan": second}, {"file": "loaded-compression.csv"})
    )
    own = found.parameters["bone.E"]
    assert abs(own.value - exact.parameters["bone.E"].value) < 2 * own.std < 0.05 * own.value


def test_a_crack_is_warned_of_and_placed(folder):
    def cracked(greys):
        greys[28:30, :, :24] = 9000
        return greys

    result = fit_arrays(folder, change_second=cracked)
    text = next(own.text for own in result.diagnostics if own.code == "grey-residual")
    x, _, z = map(float, re.search(r"around \((.*?)\) mm", text)[1].split(","))
    assert x < 1
    assert z == pytest.approx(29 * 0.04, abs=0.2)
    assert result.parameters["bone.E"].value == pytest.approx(TRUTH, rel=0.05)


def test_a_field_that_the_model_cannot_make_is_warned_of(folder):
    def swollen(greys):
        z, y, x = np.indices(greys.shape)
        return ndimage.map_coordinates(greys, [z, y, x - 0.015 * (x - 28)], mode="nearest")

    assert fit_arrays(folder, change_second=swollen).has("fields-differ")


def test_a_repeats_false_strain_enters_the_budget(folder):
    repeat = greys_of(folder / "repeat.mha")
    magnified = ndimage.affine_transform(repeat, 1.001 * np.eye(3), -0.028, mode="nearest")
    result = fit_arrays(folder, repeat=magnified)
    estimate = result.parameters["bone.E"]
    assert estimate.budget["systematic"] / estimate.value == pytest.approx(0.001 / 0.008, rel=0.4)
    assert result.has("systematic-error")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({SCAN: "repeat.mha"}, "too small to see"),
        ({SCAN: "unloaded.mha"}, "too small to see"),
        ({SCAN: "unloaded.mha", "image.file": "loaded-compression.mha"}, "scans are swapped"),
    ],
)
def test_scans_that_give_no_modulus_are_refused(overrides, cause):
    with pytest.raises(ValueError, match=cause):
        voxfit.fit("case.toml", overrides=overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        {f"load.compression.boundary.{end}.displacement": "measured" for end in ("bottom", "top")},
        {"search.algorithm": "ga", "load.compression.measured.loss": "squared"},
        {"image.crop": {"start": [0, 0, 14], "size": [57, 57, 30]}}
        | {
            f"load.compression.boundary.{end}.displacement": "measured" for end in ("bottom", "top")
        },
    ],
)
def test_other_ways_to_fit_agree(plain, overrides):
    estimate = quietly(voxfit.fit, "case.toml", overrides=overrides).parameters["bone.E"]
    assert estimate.value == pytest.approx(plain["value"], rel=0.04)


def test_a_posterior_a_sweep_and_a_second_load(folder, plain):
    load = tomllib.loads((folder / "case.toml").read_text())["load"]["compression"]
    both = quietly(voxfit.fit, "case.toml", overrides={"load.again": load, "search.samples": 500})
    estimate = both.data["parameters"]["bone.E"]
    assert estimate["posterior"]["median"] == pytest.approx(plain["value"], abs=plain["std"])
    assert estimate["std"] < plain["std"]
    rows = quietly(voxfit.sweep, "case.toml", table={"bone.E": [8000, plain["value"], 16000]})
    assert rows.tables["sweep"]["chi2"].argmin() == 1


def test_a_stopped_fit_resumes_unless_a_scan_has_changed(folder, plain):
    run(folder, "fit", "case.toml", "-o", "again", "--time-limit", "0s", status=3)
    run(folder, "fit", "case.toml", "-o", "again", "--resume", "--threads", 1)
    assert read_result(folder / "again")["parameters"]["bone.E"] == plain
    run(folder, "example", "two-scans", "other", "--seed", 1)
    shutil.copy("other/loaded-compression.mha", ".")
    run(folder, "fit", "case.toml", "-o", "again", "--resume", status=2)


def test_ranks_that_split_the_model_agree(folder, plain):
    run(folder, "fit", "case.toml", "-o", "split", "--set=solver.split=true", ranks=2)
    found = read_result(folder / "split")["parameters"]["bone.E"]
    assert found["value"] == pytest.approx(plain["value"], abs=0.1 * plain["std"])
