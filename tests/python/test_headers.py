"""What a header says beyond its sizes reaches the model, or the file is refused."""

import gzip
import itertools
import struct

import mrcfile
import nibabel
import numpy as np
import pytest
import tifffile
import voxfit
from PIL import Image
from scans import VOXELS, dicom, mha, nifti, nrrd, patched
from support import block, is_the_block
from writers import write_dicom, write_nifti, write_slices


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


@pytest.mark.parametrize(("code", "per_mm"), [(1, 1e-3), (2, 1), (3, 1e3)])
def test_a_niftis_unit_is_that_of_its_origin_too(read, code, per_mm):
    data = patched(nifti(pixdim=0.5 * per_mm), 123, "B", code)
    data = patched(data, 252, "<2h6f", 1, 0, 0, 0, 1, *np.multiply([-10, -20, 30], per_mm))
    volume = read("a.nii", data)
    assert [*volume.origin, *volume.spacing] == pytest.approx([10, 20, 30, 0.5, 0.5, 0.5])


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("voxel", [0.3, 0.02, 0.001])
def test_a_nifti_with_an_sform_alone_is_placed_by_it(read, kind, voxel):
    origin = [81.6654968, -46.494, 120.3]
    write_nifti("a.nii", block(), nibabel.affines.from_matvec(voxel * np.eye(3), origin), kind)
    volume = read("a.nii")
    assert [*volume.origin, *volume.spacing] == pytest.approx([*origin, *[voxel] * 3])


def test_the_cases_spacing_settles_a_doubt(read):
    data = patched(nifti(), 254, "<h24x12f", 1, -2, 0, 0, 0, 0, -2, 0, 0, 0, 0, 2, 0)
    with pytest.raises(ValueError, match="two voxel sizes"):
        read("a.nii", data)
    assert list(read("a.nii", spacing=3).spacing) == [3, 3, 3]


@pytest.mark.parametrize("given", [{}, {"spacing": 0.02}])
def test_micrometres_are_those_of_the_origin_too(read, given):
    space = {
        "space": "left-posterior-superior",
        "space directions": "(20,0,0) (0,20,0) (0,0,20)",
        "space units": '"microns" "microns" "microns"',
        "space origin": "(1000,2000,3000)",
    }
    files = {
        "a.nrrd": nrrd(**space).replace(b"spacings: 1 1 1\n", b""),
        "a.mha": mha(ElementSpacing="20 20 20", Offset="1000 2000 3000", DistanceUnits="um"),
    }
    for name, data in files.items():
        volume = read(name, data, **given)
        assert [*volume.origin, *volume.spacing] == pytest.approx([1, 2, 3, 0.02, 0.02, 0.02])


@pytest.mark.parametrize("order", itertools.permutations(range(3)))
def test_an_mrc_has_an_order_of_axes_and_a_start(read, order):
    with mrcfile.new("a.mrc") as file:
        file.set_data(np.ascontiguousarray(block().T.transpose(order).T))
        head = file.header
        head.mapc, head.mapr, head.maps = np.add(order, 1)
        head.nxstart, head.nystart, head.nzstart = np.take([2, -3, 4], order)
        head.mx, head.my, head.mz, head.cella = 10, 8, 12, (5, 2, 24)
    volume = read("a.mrc")
    assert is_the_block(volume)
    assert [*volume.origin, *volume.spacing] == pytest.approx([1, -0.75, 8, 0.5, 0.25, 2])


@pytest.mark.parametrize("step", [0.0123, -0.0123, 0])
def test_the_cases_spacing_settles_rough_dicom_positions(folder, read, step):
    write_dicom(folder / "series", block()[:: -1 if step < 0 else 1], step=step)
    with pytest.raises(ValueError, match="too roughly"):
        read("series")
    assert is_the_block(read("series", spacing=0.0123))


def test_a_doubtful_palette_is_warned_of_whatever_the_spacing(folder, read):
    write_slices(folder / "slices", block(), palette=[200] * 3 + [0] * 3 + [90] * 3)
    with pytest.warns(voxfit.ResultWarning, match="the indices are taken"):
        read("slices", spacing=1)


def test_ome_gives_a_voxel_size(read):
    sizes = {"PhysicalSizeX": 20, "PhysicalSizeY": 30, "PhysicalSizeZ": 0.04}
    metadata = {"axes": "ZYX", "PhysicalSizeZUnit": "mm", **sizes}
    tifffile.imwrite("a.ome.tif", block(), metadata=metadata)
    assert list(read("a.ome.tif").spacing) == pytest.approx([0.02, 0.03, 0.04])


@pytest.mark.parametrize("kind", [{}, {"imagej": True}, {"ome": True}, {"truncate": True}])
def test_a_tiff_of_four_dimensions_is_refused(read, kind):
    tifffile.imwrite("a.tif", block().reshape(2, 6, 8, 10), **kind)
    with pytest.raises(ValueError, match="more than three dimensions"):
        read("a.tif", spacing=1)


@pytest.mark.parametrize("ome", [False, True])
def test_a_tiff_of_two_series_is_refused(read, ome):
    with tifffile.TiffWriter("a.tif", ome=ome) as file:
        file.write(block())
        file.write(block())
    with pytest.raises(ValueError, match="several series"):
        read("a.tif", spacing=1)


def test_a_tiff_that_was_written_slice_by_slice_is_one_scan(read):
    for own in block():
        tifffile.imwrite("a.tif", own, append=True)
    assert is_the_block(read("a.tif", spacing=1))


def test_imagejs_signed_values_are_shifted_back(folder, read):
    first, *others = (Image.fromarray(own.astype(np.uint16) + 32768) for own in block())
    description = "ImageJ=1\nimages=12\ncf=0\nc0=-32768.0\nc1=1.0\n"
    first.save(folder / "a.tif", save_all=True, append_images=others, description=description)
    assert is_the_block(read("a.tif", spacing=1))


def test_gzip_in_several_members_is_whole(read):
    data = gzip.compress(VOXELS[:400]) + gzip.compress(VOXELS[400:])
    assert is_the_block(read("a.nrrd", nrrd(data, encoding="gzip")))


def test_one_foreign_unit_among_millimetres_is_refused(read):
    with pytest.raises(ValueError, match='voxel size in "mm" "mm" "um"'):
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
