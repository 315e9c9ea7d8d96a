"""Memory and reading follow the model, and not the scan."""

import re

import numpy as np
import pytest
import tifffile
import voxfit
from scans import isq, mha, mrc, nifti, nrrd
from support import block, read_result, run, write_case
from trials import quietly
from writers import WRITERS, write_slices

RANDOM = np.random.default_rng(1).choice(np.uint8([0, 1, 2]), (21, 35, 38), p=[0.1, 0.4, 0.5])
CROP = {"start": [13, 11, 5], "size": [20, 19, 14]}


@pytest.mark.parametrize("name", WRITERS)
def test_a_crop_is_that_part_of_the_scan(folder, plain_case, name):
    def materials(**image):
        solved = quietly(voxfit.solve, plain_case | {"image": image | {"spacing": 1}})
        return np.nan_to_num(solved.volume("material").array)

    WRITERS[name](folder / name, RANDOM)
    for coarsen in (1, 3):
        expected = materials(file=RANDOM[5:19, 11:30, 13:33], coarsen=coarsen)
        assert np.array_equal(materials(file=name, crop=CROP, coarsen=coarsen), expected)


@pytest.mark.parametrize("kind", ["tif", "png", "bmp"])
def test_slices_outside_a_crop_are_not_read(folder, read, kind):
    write_slices(folder / "slices", np.pad(block(), [(5, 5), (0, 0), (0, 0)]), f"{{}}.{kind}")
    for z in (1, 2, 20, 21):
        (folder / f"slices/{z}.{kind}").write_text("no picture")
    assert read("slices", spacing=1, crop={"start": [0, 0, 5], "size": [10, 8, 12]}).array.any()


SIDE = 2000
SIZES = f"{SIDE} {SIDE} {SIDE}"
HEADERS = {
    "a.raw": b"",
    "a.mha": mha(b"", DimSize=SIZES, ElementType="MET_SHORT"),
    "a.nrrd": nrrd(b"", sizes=SIZES, type="short", endian="little"),
    "a.nii": nifti([SIDE] * 3, (4, 16))[:352],
    "a.mrc": mrc([SIDE] * 3, 1)[:1024],
    "a.isq": isq(np.zeros(0), [SIDE] * 3),
}
LAYOUT = {"shape": [SIDE] * 3, "type": "int16"}


def vast_scan(file):
    """16 GB of holes in a file, which take no room on the disk."""
    if file.suffix == ".tif":
        return tifffile.memmap(file, shape=[SIDE] * 3, dtype="<i2")
    file.write_bytes(HEADERS[file.name])
    return np.memmap(file, "<i2", "r+", len(HEADERS[file.name]), (SIDE,) * 3)


@pytest.mark.parametrize("name", [*HEADERS, "a.tif"])
def test_a_small_crop_of_a_vast_scan_takes_little_memory(folder, plain_case, name):
    expected = voxfit.solve(plain_case, overrides={"image.spacing": 1}).data["loads"]["push"]
    vast_scan(folder / name)[1900:1912, 1000:1008, 700:710] = block()
    crop = {"start": [690, 990, 1890], "size": [40, 40, 40]}
    image = {"file": name, "spacing": 1, "crop": crop, **(LAYOUT if name == "a.raw" else {})}
    write_case(folder / "vast.toml", plain_case | {"image": image})
    run(folder, "solve", "vast.toml", "-o", "out", "--device", "cpu")
    result = read_result(folder / "out")
    assert result["loads"]["push"]["stiffness"] == pytest.approx(expected["stiffness"], rel=1e-4)
    assert result["work"]["peak_memory"] < 100


def test_a_model_that_cannot_fit_is_refused_by_a_sample_with_what_would(folder, plain_case):
    vast_scan(folder / "a.raw")
    plain_case["image"] = {"file": "a.raw", "spacing": 1, **LAYOUT}
    plain_case["material"] = {"all": {"label": 0, "E": 1, "nu": 0.3}}
    write_case(folder / "vast.toml", plain_case)
    said = run(folder, "solve", "vast.toml", "-o", "out", "--memory", "1G", status=2).stderr
    found = re.search(r"coarsen = (\d+).*crop of about \[(\d+),.* on (\d+) ranks", said)
    coarsen, side, ranks = map(int, found.groups())
    # A solid block takes 345 bytes an element.
    for elements in ((SIDE / coarsen) ** 3, side**3, SIDE**3 / ranks):
        assert 0.4 < 345 * elements / 2**30 < 1
