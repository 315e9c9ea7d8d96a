"""The apparent stiffness, against closed forms, an assembled solve and another program."""

import os
import tomllib
from pathlib import Path

import numpy as np
import pytest
import voxfit
from anisotropy import BONE, Assembly, isotropic, stiffness
from scipy.spatial.transform import Rotation
from support import SPACING, block, read_result, run

pytestmark = pytest.mark.filterwarnings("ignore::voxfit.ResultWarning")
CONDITIONS = ["kinematic", "mixed", "periodic"]
CONSTANTS = {1: (9000, 0.25), 2: (700, 0.4)}
TENSORS = {label: stiffness(isotropic(*own)) for label, own in CONSTANTS.items()}
AXES = Rotation.from_rotvec([0.2, -0.35, 0.3]).as_matrix()


def case_of(labels, **more):
    materials = {
        f"m{label}": {"label": label, "E": modulus, "nu": poisson}
        for label, (modulus, poisson) in CONSTANTS.items()
        if (labels == label).any()
    }
    return {"image": {"file": labels, "spacing": SPACING}, "material": materials} | more


def apparent(labels, conditions, **more):
    result = voxfit.homogenise(case_of(labels, **more), conditions=conditions)
    assert result.converged
    return result.homogenised["stiffness"]


def require_near(found, expected, tolerance=1e-4):
    """Each entry, against the geometric mean of its two diagonal ones."""
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert np.abs((found - expected) / scale).max() < tolerance


def gyroid(side, shift=0):
    z, y, x = (np.indices((side,) * 3) + 0.5 + shift) * 2 * np.pi / side
    level = np.sin(x) * np.cos(y) + np.sin(y) * np.cos(z) + np.sin(z) * np.cos(x)
    return (level > 0.55).astype(np.uint8)


def test_layers_have_backus_stiffness():
    layers = np.array([1] * 5 + [2] * 3 + [1] * 2 + [2] * 7, np.uint8)
    labels = np.broadcast_to(layers[:, None, None], (len(layers), 5, 6)).copy()
    mu = np.array([TENSORS[label][3, 3] for label in layers])
    lame = np.array([TENSORS[label][0, 1] for label in layers])
    along = lame + 2 * mu
    c33 = 1 / np.mean(1 / along)
    c13 = c33 * np.mean(lame / along)
    c11 = np.mean(4 * mu * (lame + mu) / along) + c13**2 / c33
    c44, c66 = 1 / np.mean(1 / mu), mu.mean()
    expected = np.diag([c11, c11, c33, c44, c44, c66])
    expected[0, 1] = expected[1, 0] = c11 - 2 * c66
    expected[2, :2] = expected[:2, 2] = c13
    result = voxfit.homogenise(case_of(labels), conditions="periodic")
    require_near(result.homogenised["stiffness"], expected)
    assert not result.diagnostics
    tensors = [TENSORS[label] for label in layers]
    require_near(result.homogenised["voigt"], np.mean(tensors, 0), 1e-12)
    reuss = np.linalg.inv(np.linalg.inv(tensors).mean(0))
    require_near(result.homogenised["reuss"], reuss, 1e-12)


@pytest.mark.parametrize("method", ["multigrid", "direct"])
@pytest.mark.parametrize("conditions", ["kinematic", "periodic"])
def test_a_block_matches_an_assembled_solve(conditions, method):
    assembly = Assembly(block(), SPACING, lambda label, _: TENSORS[label])
    found = apparent(block(), conditions, solver={"method": method})
    require_near(found, getattr(assembly, conditions)())


def test_a_porous_cell_is_the_same_wherever_it_is_cut():
    expected = Assembly(gyroid(14), SPACING, lambda *_: TENSORS[1]).periodic()
    for shift in 0, 3, 6:
        result = voxfit.homogenise(case_of(gyroid(14, shift)), conditions="periodic")
        require_near(result.homogenised["stiffness"], expected)


def test_mixed_conditions_are_periodic_for_a_mirrored_cell():
    labels = block()[2:9, :6, :7]
    for axis in range(3):
        labels = np.concatenate([labels, np.flip(labels, axis)], axis)
    mixed = apparent(labels, "mixed")
    require_near(mixed, apparent(labels, "periodic"))
    assert np.linalg.eigvalsh(apparent(labels, "kinematic") - mixed)[0] > 0


