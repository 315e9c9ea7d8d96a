"""Orthotropic and transversely isotropic materials, against an assembled solve."""

import os
import tomllib
from pathlib import Path

import numpy as np
import pytest
import voxfit
from anisotropy import BONE, Assembly, isotropic, stiffness
from scipy.spatial.transform import Rotation
from support import ROOT, SPACING, block, read_result, run, write_case, write_mha

pytestmark = pytest.mark.filterwarnings("ignore::voxfit.ResultWarning")
AXES = Rotation.from_rotvec([0.4, -0.7, 0.5]).as_matrix()
CLAMPED = {"x": 0, "y": 0, "z": 0}
PUSH = {
    "bottom": {"face": "z-", "displacement": CLAMPED},
    "top": {"face": "z+", "displacement": {"x": 0.01, "z": -0.03}},
}
ORTHOTROPIC = {"symmetry": "orthotropic"}
WIDE = {
    key: {"min": 0, "max": 0.6} if key[0] == "n" else {"min": 1500, "max": 50000} for key in BONE
}


def case_of(fibres, labels=None, **more):
    labels = block() if labels is None else labels
    materials = {"fibres": {"label": 1} | fibres}
    if (labels == 2).any():
        materials["plain"] = {"label": 2, "E": 3000, "nu": 0.35}
    image = {"file": labels, "spacing": SPACING}
    return {"image": image, "material": materials, "load": {"push": {"boundary": PUSH}}} | more


def beside_plain(tensor_at):
    plain = stiffness(isotropic(3000, 0.35))
    return Assembly(block(), SPACING, lambda label, at: tensor_at(at) if label == 1 else plain)


def require_assembled(result, assembly, tolerance=1e-4):
    u, forces = assembly.solve_load(PUSH)
    found = result.field("displacement")[tuple(assembly.nodes.T[::-1])]
    assert np.linalg.norm(found - u) < tolerance * np.linalg.norm(u)
    force = forces[assembly.face("z+")].sum(0) * [1, 0, 1]
    assert np.linalg.norm(result.reactions["push"]["top"] - force) < tolerance * abs(force[2])


@pytest.mark.parametrize("method", ["multigrid", "direct", "substructure"])
def test_a_turned_block_beside_an_isotropic_one(method):
    result = voxfit.solve(case_of(ORTHOTROPIC | BONE | {"axes": AXES}, solver={"method": method}))
    tensor = stiffness(BONE, AXES)
    require_assembled(result, beside_plain(lambda _: tensor))
    order = [0, 1, 2, 4, 5, 3]
    strain, stress = (result.field(name)[block() == 1][:, order] for name in ("strain", "stress"))
    assert stress == pytest.approx(strain * [1, 1, 1, 2, 2, 2] @ tensor, abs=1e-5 * stress.max())


def test_a_transverse_material_with_angles():
    given = {key: BONE[key] for key in ("E1", "E3", "nu12", "nu13", "G13")}
    whole = given | {"E2": 12000, "nu23": 0.2, "G23": 5600, "G12": 12000 / (2 * 1.37)}
    turns = {"symmetry": "transverse", "axes": AXES, "angle1": 25, "angle2": -40}
    axes = Rotation.from_euler("XY", [25, -40], degrees=True).as_matrix().T @ AXES
    tensor = stiffness(whole, axes)
    require_assembled(voxfit.solve(case_of(given | turns)), beside_plain(lambda _: tensor))


def test_cylindrical_axes():
    point, along = np.array([2.1, 1.3, 0]), np.array([0.2, 0.1, 1]) / np.sqrt(1.05)

    def tensor_at(centre):
        around = np.cross(along, centre - point)
        around /= np.linalg.norm(around)
        return stiffness(BONE, [np.cross(around, along), around, along])

    axes = {"point": point, "direction": 3 * along}
    result = voxfit.solve(case_of(ORTHOTROPIC | BONE | {"axes": axes}))
    require_assembled(result, beside_plain(tensor_at), 3e-4)


def test_isotropic_constants_give_the_isotropic_answer():
    plain = voxfit.solve(case_of({"E": 9000, "nu": 0.25}))
    given = voxfit.solve(case_of(ORTHOTROPIC | isotropic(9000, 0.25) | {"axes": AXES}))
    for name in "displacement", "stress", "von_mises", "modulus":
        field = plain.field(name)
        assert given.field(name) == pytest.approx(field, abs=2e-5 * np.nanmax(field), nan_ok=True)
    for key in "stiffness", "failure_load":
        assert given.data["loads"]["push"][key] == pytest.approx(plain.data["loads"]["push"][key])


@pytest.mark.parametrize("cylindrical", [False, True])
def test_turning_the_specimen_with_its_axes_changes_nothing(cylindrical):
    def force(turn):
        line = {"point": turn @ [2.1, 1.3, 0], "direction": turn @ [0.2, 0.1, 1]}
        case = case_of(ORTHOTROPIC | BONE | {"axes": line if cylindrical else AXES @ turn.T})
        case["image"] = {"file": voxfit.Volume(block(), SPACING, (0, 0, 0), turn.T)}
        return voxfit.solve(case).reactions["push"]["top"]

    oblique = Rotation.from_rotvec([0.2, 0.3, -0.25]).as_matrix()
    assert force(oblique) == pytest.approx(force(np.eye(3)), rel=1e-5)


