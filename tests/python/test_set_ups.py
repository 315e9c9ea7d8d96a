"""Ways to set up a case that would give a wrong modulus. Each gives the right one, or a warning."""

import json

import numpy as np
import pytest
import scipy.interpolate
import voxfit
from reference import Specimen
from support import read_result, run
from trials import CLAMP, quietly

MODULUS = 10000
RANGE = {"min": 100, "max": 1e5}
BOTTOM = {"face": "z-", "displacement": CLAMP}
PUSHED = {"bottom": BOTTOM, "top": {"face": "z+", "force": [0, 0, -5000]}}
DRIVEN = {
    "bottom": {"face": "z-", "displacement": "measured"},
    "top": {"face": "z+", "displacement": "measured", "reaction": {"z": -5000, "sigma": 25}},
}
BAR = np.ones((18, 12, 12), np.uint8)


def centres(labels):
    return np.argwhere(labels)[:, ::-1].astype(float)


def true_field(labels=BAR, ends=PUSHED, constants=((MODULUS, 0.3),)):
    """The reference's displacements, as a function of positions."""
    specimen = Specimen(labels, (1, 1, 1), ends)
    grid = np.zeros((*np.add(labels.shape[::-1], 1), 3))
    grid[tuple(specimen.nodes.T)] = specimen.solve(constants, exact=False)[0]
    lines = [np.arange(count) - 0.5 for count in grid.shape[:3]]
    return scipy.interpolate.RegularGridInterpolator(lines, grid)


@pytest.fixture(scope="module")
def field():
    return true_field()


def noisy(values):
    return values + np.random.default_rng(0).normal(0, 2e-4, values.shape)


def rows(field, points):
    return np.hstack([points, noisy(field(points))])


def window_rows(field, points, edge):
    voxels = centres(BAR)
    moved = field(voxels)
    means = [moved[(np.abs(voxels - own) <= edge / 2).all(1)].mean(0) for own in points]
    return np.hstack([points, noisy(np.array(means))])


def case_of(measured, ends=PUSHED, labels=BAR, **image):
    return {
        "image": {"file": labels, "spacing": 1, **image},
        "material": {"bone": {"label": 1, "E": RANGE, "nu": 0.3}},
        "load": {"a": {"boundary": ends, "measured": measured}},
    }


def doubts(case):
    return "\n".join(quietly(voxfit.check, case).warnings)


def modulus(case, name="bone.E"):
    return quietly(voxfit.fit, case).parameters[name].value


def test_a_crop_across_the_ends_is_right_and_one_along_them_is_warned_of(field):
    measured = {"file": rows(field, centres(BAR)[::5])}
    across = case_of(measured, DRIVEN, crop={"start": [0, 0, 4], "size": [12, 12, 10]})
    assert (doubts(across), modulus(across)) == ("", pytest.approx(MODULUS, rel=0.01))
    crop = {"start": [2, 0, 4], "size": [9, 12, 10]}
    assert "specimen at x-, x+." in doubts(case_of(measured, DRIVEN, crop=crop))
    assert "specimen at x-, x+." in doubts(case_of(measured, DRIVEN, crop=crop, coarsen=4))
    sides = {side: {"face": side, "displacement": "measured"} for side in ("x-", "x+")}
    held = doubts(case_of(measured, DRIVEN | sides, crop=crop))
    assert "specimen at x-, x+." in held
    assert "shares 13 of its 130 nodes with 'x+'" in held
    apart = {"top": DRIVEN["top"] | {"box": [[2, -1, 0], [10, 13, 20]]}}
    held = doubts(case_of(measured, DRIVEN | sides | apart, crop=crop))
    assert ("specimen at x-, x+." in held, "shares" in held) == (True, False)


def test_a_crop_of_void_is_no_cut(field):
    padded = np.pad(BAR, 2)
    case = case_of({"file": rows(field, centres(BAR)[::5])}, labels=padded, origin=[-2, -2, -2])
    case["image"]["crop"] = {"start": [2, 2, 2], "size": [12, 12, 18]}
    assert doubts(case) == ""


def test_windows_that_a_crop_cuts_are_dropped(field):
    points = np.array([(x, y, z) for x in (2, 9) for y in (2, 9) for z in range(2, 17, 2)])
    measured = {"file": window_rows(field, points, 5), "window": 5}
    result = quietly(voxfit.fit, case_of(measured, crop={"start": [0, 0, 0], "size": [12, 12, 13]}))
    assert result.data["misfit"]["points_used"] == 4 * 5
    assert result.parameters["bone.E"].value == pytest.approx(MODULUS, rel=0.01)


