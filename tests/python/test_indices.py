"""What is tied to a scan by index follows it when it is reordered, flipped or cropped."""

import itertools

import nibabel
import numpy as np
import pytest
import tifffile
import voxfit
from support import ORIGIN, SPACING, TRUTH, block, is_the_block, read_csv, write_mha
from trials import quietly
from writers import write_dicom, write_nifti, write_slices

PLACE = nibabel.affines.from_matvec(np.diag(SPACING), ORIGIN)


@pytest.mark.parametrize("order", itertools.permutations(range(3)))
@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, -1, 1), (1, -1, -1)])
def test_labels_may_be_stored_in_any_order(folder, read, order, signs):
    write_nifti("labels.nii", block(), PLACE)
    nibabel.save(nibabel.load("labels.nii").as_reoriented(np.c_[order, signs]), "turned.nii")
    write_mha(folder / "ones.mha", np.ones_like(block()))
    assert is_the_block(read("ones.mha", labels="turned.nii"))


def test_labels_may_be_cropped_or_padded(folder, read):
    shift = np.multiply(SPACING, 2)
    write_mha(folder / "wide.mha", np.pad(block(), 2), origin=np.subtract(ORIGIN, shift))
    assert is_the_block(read("scan.mha", labels="wide.mha"))
    crop = {"start": [2, 2, 2], "size": [10, 8, 12]}
    assert is_the_block(read("wide.mha", labels="scan.mha", crop=crop))
    # Without a position, they can only be of the crop.
    tifffile.imwrite("crop.tif", block())
    assert is_the_block(read("wide.mha", labels="crop.tif", crop=crop))
    with pytest.raises(ValueError, match="do not say how they lie"):
        read("wide.mha", labels="crop.tif")


def test_labels_between_the_scans_voxels_are_refused(folder, read):
    write_mha(folder / "labels.mha", block(), origin=np.add(ORIGIN, [0.2, 0, 0]))
    with pytest.raises(ValueError, match="its origin is not the scan's"):
        read("scan.mha", labels="labels.mha")


@pytest.mark.parametrize("order", ["files", "positions"])
def test_plain_labels_follow_a_falling_dicom_series(folder, read, order):
    write_dicom(folder / "series", np.ones_like(block()), step=-1)
    write_slices(folder / "labels", block()[::-1] if order == "files" else block())
    assert is_the_block(read("series", labels="labels", slice_order=order))
    with pytest.warns(voxfit.ResultWarning, match="run against their positions"):
        read("series", labels="labels")


def test_dicom_files_in_no_order_are_warned_of(folder, read):
    write_dicom(folder / "series", np.ones_like(block()))
    (folder / "series/0003.dcm").rename(folder / "series/0077.dcm")
    write_slices(folder / "labels", block())
    with pytest.warns(voxfit.ResultWarning, match="run against their positions"):
        assert is_the_block(read("series", labels="labels"))


def points_in_voxels():
    table = read_csv("dvc.csv")
    positions = (np.c_[table["x"], table["y"], table["z"]] - ORIGIN) / SPACING
    return positions, np.c_[table["ux"], table["uy"], table["uz"]] / SPACING


def expect_the_truth(case, rows, header="x,y,z,ux,uy,uz", **keys):
    np.savetxt("own.csv", rows, delimiter=",", header=header, comments="")
    case["load"]["push"]["measured"] |= {"file": "own.csv", **keys}
    result = quietly(voxfit.fit, case)
    assert result.data["misfit"]["chi2"] < 1.1 * np.size(rows[:, :3])
    assert result.parameters["hard.E"].value == pytest.approx(TRUTH["hard.E"], rel=0.01)
    return result


def test_points_in_voxels_follow_a_falling_dicom_series(folder, case):
    write_dicom(folder / "series", block()[::-1], step=-1)
    case["image"] = {"file": "series", "spacing": list(SPACING)}
    positions, moves = points_in_voxels()
    down = np.array([1, 1, -1])
    rows = np.c_[positions * down + [0, 0, 11], moves * down]
    assert expect_the_truth(case, rows, unit="voxel").has("slice-order")


SPAM = "Xpos,Ypos,Zpos,Xdisp,Ydisp,Zdisp,"


def test_tomowarp_counts_slices_by_their_names(folder, case):
    write_slices(folder / "slices", block(), first=300)
    case["image"] = {"file": "slices", "spacing": list(SPACING)}
    positions, moves = points_in_voxels()
    rows = np.c_[positions + np.array([0, 0, 300]), moves, np.zeros(len(moves))]
    expect_the_truth(case, rows, SPAM + "Error", format="tomowarp")


def test_spam_bins_the_middle_of_a_scan(case):
    # Bins of 4 leave 2 of the 10 columns over, and one of those comes first.
    positions, moves = points_in_voxels()
    rows = np.c_[(positions - [2.5, 1.5, 1.5]) / 4, moves / 4, np.full(len(moves), 2)]
    expect_the_truth(case, rows, SPAM + "returnStatus", format="spam", binning=4)


def test_spams_filters_leave_a_status_of_one(case):
    positions, moves = points_in_voxels()
    rows = np.c_[positions, moves, np.ones(len(moves))]
    result = expect_the_truth(case, rows, SPAM + "returnStatus", format="spam")
    assert result.has("unconverged-points")