def test_a_damped_history_comes_to_rest_at_the_static_answer():
    case = case_of(ORTHOTROPIC | BONE | {"axes": AXES})
    for material in case["material"].values():
        material["mass_density"] = 2e-9
    time = {"step": 1e-6, "steps": 150, "damping": {"mass": 3e5, "stiffness": 1e-6}}
    case["load"] = {"push": {"boundary": PUSH, "time": time}}
    tensor = stiffness(BONE, AXES)
    require_assembled(voxfit.solve(case), beside_plain(lambda _: tensor), 1e-3)


def test_ranks_give_the_same_answer(tmp_path):
    axes = {"point": [2.1, 1.3, 0], "direction": [0, 0, 1]}
    case = case_of(ORTHOTROPIC | BONE | {"axes": axes})
    alone = voxfit.solve(case).reactions["push"]["top"]
    write_mha(tmp_path / "scan.mha", block(), origin=(0, 0, 0))
    write_case(tmp_path / "case.toml", case | {"image": {"file": "scan.mha"}})
    run(tmp_path, "solve", "case.toml", "-o", "out", ranks=3)
    shared = read_result(tmp_path / "out")["loads"]["push"]["reactions"]["top"]
    assert shared == pytest.approx(alone, rel=1e-4)


def measured_loads(names, tensor, noise=2e-5):
    """Each pushes and shears a cube between clamped faces."""
    assembly = Assembly(np.ones((10, 10, 10), np.uint8), SPACING, lambda *_: tensor)
    random = np.random.default_rng(len(names))
    loads = {}
    for axis in names:
        sideways = "yzx"["xyz".index(axis)]
        moved = CLAMPED | {axis: -0.02} | ({sideways: 0.02} if len(names) > 1 else {})
        boundaries = {
            "held": {"face": f"{axis}-", "displacement": CLAMPED},
            "moved": {"face": f"{axis}+", "displacement": moved},
        }
        if len(names) == 1:
            boundaries["held"]["displacement"] = {axis: 0}
            boundaries["moved"]["displacement"] = {axis: -0.02}
            strain = np.linalg.inv(tensor)[:, "xyz".index(axis)]
            strain *= -0.02 / np.ptp(assembly.positions[:, 2]) / strain["xyz".index(axis)]
            u = sum(strain[j] * assembly.uniform(j) for j in range(6))
            forces = (assembly.matrix @ u.ravel()).reshape(-1, 3)
        else:
            u, forces = assembly.solve_load(boundaries)
        force = forces[assembly.face(f"{axis}+")].sum(0)["xyz".index(axis)]
        sigma = abs(force) / 300
        boundaries["moved"]["reaction"] = {axis: random.normal(force, sigma), "sigma": sigma}
        table = np.hstack([assembly.positions, random.normal(u, noise)])
        loads[axis] = {"boundary": boundaries, "measured": {"file": table, "sigma": noise}}
    return loads


def cube_case(fibres, loads):
    return case_of(ORTHOTROPIC | fibres, np.ones((10, 10, 10), np.uint8), load=loads)


@pytest.fixture(scope="module")
def three_loads():
    return measured_loads("xyz", stiffness(BONE))


def require_truth(result, truth):
    assert result.converged
    for name, estimate in result.parameters.items():
        assert estimate.identifiable
        assert abs(estimate.value - truth[name.removeprefix("fibres.")]) < 3 * estimate.std, name


def test_nine_constants_from_three_loads(three_loads):
    result = voxfit.fit(cube_case(WIDE, three_loads))
    assert len(result.parameters) == 9
    require_truth(result, BONE)
    assert result.data["work"]["full_solves"] <= 150
    assert all(own.std <= own.total_std < 0.1 * own.value for own in result.parameters.values())
    assert not result.has("further-load")


def test_one_load_names_the_open_constants_and_a_further_load():
    result = voxfit.fit(cube_case(WIDE, measured_loads("z", stiffness(BONE))))
    fixed = {name for name, own in result.parameters.items() if own.identifiable}
    assert fixed == {"fibres.E3"}
    assert result.parameters["fibres.E3"].value == pytest.approx(BONE["E3"], rel=0.01)
    advice = result.data["further_loads"]["fibres"]
    assert "tension or compression" in advice["load"]
    assert {"fibres.E1", "fibres.nu12", "fibres.nu13"} <= set(advice["fixes"]) or {
        "fibres.E2",
        "fibres.nu23",
    } <= set(advice["fixes"])
    (text,) = (own.text for own in result.diagnostics if own.code == "further-load")
    assert "fix E3, and leave E1, E2, nu12, nu13, nu23, G12, G13, G23 open" in text