@pytest.mark.parametrize(
    ("edge", "first", "coarsen"), [(7, 3, 2), (5, 2, 3), (5, 3, 3), (4, 1.5, 3)]
)
def test_windows_do_not_snap_to_coarse_voxels(field, edge, first, coarsen):
    points = np.mgrid[first:10:edge, first:10:edge, first:16:edge].reshape(3, -1).T
    measured = {"file": window_rows(field, points, edge), "window": edge, "sigma": 2e-4}
    assert modulus(case_of(measured, coarsen=coarsen)) == pytest.approx(MODULUS, rel=0.025)


def test_coarsening_that_changes_the_volume_is_warned_of(field):
    measured = {"file": rows(field, centres(BAR)[::5])}
    assert doubts(case_of(measured, coarsen=3)) == ""
    assert "volume by +16%" in doubts(case_of(measured, labels=BAR[:, :11, :11], coarsen=2))
    mask = case_of(measured, labels=np.pad(BAR * 255, [(0, 0), (1, 1), (1, 1)]), coarsen=2)
    mask["material"]["bone"] = {"grey": [1, 255], "E": RANGE, "nu": 0.3}
    assert "volume by +36%" in doubts(mask)


def test_an_implants_grey_stays_out_of_the_coarsened_density():
    labels = BAR.copy()
    labels[:, 5:8, 5:8] = 2
    case = case_of(None, labels=np.where(labels == 2, 8000, 500), coarsen=2)
    del case["load"]["a"]["measured"]
    case["image"]["labels"] = labels
    case["material"] = {
        "bone": {"label": 1, "density": {"slope": 0.001}, "E": {"a": MODULUS, "b": 2}, "nu": 0.3},
        "pin": {"label": 2, "E": 1e5, "nu": 0.3},
    }
    assert set(quietly(voxfit.solve, case).field("modulus").round().ravel()) == {2500, 1e5}


def test_points_on_a_surface_are_warned_of_with_windows_and_measured_ends(field):
    points = centres(BAR)
    table = rows(field, points[points[:, 0] == 11]).T
    seen = {"y": table[1], "z": table[2], "uy": table[4], "uz": table[5]}
    measured = {"file": seen, "surface": "x+"}
    assert doubts(case_of(measured)) == ""
    assert "reaches into the specimen" in doubts(case_of(measured | {"window": 5}))
    assert "alike through the thickness" in doubts(case_of(measured, DRIVEN))
    assert "'surface' is ignored" in doubts(case_of(measured | {"file": table.T}))


def test_a_field_with_the_header_that_the_case_corrects_is_warned_of(field):
    vectors = field(centres(BAR)).reshape(*BAR.shape, 3)

    def with_spacing(own, corrected):
        measured = {"file": voxfit.Volume(vectors, (own,) * 3), "format": "field"}
        return doubts(case_of(measured, spacing=corrected))

    for spacing in (0.8, 1.2):
        assert "and not this field's" in with_spacing(1, spacing)
        assert with_spacing(spacing, spacing) == ""


def test_vectors_in_voxels_follow_the_scans_indices_in_any_space(field, tmp_path):
    space = "space: RAS\nspace origin: (0,0,0)\nencoding: raw\nendian: little\nspace directions: "
    axes = "(1,0,0) (0,1,0) (0,0,1)\n\n"
    scan = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 12 12 18\n{space}{axes}"
    vectors = (
        "NRRD0004\ntype: double\ndimension: 4\nsizes: 3 12 12 18\n"
        f"kinds: vector domain domain domain\n{space}none {axes}"
    )
    (tmp_path / "scan.nrrd").write_bytes(scan.encode() + BAR.tobytes())
    (tmp_path / "u.nrrd").write_bytes(vectors.encode() + noisy(field(centres(BAR))).tobytes())
    for unit in ("mm", "voxel"):
        measured = {"file": tmp_path / "u.nrrd", "format": "field", "unit": unit}
        case = case_of(measured, labels=tmp_path / "scan.nrrd")
        case["material"]["bone"]["nu"] = {"min": -0.5, "max": 0.45}
        assert modulus(case, "bone.nu") == pytest.approx(0.3, abs=0.01)


def test_two_steps_of_loading_in_one_table_are_warned_of(field):
    whole = rows(field, centres(BAR)[::5])
    both = np.vstack([whole * [1, 1, 1, 0.5, 0.5, 0.5], whole])
    assert "519 of the 1038 points" in doubts(case_of({"file": both}))
    both[:, :3] += both[:, 3:]
    assert "519 of the 1038" in doubts(case_of({"file": both.round(6), "deformed": True}))


def fit_doubts(case):
    return "\n".join(quietly(voxfit.fit, case).warnings)


