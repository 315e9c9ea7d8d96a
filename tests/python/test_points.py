"""What a window and a camera report, and the strains between the points."""

import numpy as np
import pytest
import voxfit
from bars import (
    AREA,
    LENGTH,
    MODULUS,
    POISSON,
    STRESS,
    VOXEL,
    bar_case,
    codes,
    fit,
    noisy,
    table,
    uniform,
)
from reference import Specimen
from scipy.interpolate import RegularGridInterpolator
from support import SPACING, block
from trials import quietly

HELD = {"x": 0, "y": 0, "z": 0}
WINDOW = 5 * VOXEL


def overhanging_windows(report):
    """Many hang over the bar's sides. Under a uniform strain, an affine fit is the field itself."""
    across = (np.arange(-1, 13) + 0.5) * VOXEL
    centres = np.reshape(
        np.meshgrid(across, across, (np.arange(2, 34, 3) + 0.5) * VOXEL), (3, -1)
    ).T
    filled = [np.clip(centres + side * WINDOW / 2, 0, [1.2, 1.2, LENGTH]) for side in (-1, 1)]
    places = centres if report == "affine" else np.mean(filled, 0)
    case = bar_case()
    case["material"]["bone"]["nu"] = {"min": 0, "max": 0.49}
    case["load"]["push"]["measured"] = {
        "file": table(centres, noisy(uniform(places), 1e-5)),
        "window": WINDOW,
    }
    return case


@pytest.mark.parametrize(("report", "other"), [("affine", "mean"), ("mean", "affine")])
def test_a_window_is_read_as_its_program_reports_it(report, other):
    case = overhanging_windows(report)
    right = fit(case, load__push__measured__window_fit=report)
    assert right.data["loads"]["push"]["window_fit"] == report
    assert right.parameters["bone.E"].value == pytest.approx(MODULUS, rel=0.002)
    assert right.parameters["bone.nu"].value == pytest.approx(POISSON, abs=0.003)
    wrong = fit(case, load__push__measured__window_fit=other)
    assert abs(wrong.parameters["bone.nu"].value - POISSON) > 0.03


@pytest.mark.parametrize("report", ["affine", "mean"])
def test_a_program_that_strains_its_windows_is_believed_unless_its_values_are_means(
    report, tmp_path
):
    case = overhanging_windows(report)
    measured = case["load"]["push"]["measured"]
    columns = [*measured["file"].values(), np.ones(len(measured["file"]["x"]))]
    file = tmp_path / "opencorr.csv"
    np.savetxt(
        file, np.column_stack(columns), delimiter=",", header="x,y,z,u,v,w,ZNCC", comments=""
    )
    measured.update(file=file, format="opencorr", unit="mm")
    assert fit(case).data["loads"]["push"]["window_fit"] == report


def test_an_affine_window_is_the_least_squares_fit_to_its_solid():
    ends = {
        "bottom": {"face": "z-", "displacement": HELD},
        "top": {"face": "z+", "force": [30, 10, -80]},
    }
    body = Specimen(block(), (0.5,) * 3, ends)
    constants = [(9000, 0.25), (1500, 0.35)]
    field, _ = body.solve(constants)
    # Gauss's points integrate a trilinear field times a linear one exactly.
    corners = np.array([[k & 1, k >> 1 & 1, k >> 2] for k in range(8)])
    gauss = 0.5 + (corners - 0.5) / np.sqrt(3)
    shapes = np.where(corners[None], gauss[:, None], 1 - gauss[:, None]).prod(2)
    places, values = shapes @ body.positions[body.elements], shapes @ field[body.elements]
    centres = places.mean(1)[::7]
    fits = []
    for centre in centres:
        inside = (abs(places.mean(1) - centre) < 1.2).all(1)
        arms = places[inside].reshape(-1, 3) - centre
        terms = np.column_stack([np.ones(len(arms)), arms])
        fits.append(np.linalg.lstsq(terms, values[inside].reshape(-1, 3), rcond=None)[0][0])
    case = body.case(constants)
    case["solver"] = {"tolerance": 1e-9}
    case["load"]["a"]["measured"] = {
        "file": table(centres, np.array(fits)),
        "window": 2.5,
        "window_fit": "affine",
        "rigid_motion": False,
    }
    misfit = quietly(voxfit.solve, case).data["misfit"]
    assert misfit["points_used"] == len(centres)
    assert misfit["rms"] < 1e-7 * np.abs(field).max()