def test_angles_are_fitted():
    axes = Rotation.from_euler("XYZ", [12, -20, 8], degrees=True).as_matrix().T
    angles = {f"angle{k}": {"min": -40, "max": 40} for k in (1, 2, 3)}
    case = cube_case(
        BONE | angles | {"E3": WIDE["E3"]}, measured_loads("xz", stiffness(BONE, axes))
    )
    require_truth(voxfit.fit(case), BONE | {"angle1": 12, "angle2": -20, "angle3": 8})


def test_a_tied_constant_follows_its_leader(three_loads):
    ties = {key: {"of": "E3", "ratio": BONE[key] / BONE["E3"]} for key in ("E1", "G13")}
    result = voxfit.fit(cube_case(BONE | ties | {"E3": WIDE["E3"]}, three_loads))
    assert list(result.parameters) == ["fibres.E3"]
    require_truth(result, BONE)
    found = result.data["model"]["materials"]["fibres"]
    assert found["E1"] / found["E3"] == pytest.approx(BONE["E1"] / BONE["E3"])


def test_a_tie_to_another_material():
    case = case_of({"E": {"min": 1000, "max": 20000}, "nu": 0.25})
    case["material"]["plain"]["E"] = {"of": "fibres.E", "ratio": 1 / 3}
    tied = voxfit.solve(case, values={"fibres.E": 9000}).reactions["push"]["top"]
    assert tied == pytest.approx(
        voxfit.solve(case_of({"E": 9000, "nu": 0.25})).reactions["push"]["top"]
    )


# The middle of these ranges, and most of them, are not positive definite.
MOSTLY_INDEFINITE = BONE | {key: {"min": 0.1, "max": 1.5} for key in ("nu12", "nu13", "nu23")}


def is_definite(constants):
    return np.linalg.eigvalsh(stiffness(BONE | constants))[0] > 0


def test_the_search_and_the_posterior_keep_to_definite_sets(three_loads):
    assert not is_definite(dict.fromkeys(("nu12", "nu13", "nu23"), 0.8))
    case = cube_case(MOSTLY_INDEFINITE, three_loads) | {"search": {"samples": 500}}
    result = voxfit.fit(case)
    require_truth(result, BONE)
    for name, estimate in result.parameters.items():
        assert np.std(result.tables["posterior"][name]) == pytest.approx(estimate.std, rel=0.25)


def test_a_sweep_gives_nan_for_just_the_indefinite_rows():
    case = case_of(ORTHOTROPIC | BONE | {"axes": AXES, "nu12": {"min": 0, "max": 1.4}})
    result = voxfit.sweep(case, grid=8)
    rows = result.tables["sweep"]
    assert result.converged
    assert result.has("not-positive-definite")
    for poisson, force in zip(rows["fibres.nu12"], rows["push.top.fz"], strict=True):
        assert np.isnan(force) != is_definite({"nu12": poisson})
        if not np.isnan(force):
            alone = voxfit.solve(case, values={"fibres.nu12": poisson})
            assert force == pytest.approx(alone.reactions["push"]["top"][2], rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "more", "cause"),
    [
        ({"nu12": 0.95}, {}, r"\|nu12\| must be below sqrt\(E1 / E2\) = 0.9097"),
        ({"nu12": 0.6, "nu13": 0.5, "nu23": 0.5}, {}, "1 - nu12 nu21 - nu13 nu31"),
        ({"nu12": {"min": 1, "max": 2}}, {}, "even at the best of its ranges"),
        ({"G12": 0}, {}, "a modulus must be positive"),
        ({"E": 1000}, {}, "does not go with symmetry"),
        ({"symmetry": "transverse"}, {}, "whose constants are E1, E3, nu12, nu13, G13"),
        ({"axes": [[1, 0, 0], [1, 1, 0], [0, 0, 1]]}, {}, "1 and 2 meet at 45 degrees"),
        ({"E1": {"of": "E4"}}, {}, "there is no constant 'E4'"),
        ({"E1": {"of": "nu12"}}, {}, "another kind of constant"),
        ({"E1": {"of": "E2"}, "E2": {"of": "E1"}}, {}, "tied itself"),
        ({}, {"solver": {"method": "relaxation"}}, "relaxation solves no anisotropic"),
        ({}, {"search": {"evaluation": "full"}}, "only the reduced model takes"),
    ],
)
def test_refusals(changes, more, cause):
    with pytest.raises(ValueError, match=cause):
        voxfit.check(case_of(ORTHOTROPIC | BONE | changes, **more))


def test_the_real_laminate():
    file = Path(os.environ.get("VOXFIT_CASES", "absent")) / "laminate/case.toml"
    if not file.exists():
        pytest.skip("VOXFIT_CASES has no laminate")
    material = tomllib.loads((ROOT / "experiments/laminate.toml").read_text())
    result = voxfit.fit(file, overrides={"material.laminate": material})
    found = result.data["model"]["materials"]["laminate"]
    assert found["E1"] / found["E2"] == pytest.approx(0.84, rel=0.15)
    assert found["G12"] / found["E2"] == pytest.approx(0.10, rel=0.15)
    assert result.data["misfit"]["rms"] < 4.2e-3