def test_loads_that_contradict_each_other_are_warned_of(field):
    points = centres(BAR)[::9]
    table = rows(field, points)
    table[:, 3:] += np.random.default_rng(1).normal(0, 3e-3, points.shape)
    case = case_of({"file": table})
    case["load"]["b"] = {"boundary": PUSHED, "measured": {"file": table}}
    assert fit_doubts(case) == ""
    case["load"]["b"]["boundary"] = PUSHED | {"top": {"face": "z+", "force": [0, 0, -5600]}}
    assert "times as far as the model" in fit_doubts(case)


def test_a_sigma_that_is_poorly_estimated_is_warned_of(field):
    table = rows(field, centres(BAR)[::5])
    assert "only 5 degrees of freedom" in fit_doubts(case_of({"file": table[[3, 90, 199, 470]]}))
    table[:, 5] += np.random.default_rng(1).normal(0, 6e-4, len(table))
    assert "scatter unequally" in fit_doubts(case_of({"file": table}))
    assert fit_doubts(case_of({"file": table, "sigma": [2e-4, 2e-4, 6.3e-4]})) == ""


@pytest.mark.parametrize("seed", [1, 2])
def test_loads_that_agree_have_a_short_front_also_where_one_has_no_force(seed):
    labels = np.ones((12, 6, 6), np.uint8)
    labels[6:] = 2
    sheared = {"bottom": BOTTOM, "top": {"face": "z+", "displacement": CLAMP | {"x": 0.1}}}
    case = case_of(None, labels=labels) | {"search": {"algorithm": "nsga2", "seed": seed}}
    case["material"]["stiff"] = {"label": 2, "E": RANGE, "nu": 0.3}
    for name, ends in {"a": PUSHED, "b": sheared}.items():
        moved = true_field(labels, ends, [(MODULUS, 0.3), (2 * MODULUS, 0.3)])
        measured = {"file": rows(moved, centres(labels)[::3]), "sigma": 2e-4}
        case["load"][name] = {"boundary": ends, "measured": measured}
    assert np.ptp(quietly(voxfit.fit, case).tables["pareto"]["a.chi2"]) < 20


def test_a_removed_strut_between_the_ends_is_warned_of(field):
    labels = np.pad(BAR, [(0, 0), (0, 0), (0, 3)])
    labels[:-1, 4:6, 13:] = 1
    case = case_of({"file": rows(field, centres(BAR)[::5])}, labels=labels)
    assert doubts(case) == ""
    labels[-1, 4:6, 13:] = 1
    assert "reaches from end to end" in doubts(case)


def test_labels_elsewhere_are_refused_whatever_the_cases_origin(field):
    scan = voxfit.Volume(BAR, (1, 1, 1), (7, 7, 7))
    case = case_of({"file": rows(field, centres(BAR)[::5])}, labels=scan, origin=[0, 0, 0])
    case["image"]["labels"] = voxfit.Volume(BAR, (1, 1, 1), (0, 0, 0))
    assert doubts(case) == ""
    case["image"]["labels"] = voxfit.Volume(BAR, (1, 1, 1), (2.5, 7, 7))
    with pytest.raises(ValueError, match="its origin is not the scan's"):
        voxfit.check(case)


def test_keys_without_a_use_are_warned_of(field):
    case = case_of({"file": rows(field, centres(BAR)[::5])})
    case["image"]["labels"] = BAR
    case["material"]["bone"] = {"grey": [1, 1], "density": {"slope": 2}, "E": RANGE, "nu": 0.3}
    assert "image.labels is ignored" in doubts(case)
    assert "density is ignored" in doubts(case)


def test_the_apparent_modulus_between_grips_is_the_materials():
    grips = {
        "low": {"box": [[-1, -1, -1], [20, 20, 3.5]], "displacement": CLAMP},
        "high": {"box": [[-1, -1, 13.5], [20, 20, 20]], "displacement": {"z": 0.1}},
    }
    case = case_of(None, grips)
    del case["load"]["a"]["measured"]
    case["material"]["bone"] |= {"E": MODULUS, "nu": 0}
    measures = voxfit.solve(case).data["loads"]["a"]
    assert measures["apparent_modulus"] == pytest.approx(MODULUS, rel=1e-4)


def test_values_that_their_fit_did_not_trust_are_warned_of(folder):
    stored = json.loads((folder / "truth.json").read_text()) | {"converged": False}
    stored["parameters"]["soft.E"]["identifiable"] = False
    (folder / "poor.json").write_text(json.dumps(stored))
    run(folder, "solve", "case.toml", "-o", "out", "--from", "poor.json")
    assert read_result(folder / "out")["warnings"] == [
        "poor.json is of a fit that did not converge",
        "poor.json: its fit did not fix soft.E, so 1500 is no measured value",
    ]


def test_so_are_those_of_a_fit_in_python(case):
    case["material"]["hard"]["E"]["max"] = 5000
    solved = quietly(voxfit.solve, case, values=quietly(voxfit.fit, case))
    assert "its fit did not fix hard.E" in solved.data["warnings"][0]
