"""Caps, cups and regions of interest, and what is reported of the tissue among them."""

import numpy as np
import pytest
import voxfit
from support import ORIGIN, SPACING, block

pytestmark = pytest.mark.filterwarnings("ignore::voxfit.ResultWarning")
HELD = {"x": 0, "y": 0, "z": 0}
BONE = {"label": 1, "E": 6000, "nu": 0}


def volume(labels, spacing=1):
    return voxfit.Volume(labels.astype(np.uint8), spacing, ORIGIN)


def case_of(image, materials, top=None, **keys):
    ends = {
        "bottom": {"face": "z-", "displacement": HELD},
        "top": {"face": "z+", **(top or {"displacement": {**HELD, "z": -0.01}})},
    }
    return {
        "image": {"file": image, **keys},
        "material": materials,
        "load": {"push": {"boundary": ends}},
        "solver": {"tolerance": 1e-8},
    }


def solve(case, **keys):
    return voxfit.solve(case, threads=1, **keys)


def columns():
    """Four loose columns of 2 x 2 x 12 mm, whose box is 6 x 6 mm, in air."""
    labels = np.zeros((14, 8, 8))
    labels[1:13, 1:7, 1:7] = 1
    labels[:, 3:5] = labels[:, :, 3:5] = 0
    return labels


def test_caps_join_columns_and_stay_out_of_the_bones_measures():
    cap = {"fixture": {"face": ["z-", "z+"], "thickness": 3}, "E": 100, "nu": 0.3}
    result = solve(case_of(volume(columns()), {"bone": BONE, "cap": cap}))
    model, load = result.data["model"], result.data["loads"]["push"]
    assert model["materials"]["cap"]["elements"] == 2 * 3 * 36
    assert (model["removed_voxels"], model["bone_volume_fraction"]) == (0, pytest.approx(16 / 36))
    # The soft caps make most of the travel, and are strained most.
    assert load["stiffness"] < 0.1 * 6000 * 16 / 12
    assert load["apparent_modulus"] == pytest.approx(6000 * 16 / 36, rel=1e-5)
    assert 0.5 < load["failure_load"] / (6000 * 16 * 0.007) <= 1


@pytest.mark.parametrize("law", [False, True])
def test_cement_in_a_cup_is_the_same_as_drawn_in_the_scan(law):
    labels = block()
    materials = {
        "hard": {"label": 1, "E": {"a": 9000} if law else 9000, "nu": 0.25},
        "soft": {"label": 2, "E": {"a": 750} if law else 1500, "nu": 0.35},
    }
    centre = np.add(ORIGIN, [2.21, 1.53, 0])
    shapes = {
        "resin": {"face": "z-", "thickness": 0.6, "embedding": 3, "outline": "round", "width": 7},
        "cup": {"face": "z-", "thickness": 1.8, "embedding": 1.2, "outline": "round", "width": 9},
        "lid": {"face": "z+", "thickness": 1.2, "width": 2},
    }
    moduli = {"resin": 3000, "cup": 70000, "lid": 20000}
    added = {
        name: {"fixture": {**shape, "centre": centre}, "E": moduli[name], "nu": 0.3}
        for name, shape in shapes.items()
    }

    drawn = np.pad(labels, 9)
    first = np.subtract(ORIGIN, np.multiply(9, SPACING))
    x, y, z = np.moveaxis(
        np.moveaxis(np.indices(drawn.shape)[::-1], 0, -1) * SPACING + first, -1, 0
    )
    x, y, z = x - centre[0], y - centre[1], z - ORIGIN[2] + 0.3
    drawn[(drawn == 0) & (np.hypot(x, y) < 3.5) & (z > -0.6) & (z < 3)] = 3
    drawn[(drawn == 0) & (np.hypot(x, y) < 4.5) & (z > -1.8) & (z < 1.2)] = 4
    drawn[(np.maximum(abs(x), abs(y)) < 1) & (z > 7.2) & (z < 8.4)] = 5
    scanned = {
        name: {"label": number, "E": modulus, "nu": 0.3, "tissue": False}
        for number, (name, modulus) in enumerate(moduli.items(), 3)
    }

    points = np.add(ORIGIN, [[0, 0, 6], [4, 2, 1], [-0.6, 1.5, 0], [2, 1.5, 7.5]])
    ours = solve(case_of(volume(labels, SPACING), materials | added), probe=points)
    theirs = solve(case_of(voxfit.Volume(drawn, SPACING, first), materials | scanned), probe=points)
    for key in ("stiffness", "apparent_modulus", "failure_load"):
        assert ours.data["loads"]["push"][key] == pytest.approx(theirs.data["loads"]["push"][key])
    for name, own in theirs.data["model"]["materials"].items():
        assert ours.data["model"]["materials"][name]["elements"] == own["elements"]
    assert ours.data["model"]["bone_volume_fraction"] == pytest.approx(np.mean(labels > 0))
    moved = theirs.tables["push.probe"]["uz"]
    assert ours.tables["push.probe"]["uz"] == pytest.approx(moved, rel=1e-5)
    assert ours.volume("material").origin == pytest.approx(theirs.volume("material").origin)