@pytest.mark.parametrize("conditions", ["kinematic", "periodic"])
def test_a_uniform_solid_gives_its_own_constants_and_axes(conditions):
    material = {"label": 1, "symmetry": "orthotropic", "axes": AXES} | BONE
    case = case_of(np.ones((4, 5, 6), np.uint8), material={"bone": material})
    found = voxfit.homogenise(case, conditions=conditions).homogenised
    require_near(found["stiffness"], stiffness(BONE, AXES), 1e-8)
    assert found["deviation"] < 1e-5
    assert found["material"]["axes"] == pytest.approx(AXES, abs=1e-5)
    assert {key: found["material"][key] for key in BONE} == pytest.approx(BONE, rel=1e-5)
    compliance = np.linalg.inv(stiffness(BONE, AXES))
    assert found["constants"]["E2"] == pytest.approx(1 / compliance[1, 1])
    assert found["constants"]["nu13"] == pytest.approx(-compliance[0, 2] / compliance[0, 0])
    assert found["constants"]["G13"] == pytest.approx(1 / compliance[4, 4])


def test_an_oblique_image_has_its_stiffness_in_physical_space():
    material = {"label": 1, "symmetry": "orthotropic"} | BONE
    image = {"file": voxfit.Volume(np.ones((4, 5, 6), np.uint8), SPACING, (0, 0, 0), AXES)}
    found = voxfit.homogenise({"image": image, "material": {"a": material}}, conditions="kinematic")
    require_near(found.homogenised["stiffness"], stiffness(BONE), 1e-8)


def test_a_fitted_tissue_goes_in_and_a_material_comes_out(folder):
    arguments = ["case.toml", "--from", "truth.json", "--conditions", "Kinematic"]
    printed = run(folder, "homogenize", *arguments, "-o", "out").stdout
    found = read_result(folder / "out")["homogenised"]
    lines = (folder / "out/material.toml").read_text()
    assert lines in printed
    tensors = {1: stiffness(isotropic(9000, 0.25)), 2: stiffness(isotropic(1500, 0.35))}
    expected = Assembly(block(), SPACING, lambda label, _: tensors[label]).kinematic()
    require_near(np.array(found["stiffness"]), expected)
    pasted = {"a": tomllib.loads(f"label = 1\n{lines}")}
    again = apparent(np.ones((2, 2, 2), np.uint8), "kinematic", material=pasted)
    mandel = np.sqrt(np.outer([1, 1, 1, 2, 2, 2], [1, 1, 1, 2, 2, 2]))
    apart = np.linalg.norm(mandel * (again - expected)) / np.linalg.norm(mandel * expected)
    assert apart == pytest.approx(found["deviation"], abs=1e-4)
    assert "is a range" in run(folder, "homogenise", "case.toml", "-o", "no", status=2).stderr


def test_faces_that_differ_are_warned_of():
    def warns(labels, conditions):
        return voxfit.homogenise(case_of(labels), conditions=conditions).has("faces-differ")

    assert not warns(gyroid(24), "periodic")
    assert warns(gyroid(24)[:17, :19], "periodic")
    assert warns(block(), "periodic")
    assert not warns(block(), "mixed")


@pytest.mark.parametrize("conditions", CONDITIONS)
def test_air_around_the_solid(conditions):
    rod = np.pad(np.ones((8, 3, 3), np.uint8), [(0, 0), (2, 2), (2, 2)])
    result = voxfit.homogenise(case_of(rod), conditions=conditions)
    assert result.has("open-face")
    if conditions != "kinematic":
        assert result.homogenised["stiffness"][2, 2] == pytest.approx(9000 * 9 / 49, rel=1e-4)
    assert not result.homogenised["reuss"].any()
    with pytest.raises(ValueError, match="reaches no two opposite faces"):
        apparent(np.pad(rod, 1), conditions)


def test_refusals():
    with pytest.raises(ValueError, match="must be kinematic, mixed or periodic"):
        apparent(block(), "static")
    with pytest.raises(ValueError, match="only `voxfit homogenise` takes it"):
        voxfit.solve(case_of(block()))
    assert not voxfit.homogenise(case_of(gyroid(24)), time_limit=0).converged


def test_mixed_conditions_give_the_constants_of_faim():
    file = Path(os.environ.get("VOXFIT_CASES", "absent")) / "faim-cube/case.toml"
    if not file.exists():
        pytest.skip("VOXFIT_CASES has no faim-cube")
    found = voxfit.homogenise(file, conditions="mixed").homogenised["stiffness"]
    assert found[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]] == pytest.approx(
        [1571.65, 2029.06, 1803.99, 540.02, 513.79, 470.09], rel=1e-3
    )
