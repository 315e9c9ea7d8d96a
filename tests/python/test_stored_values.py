"""A voxel's value does not depend on how it is stored or shown, and none goes unclaimed unsaid."""

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
import voxfit
from support import block, is_the_block
from trials import quietly
from writers import WRITERS, write_dicom, write_slices


@pytest.mark.parametrize("name", WRITERS)
def test_every_way_to_store_a_scan_gives_its_values(folder, read, name):
    WRITERS[name](folder / name, block())
    assert is_the_block(read(name, spacing=1))


RAMP = np.arange(256)
TABLES = {
    "inverting": np.repeat(RAMP[::-1], 3),
    "brightened": np.repeat(np.minimum(60 * RAMP, 255), 3),
    "fire": np.c_[RAMP, RAMP // 2, 0 * RAMP].ravel(),
}


@pytest.mark.parametrize("kind", ["png", "bmp", "tif"])
@pytest.mark.parametrize("table", TABLES)
def test_a_lookup_table_changes_no_value(folder, read, kind, table):
    write_slices(folder / "slices", block(), f"{{}}.{kind}", palette=TABLES[table].tolist())
    assert is_the_block(read("slices", spacing=1))


@pytest.mark.parametrize("kind", ["png", "bmp"])
def test_a_compressors_palette_gives_its_greys(folder, read, kind):
    palette = np.repeat([0, 100, 200], 3).tolist()
    write_slices(folder / "slices", block(), f"{{}}.{kind}", palette=palette)
    assert is_the_block(read("slices", spacing=1, claims=(100, 200)))


HOUNSFIELD = np.array([-1000, -200, 1800])[block()]
TWELVE_BITS = {"BitsStored": 12, "HighBit": 11}
DICOM = {
    "signed": (HOUNSFIELD, {}),
    "shown inverted": (HOUNSFIELD, {"PhotometricInterpretation": "MONOCHROME1"}),
    "windowed": (HOUNSFIELD, {"WindowCenter": 40, "WindowWidth": 80}),
    "signed in 12 bits": (HOUNSFIELD & 0xFFF, TWELVE_BITS),
    "with an overlay above them": (HOUNSFIELD & 0xFFF | 0x4000, TWELVE_BITS),
    "rescaled": (
        (HOUNSFIELD + 1024) * 2,
        {"PixelRepresentation": 0, "RescaleSlope": 0.5, "RescaleIntercept": -1024},
    ),
}


@pytest.mark.parametrize("syntax", [None, pydicom.uid.RLELossless])
@pytest.mark.parametrize("name", DICOM)
def test_dicom_gives_hounsfield_units_once(folder, read, name, syntax):
    write_dicom(folder / "series", DICOM[name][0], syntax=syntax, **DICOM[name][1])
    for values in ("stored", "HU"):
        assert is_the_block(read("series", claims=(-200, 1800), values=values))


def test_a_modality_table_is_refused(folder, read):
    table = pydicom.Dataset()
    table.ModalityLUTType = "HU"
    write_dicom(folder / "series", block(), ModalityLUTSequence=[table])
    with pytest.raises(ValueError, match="Modality LUT"):
        read("series")


def test_a_nifti_is_rescaled_by_its_slope(read):
    image = nibabel.Nifti1Image((HOUNSFIELD / 100).T, np.diag([-1, -1, 1, 1]))
    image.set_data_dtype("i2")
    nibabel.save(image, "a.nii")
    assert is_the_block(read("a.nii", claims=(-2, 18)))


def unclaimed(case, voxels, claims, **image):
    """The warning's text, if there is one."""
    tifffile.imwrite("a.tif", voxels)
    for material, claim in zip(case["material"].values(), claims, strict=True):
        material.pop("label", None)
        material |= claim
    result = quietly(voxfit.check, case | {"image": {"file": "a.tif", "spacing": 1, **image}})
    return "".join(own.text for own in result.diagnostics if own.code == "unclaimed-voxels")


LABELS = [{"label": 1}, {"label": 2}]
GREYS = [{"grey": [0.9, 1.1]}, {"grey": [1.9, 2.1]}]


@pytest.mark.parametrize(
    ("claims", "value", "kind"),
    [
        (LABELS, 3, "labels of 3"),
        (LABELS, 0.5, "labels of 0.5"),
        (GREYS, 1.5, "greys of 1.5"),
        (GREYS, 7, "greys of 7"),
        (GREYS, np.inf, "greys of inf"),
        (GREYS, np.nan, "NaN"),
    ],
)
def test_voxels_that_nothing_claims_are_counted(plain_case, claims, value, kind):
    voxels = block().astype("f4")
    assert not unclaimed(plain_case, voxels, claims)
    voxels[1:11:2, 6, 7] = value
    for coarsen in (1, 2):
        said = unclaimed(plain_case, voxels, claims, coarsen=coarsen)
        assert ": 5 voxels" in said
        assert kind in said
    if np.isfinite(value):
        assert not unclaimed(plain_case, voxels, claims, background=[value])


def test_another_label_beside_the_specimen_is_a_neighbour_and_one_around_it_is_not(plain_case):
    for sides, warned in ((0, 4), False), ((2, 2), True):
        labels = np.pad(block(), [(0, 0), (0, 0), sides], constant_values=9)
        assert bool(unclaimed(plain_case, labels, LABELS, labels=labels)) == warned


@pytest.mark.parametrize("outside", [-1000, 0.3, np.nan])
def test_what_surrounds_a_specimen_is_background(plain_case, outside):
    voxels = np.pad(block().astype("f4"), 2, constant_values=outside)
    assert not unclaimed(plain_case, voxels, GREYS)