def test_a_speck_does_not_move_a_cap_and_a_tip_is_warned_of():
    labels = np.zeros((20, 14, 14))
    labels[:14, 1:13, 1:13] = labels[18, 0, 0] = 1

    def check(**shape):
        cap = {"fixture": {"face": "z+", "thickness": 1, **shape}, "E": 1, "nu": 0}
        return voxfit.check(case_of(volume(labels), {"bone": BONE, "cap": cap}))

    model = check().data["model"]
    assert (model["elements"], model["removed_voxels"]) == (15 * 144, 1)
    labels[14:16, 5, 5] = 1
    assert "larger 'embedding'" in check().warnings[0]
    assert not check(embedding=2).warnings


@pytest.mark.parametrize("how", ["key", "failure"])
def test_an_implant_is_no_bone(how):
    labels = np.ones((10, 4, 4))
    labels[:, 1:3, 1:3] = 2
    labels[:, 0, 1] = 0
    nail = {"label": 2, "E": 100000, "nu": 0}
    case = case_of(volume(labels), {"bone": BONE, "nail": nail})
    if how == "key":
        nail["tissue"] = False
    else:
        case["load"]["push"]["failure"] = {"materials": ["bone"]}
    data = solve(case).data
    assert data["model"]["bone_volume_fraction"] == pytest.approx(11 / 16)
    assert data["loads"]["push"]["apparent_modulus"] == pytest.approx(6000 * 11 / 16, rel=1e-5)
    assert data["loads"]["push"]["stiffness"] == pytest.approx((6000 * 11 + 4e5) / 10, rel=1e-5)


def test_stiffness_is_the_force_over_the_travel_along_it():
    bar = volume(np.ones((10, 4, 4)))
    force = np.array([3, 0, -4])
    result = solve(case_of(bar, {"bone": BONE}, {"force": force}))
    top = result.field("displacement")[-1]
    travel = (top[:-1, :-1] + top[1:, :-1] + top[:-1, 1:] + top[1:, 1:]).mean(axis=(0, 1)) / 4
    load = result.data["loads"]["push"]
    assert load["stiffness"] == pytest.approx(25 / (travel @ force), rel=1e-5)
    assert "apparent_modulus" not in load
    doubled = solve(case_of(bar, {"bone": BONE}, {"force": force * load["failure_load"] / 5}))
    strains = np.sqrt(2 * doubled.field("strain_energy_density") / 6000)
    assert np.sort(strains, axis=None)[-4] == pytest.approx(0.007, rel=1e-4)

    moved = {"x": 0.05, "y": 0, "z": -0.01}
    result = solve(case_of(bar, {"bone": BONE}, {"displacement": moved}))
    force = result.reactions["push"]["top"]
    expected = force @ force / (force @ list(moved.values()))
    assert result.data["loads"]["push"]["stiffness"] == pytest.approx(expected, rel=1e-5)


def test_the_side_force_of_a_guide_is_no_part_of_the_stiffness():
    z, _, x = np.indices((8, 2, 12))
    result = solve(case_of(volume((x - z >= 0) & (x - z < 4)), {"bone": BONE}))
    force = result.reactions["push"]["top"]
    assert abs(force[0]) > 0.3 * abs(force[2])
    assert result.data["loads"]["push"]["stiffness"] == pytest.approx(-force[2] / 0.01)


def disc(diameter, centre=(9.5, 9.5)):
    _, y, x = np.indices((8, 20, 20))
    return np.hypot(x - centre[0], y - centre[1]) <= diameter / 2


