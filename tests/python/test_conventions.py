"""The units, signs and directions that correlation and registration programs write."""

import zipfile

import nibabel
import numpy as np
import pytest
import voxfit
from support import SPACING, TRUTH, read_csv
from trials import quietly

pytestmark = pytest.mark.usefixtures("folder")
LPS_TO_RAS = np.array([-1, -1, 1])


def modulus(case, **measured):
    case["load"]["push"]["measured"] |= measured
    return quietly(voxfit.fit, case).parameters["hard.E"].value


def rows():
    return read_csv("dvc.csv").view((float, 6))


MICRONS = [1, 1, 1, 1e3, 1e3, 1e3]
DAVIS = 'TITLE = "B1"\nVARIABLES = "x [mm]", "y [mm]", "z [mm]", "Vx [µm]", "Vy [µm]", "Vz [µm]"'


@pytest.mark.parametrize(
    ("header", "scale", "keys"),
    [
        ("x y z ux uy uz\nmm mm mm mm mm mm", 1, {}),
        ("x y z ux uy uz\n[m] [m] [m] [m] [m] [m]", 1e-3, {}),
        ("x y z ux uy uz\n\n(mm) (mm) (mm) (µm) (µm) (µm)", MICRONS, {}),
        ("x y z ux uy uz\n- - - um um um", MICRONS, {}),
        ("X[mm] Y[mm] Z[mm] UX[um] UY[um] UZ[um]", MICRONS, {}),
        ("x [mm] y [mm] z [mm] ux [micrometre] uy [um] uz [um]", MICRONS, {}),
        (DAVIS + '\nZONE T="Frame 0"', MICRONS, {"format": "davis"}),
    ],
)
def test_a_tables_own_units_are_read(case, header, scale, keys):
    expected = modulus(case)
    np.savetxt("own.dat", rows() * scale, header=header, comments="", encoding="utf-8")
    assert modulus(case, file="own.dat", **keys) == pytest.approx(expected, rel=1e-5)


def test_a_velocity_is_no_displacement(case):
    np.savetxt("own.dat", rows(), header=DAVIS.replace("µm", "m/s"), comments="")
    with pytest.raises(ValueError, match="no unit of length"):
        modulus(case, file="own.dat", format="davis")


def test_a_spreadsheet_is_told_how_to_be_saved(case):
    with zipfile.ZipFile("own.xlsx", "w") as file:
        file.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(ValueError, match="Save As"):
        modulus(case, file="own.xlsx")


def test_an_inverse_field_gives_the_same_fit(case):
    expected = modulus(case)
    positions, moves = np.hsplit(rows(), 2)
    np.savetxt("back.txt", np.c_[positions + moves, -moves], header="x y z ux uy uz", comments="")
    assert modulus(case, file="back.txt", inverse=True) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("voxel_size", [1, 0.01])
def test_pyaldvc_may_have_scaled_its_displacements(case, voxel_size):
    case["image"] |= {"spacing": 0.01, "origin": [0, 0, 0]}
    measured = case["load"]["push"].pop("measured")
    ends = case["load"]["push"]["boundary"]
    ends["top"]["displacement"]["z"] = -0.002
    del ends["top"]["reaction"]
    solved = voxfit.solve(case, values=TRUTH, probe=np.mgrid[:8, :8, :12].reshape(3, -1).T / 100)
    ends["top"]["reaction"] = {"z": solved.data["loads"]["push"]["reactions"]["top"][2]}
    table = solved.tables["push.probe"]
    columns = [100 * table[key] for key in "xyz"]
    columns += [100 * voxel_size * table[f"u{key}"] for key in "xyz"]
    np.savetxt(
        "own.txt",
        np.c_[*columns, np.ones(768)],
        header="x y z disp_u disp_v disp_w valid",
        comments="",
    )
    case["load"]["push"]["measured"] = measured
    found = modulus(case, file="own.txt", format="aldvc", sigma=1e-6)
    assert found == pytest.approx(TRUTH["hard.E"], rel=1e-3)


@pytest.mark.parametrize(
    ("intent", "parameter", "name", "stored"),
    [
        (1007, 0, "", lambda points, moves: moves),
        (1006, 0, "", lambda points, moves: moves * LPS_TO_RAS),
        (1007, 1, "NREG_TRANS", lambda points, moves: moves * LPS_TO_RAS),
        (1007, 0, "NREG_TRANS", lambda points, moves: (points + moves) * LPS_TO_RAS),
    ],
    ids=["ITK", "RAS", "NiftyReg's displacement", "NiftyReg's deformation"],
)
@pytest.mark.parametrize("kind", ["f8", "i4"])
def test_a_nifti_fields_vectors(case, intent, parameter, name, stored, kind):
    step, origin = np.multiply(SPACING, [2, 6, 2]), np.array([3.1, -1.9, 1.1])
    points = np.stack(np.mgrid[:5, :2, :6], axis=-1) * step + origin
    probe = voxfit.solve(case, values=TRUTH, probe=points.reshape(-1, 3)).tables["push.probe"]
    moves = np.stack([probe[f"u{key}"] for key in "xyz"], axis=-1).reshape(points.shape)
    affine = nibabel.affines.from_matvec(np.diag(step * LPS_TO_RAS), origin * LPS_TO_RAS)
    field = nibabel.Nifti1Image(stored(points, moves)[:, :, :, None], affine)
    field.header["intent_code"], field.header["intent_p1"] = intent, parameter
    field.header["intent_name"] = name
    field.set_data_dtype(kind)
    nibabel.save(field, "u.nii.gz")
    found = modulus(case, file="u.nii.gz", format="field", rigid_motion=False)
    assert found == pytest.approx(TRUTH["hard.E"], rel=1e-3)
