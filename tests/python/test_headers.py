"""What a header says beyond its sizes reaches the model, or the file is refused."""

import gzip
import struct

import numpy as np
import pytest
import voxfit
from PIL import Image
from scans import VOXELS, dicom, nifti, nrrd, patched
from support import block


@pytest.fixture
def read(folder, case):
    """The materials of a scan, in their place."""
    del case["load"]["push"]["measured"]
    for material in case["material"].values():
        material |= {"E": 1000, "nu": 0.3}

    def materials(name, data=None, **image):
        if data is not None:
            (folder / name).write_bytes(data)
        return voxfit.solve(case | {"image": {"file": name, **image}}).volume("material")

    return materials


def is_the_block(volume):
    return np.array_equal(np.nan_to_num(volume.array), block())


@pytest.mark.parametrize("kind", ["png", "bmp", "tif"])
def test_a_palette_gives_labels_also_in_slices_without_its_colour(folder, read, kind):
    (folder / "slices").mkdir()
    labels = block()
    labels[0] = 1
    for z, own in enumerate(labels):
        picture = Image.fromarray(own, "P")
        picture.putpalette([0, 0, 0, 255, 255, 255, 255, 0, 0] + [0] * 759)
        picture.save(folder / f"slices/{z}.{kind}")
    assert np.array_equal(np.nan_to_num(read("slices", spacing=1).array), labels)


@pytest.mark.parametrize("kind", ["png", "bmp"])
def test_a_grey_palette_gives_its_greys(folder, read, kind):
    (folder / "slices").mkdir()
    for z, own in enumerate(block()):
        picture = Image.fromarray(255 - own, "P")
        picture.putpalette(np.repeat(np.arange(256)[::-1], 3).tolist())
        picture.save(folder / f"slices/{z}.{kind}")
    assert is_the_block(read("slices", spacing=1))


@pytest.mark.parametrize(("code", "per_mm"), [(1, 1e-3), (2, 1), (3, 1e3)])
def test_a_niftis_unit_is_that_of_its_origin_too(read, code, per_mm):
    data = patched(nifti(pixdim=0.5 * per_mm), 123, "B", code)
    data = patched(data, 252, "<2h6f", 1, 0, 0, 0, 1, *np.multiply([-10, -20, 30], per_mm))
    volume = read("a.nii", data)
    assert [*volume.origin, *volume.spacing] == pytest.approx([10, 20, 30, 0.5, 0.5, 0.5])


def test_a_nifti_field_with_a_slope_is_refused(folder, case):
    header = patched(nifti(kind=(4, 16))[:352], 40, "<6h", 5, 10, 8, 12, 1, 3)
    header = patched(patched(header, 68, "<h", 1007), 112, "<f", 1e-5)
    (folder / "u.nii").write_bytes(header + bytes(6 * len(VOXELS)))
    case["load"]["push"]["measured"] = {"file": "u.nii", "format": "field"}
    with pytest.raises(ValueError, match="scl_slope"):
        voxfit.check(case)


def test_imagejs_signed_values_are_shifted_back(folder, read):
    first, *others = (Image.fromarray(own.astype(np.uint16) + 32768) for own in block())
    description = "ImageJ=1\nimages=12\ncf=0\nc0=-32768.0\nc1=1.0\n"
    first.save(folder / "a.tif", save_all=True, append_images=others, description=description)
    assert is_the_block(read("a.tif", spacing=1))


def test_gzip_in_several_members_is_whole(read):
    data = gzip.compress(VOXELS[:400]) + gzip.compress(VOXELS[400:])
    assert is_the_block(read("a.nrrd", nrrd(data, encoding="gzip")))


def test_one_foreign_unit_among_millimetres_is_refused(read):
    with pytest.raises(ValueError, match='voxel size in "um"'):
        read("a.nrrd", nrrd(units='"mm" "mm" "um"'))


def test_dicom_slices_whose_step_changes_are_refused(folder, read):
    (folder / "series").mkdir()
    origin = struct.pack("<H", 6) + b"0\\0\\0 "
    for z, height in enumerate(np.cumsum([1] * 6 + [1.125] * 6)):
        position = struct.pack("<H", 10) + b"0\\0\\%06.3f" % height
        data = dicom(frames=b"1 ", data=block()[z].tobytes()).replace(origin, position)
        (folder / f"series/{z}.dcm").write_bytes(data)
    with pytest.raises(ValueError, match=r"uneven, from 1 to 1\.125 mm"):
        read("series", spacing=1)