@pytest.mark.parametrize("how", ["region", "mask", "flipped"])
def test_a_region_is_the_reference_volume(how):
    inside = disc(13, (8, 10.2))
    labels = np.ones(inside.shape)
    labels[:, 9:11, 7:9] = 0
    image, mask = volume(labels), volume(inside)
    if how == "flipped":
        place = (1, np.add(ORIGIN, [19, 0, 0]), ((-1, 0, 0), (0, 1, 0), (0, 0, 1)))
        image, mask = (voxfit.Volume(own.array[..., ::-1], *place) for own in (image, mask))
    region = {"diameter": 13, "centre": np.add(ORIGIN, [8, 10.2, 0])}
    keys = {"region": region} if how == "region" else {"mask": mask}
    crop = {"start": [1, 2, 0], "size": [18, 18, 8]}
    result = solve(case_of(image, {"bone": BONE}, crop=crop, **keys))
    fraction = labels[inside].mean()
    assert result.data["model"]["elements"] == labels[inside].sum()
    assert result.data["model"]["bone_volume_fraction"] == pytest.approx(fraction)
    assert result.data["loads"]["push"]["apparent_modulus"] == pytest.approx(6000 * fraction)
    assert result.volume("material").origin == pytest.approx(np.add(ORIGIN, [2, 4, 0]))
    assert not result.warnings


def test_only_a_cut_that_is_not_held_is_warned_of():
    top = {"displacement": {"z": -0.01}, "reaction": {"z": -1, "sigma": 1}}

    def warns(labels, **keys):
        return voxfit.check(case_of(volume(labels), {"bone": BONE}, top, **keys)).has("crop-cut")

    in_a_tube = disc(12) | ~disc(18)
    assert not warns(in_a_tube, region={"diameter": 15})
    assert warns(in_a_tube, region={"diameter": 9})
    assert warns(in_a_tube, mask=disc(9))
    assert not warns(disc(12), mask=np.indices((8, 20, 20))[0] < 6)


def test_a_simulation_hides_a_cap_and_fits_with_it(tmp_path):
    cap = {"fixture": {"face": ["z-", "z+"], "thickness": 2}, "E": 3000, "nu": 0.3}
    other = {"label": 2, "E": 3000, "nu": 0}
    labels = np.kron(columns(), np.ones((2, 2, 2)))
    labels[14:] *= 2
    materials = {"a": BONE, "b": other, "cap": cap}
    case = case_of(volume(labels, 0.5), materials, {"force": [0, 0, -100]})
    laboratory = voxfit.Laboratory(voxel=0.5, offset=(0, 0, 0), point_noise=1e-4)
    voxfit.simulate(case, tmp_path, laboratory, fields=False, report=False, threads=1)
    ends = {f"load.push.boundary.{end}.depth": 0 for end in ("bottom", "top")}
    result = voxfit.fit(tmp_path / "case.toml", overrides=ends, threads=1)
    assert result.data["model"]["materials"]["cap"]["elements"] == 2 * 4 * 144
    fitted = {name: own.value for name, own in result.parameters.items()}
    assert fitted == pytest.approx({"a.E": 6000, "b.E": 3000}, rel=0.002)


CAP = {"face": "z+", "thickness": 1}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("material.cap.label", 3, "claims no voxels of the scan"),
        ("material.cap.E", {"a": 1}, "no greys for a density law"),
        ("material.cap.tissue", True, "is no tissue"),
        ("material.bone.tissue", False, "no material is tissue"),
        ("material.bone", {"fixture": CAP, "E": 1, "nu": 0}, "only fixtures"),
        ("material.cap.fixture.thickness", 0, "is empty"),
        ("material.cap.fixture.thickness", 1e9, "too far"),
        ("material.cap.fixture.width", 60000, "too many"),
        ("material.cap.fixture.width", 0.1, "narrower than a voxel"),
        ("material.cap.fixture.embedding", 9, "longer than the specimen's 8"),
        ("material.cap.fixture", {**CAP, "width": 2, "centre": [40, 0, 0]}, "does not touch"),
        ("image.region", {"diameter": 2, "centre": [99, 0, 0]}, "no solid voxel lies in"),
        ("image.mask", np.ones((3, 3, 3)), "it must be on the scan's grid"),
    ],
)
def test_bad_shapes_get_a_message(key, value, message):
    case = case_of(volume(disc(12)), {"bone": BONE, "cap": {"fixture": CAP, "E": 1, "nu": 0}})
    with pytest.raises(ValueError, match=message):
        voxfit.check(case, overrides={key: value})
