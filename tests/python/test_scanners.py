"""Scanco's and Bruker's files: their geometry, and their calibration."""

import os
from pathlib import Path

import numpy as np
import pytest
import voxfit
from scans import SCANCO_LOG, aim, bit_cubes, isq, runs
from support import block, is_the_block
from trials import quietly
from writers import write_slices

# Attenuations of 0, 0.5 and 1 a centimetre.
ATTENUATION = 4096 * block().astype("<i2")
SCANS = {
    "a.aim": aim(ATTENUATION.tobytes(), 0x20002, log=SCANCO_LOG),
    "wide.aim": aim(ATTENUATION.tobytes(), 0x20002, log=SCANCO_LOG, wide=True),
    "a.isq": isq(ATTENUATION),
}


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize(
    ("values", "claims"), [("stored", (4096, 8192)), ("HU", (1000, 3000)), ("density", (400, 1200))]
)
def test_a_scanco_scan_in_each_unit(read, name, values, claims):
    volume = read(name, SCANS[name], claims, values=values)
    assert is_the_block(volume)
    assert list(volume.spacing) == pytest.approx([0.05] * 3)


def test_what_ipl_has_rescaled_is_not_rescaled_again(read):
    log = SCANCO_LOG + "Parameter units               mg HA/ccm\nScaled by factor      8\n"
    data = aim(ATTENUATION.tobytes(), 0x20002, log=log)
    assert is_the_block(read("a.aim", data, (512, 1024), values="density"))


def test_a_segmentation_has_no_calibration(read):
    with pytest.raises(ValueError, match="no calibration for density"):
        read("a.aim", aim(log=SCANCO_LOG), values="density")


def test_a_law_that_repeats_the_calibration_is_warned_of(folder, plain_case):
    (folder / "a.isq").write_bytes(SCANS["a.isq"])
    plain_case["image"] = {"file": "a.isq", "values": "density"}
    for density, warned in ({"slope": 1e-3}, False), ({"slope": 0.1953, "intercept": -4}, True):
        bone = {"grey": [100, 2000], "density": density, "E": {"a": 100}, "nu": 0.3}
        result = quietly(voxfit.check, plain_case | {"material": {"bone": bone}})
        assert result.has("rescaled-twice") == warned


@pytest.mark.filterwarnings("ignore:.*the crop cuts")
@pytest.mark.parametrize("pack", [runs, lambda own: runs(own, binary=True), bit_cubes])
def test_a_packed_segmentation_in_its_place(read, plain_case, pack):
    plain_case["material"] = {"bone": {"label": 127, "E": 1000, "nu": 0.3}}
    voxels = 127 * (block() > 0).astype("u1")
    crop = {"start": [1, 1, 3], "size": [8, 6, 5]}
    volume = read("a.aim", aim(*pack(voxels), position=(20, -40, 60)), crop=crop)
    assert np.array_equal(np.nan_to_num(volume.array), voxels[3:8, 1:7, 1:9])
    assert list(volume.origin) == pytest.approx([1.05, -1.95, 3.15])


def test_an_aim_that_was_cut_from_an_isq_labels_it(folder, read):
    (folder / "a.aim").write_bytes(aim(position=(3, 1, 2)))
    volume = read("a.isq", isq(np.pad(ATTENUATION, [(2, 0), (1, 0), (3, 0)])), labels="a.aim")
    assert np.array_equal(np.nan_to_num(volume.array)[-12:, -8:, -10:], block())


NRECON_LOG = """[System]
Scanner=SkyScan1272
[Acquisition]
Image Pixel Size (um)=4.0
[Reconstruction]
Result Image Width (pixels)=10
Result Image Height (pixels)=8
Pixel Size (um)={}
Section to Section Step={}
""".replace("\n", "\r\n")


@pytest.mark.parametrize("kind", ["bmp", "png", "tif"])
def test_a_folder_as_nrecon_leaves_it(folder, read, kind):
    scan = folder / "scan"
    write_slices(scan, block(), f"rat2_rec{{:08}}.{kind}", first=37)
    write_slices(scan, np.ones((5, 20, 30), "u1"), "rat2{:08}.tif")
    write_slices(scan, np.ones((1, 20, 30), "u1"), f"rat2_rec_spr.{kind}")
    for pixel in ("8.5", "8,5"):
        (scan / "rat2_rec.log").write_text(NRECON_LOG.format(pixel, 1))
        volume = read("scan")
        assert is_the_block(volume)
        assert list(volume.spacing) == pytest.approx([0.0085] * 3)
    (scan / "rat2_rec.log").write_text(NRECON_LOG.format(8.5, 2))
    with pytest.raises(ValueError, match="skip sections"):
        read("scan")
    assert is_the_block(read("scan", spacing=[1, 1, 2]))


SAMPLES = Path(os.environ.get("VOXFIT_CASES", "/nonexistent")).parent / "formats/scanners"
real = pytest.mark.skipif(not SAMPLES.exists(), reason="the real scanners' files are absent")


@real
def test_a_real_aim_gives_faims_force():
    ends = {
        "bottom": {"face": "z-", "displacement": {"z": 0}},
        "top": {"face": "z+", "displacement": {"z": -0.0085}},
    }
    result = voxfit.solve(
        {
            "image": {"file": SAMPLES / "test25a.aim"},
            "material": {"bone": {"label": 127, "E": 6829, "nu": 0.3}},
            "load": {"push": {"boundary": ends}},
        }
    )
    assert result.data["loads"]["push"]["reactions"]["top"][2] == pytest.approx(-10.18998, 1e-5)