def test_points_just_outside_the_voxels_are_kept():
    points = np.random.default_rng(0).uniform(0, 1, (600, 3)) * [1.2, 1.2, LENGTH]
    points[:100, 0] = 1.2 + 0.4 * VOXEL
    points[100:130, 1] = -0.7 * VOXEL
    case = bar_case()
    case["load"]["push"]["measured"]["file"] = table(points, noisy(uniform(points), 1e-6))
    result = fit(case)
    assert result.data["misfit"]["points_dropped"] == 30
    assert result.data["loads"]["push"]["points_extrapolated"] == 100
    assert result.data["misfit"]["rms"] < 1.1e-6


def filmed(offset):
    """The front of a short beam in three-point bending, in a frame that is off by `offset` in z."""
    ends = {
        "bottom": {"face": "z-", "displacement": HELD},
        "top": {"face": "z+", "displacement": HELD},
    }
    body = Specimen(np.ones((48, 3, 8), np.uint8), SPACING, ends)
    nose = (body.nodes[:, 2] == 24) & (body.nodes[:, 0] == 8)
    body.forces[nose, 0] = -10 * np.array([1, 2, 2, 1])
    field, _ = body.solve([(MODULUS, POISSON)])
    front = np.flatnonzero(body.nodes[:, 1] == 3)
    front = front[np.lexsort((body.nodes[front, 2], body.nodes[front, 0]))]
    grid = [np.unique(body.positions[front, axis]) for axis in (0, 2)]
    places = np.random.default_rng(0).uniform([0.1, 3], [3.4, 25], (1500, 2))
    values = noisy(RegularGridInterpolator(grid, field[front].reshape(9, 49, 3))(places), 5e-5)
    case = body.case([({"min": 1000, "max": 50000}, POISSON)])
    load = case["load"]["a"]
    load["boundary"]["nose"] = {"box": [[3.7, -9, 14], [3.8, 9, 14.2]], "force": [-60, 0, 0]}
    columns = table(np.insert(places, 1, 0, 1) - [0, 0, offset], values)
    del columns["y"]
    load["measured"] = {"file": columns, "surface": "y+"}
    return case


@pytest.mark.parametrize("offset", [0, 0.9])
def test_the_cameras_offset_is_fitted(offset):
    result = fit(filmed(offset))
    found = result.data["loads"]["a"]["camera_offset"]
    assert found["z"]["value"] == pytest.approx(offset, abs=0.01)
    assert found["transform"][2][3] == pytest.approx(offset, abs=0.02)
    assert result.parameters["m00.E"].value == pytest.approx(MODULUS, rel=0.003)
    assert codes(result) == set()


def test_or_left_alone():
    result = fit(filmed(0.9), load__a__measured__fit_offset=False)
    assert "camera_offset" not in result.data["loads"]["a"]
    assert "structured-residuals" in codes(result)


def test_measured_and_modelled_strains_are_those_of_the_bar():
    result = fit(bar_case())
    strain = STRESS / MODULUS
    principal = [-POISSON * strain, -POISSON * strain, strain]
    near = result.field("near_points") == 1
    assert near.mean() > 0.9
    assert result.field("principal_strains").mean((0, 1, 2)) == pytest.approx(principal, rel=0.01)
    assert result.field("modelled_principal_strains")[near].mean(0) == pytest.approx(
        principal, rel=0.01
    )
    measured = result.field("measured_strain")[near]
    assert measured.mean(0) == pytest.approx([*principal, 0, 0, 0], abs=0.02 * abs(strain))
    assert measured.std(0).min() > 0.005 * abs(strain)
    assert result.reactions["push"]["top"][2] == pytest.approx(STRESS * AREA, rel=1e-3)
