"""Each gives the right answer, or says that it has none."""

import numpy as np
import pytest
import voxfit
from reference import Specimen
from support import read_result, run, write_case
from trials import CLAMP, judge_solve, quietly, random_model

METHODS = ["multigrid", "direct", "substructure", "relaxation"]
PUSH = {"displacement": {"x": 0.01, "z": -0.02}}
BEND = {"force": [1e-6, 0, 0]}
STEEL = (200000, 0.3)
CHECKS = 1 + np.indices((6, 5, 4)).sum(0) % 2
GRAIN = 1 + np.pad(np.ones((3, 3, 3), int), 2)

# The labels, the voxel, the upper end, the materials, and the methods that must find the answer.
MODELS = {
    "one voxel": (np.ones((1, 1, 1), int), (1, 2, 3), PUSH, [STEEL], 4),
    "thin plate": (np.ones((30, 20, 1), int), (1, 1, 1), BEND, [STEEL], 3),
    "checkerboard": (CHECKS, (1, 1, 1), PUSH, [STEEL, (20, 0.4)], 3),
    "beam of 1000 to 1": (np.ones((1000, 1, 1), int), (1, 1, 1), BEND, [STEEL], 3),
    "long voxels": (np.ones((8, 4, 4), int), (1, 1, 10), BEND, [STEEL], 3),
    "flat voxels": (np.ones((8, 4, 4), int), (10, 10, 1), PUSH, [STEEL], 3),
    "grain of 1e9": (GRAIN, (1, 1, 1), PUSH, [(1e-4, 0.3), (1e5, 0.3)], 0),
    "hole of 1e9": (GRAIN, (1, 1, 1), PUSH, [(1e5, 0.3), (1e-4, 0.3)], 3),
    "nu of 0.499": (np.ones((7, 6, 5), int), (1, 1, 1), PUSH, [(1, 0.499)], 3),
    "nu of -0.5": (np.ones((7, 6, 5), int), (1, 1, 1), PUSH, [(1, -0.5)], 4),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", MODELS)
def test_a_hard_model_is_right_or_declined(name, method):
    labels, spacing, end, constants, solvers = MODELS[name]
    ends = {"low": {"face": "z-", "displacement": CLAMP}, "high": {"face": "z+", **end}}
    solver = {
        "method": method,
        "subdomains": 4,
        "max_iterations": 100 if method == "relaxation" else 1000,
    }
    verdict = judge_solve(Specimen(labels, spacing, ends), constants, solver)
    assert verdict.kind == "right" or (
        verdict.kind == "not converged" and method not in METHODS[:solvers]
    )


# Each of the later ones once had a wrong field or wrong forces, and no warning.
@pytest.mark.parametrize(
    "seed",
    [*range(20), 148, 183, 702, 1024, 1182, 1293, 1427, 1890, 2136, 2488, 2606, 2623, 3070, 3927],
)
def test_a_random_model_is_right_or_declined(seed):
    assert random_model(seed).kind in ("right", "not converged")


def test_a_checkerboard_of_voids_is_one_voxel_with_a_warning():
    ends = {
        side: {"face": side, "displacement": {"z": i / 100}} for i, side in enumerate(("z-", "z+"))
    }
    case = Specimen(np.ones((1, 1, 1), int), (1, 1, 1), ends).case([STEEL])
    case["image"]["file"] = CHECKS - 1
    with pytest.warns(
        voxfit.ResultWarning, match="59 of 60 solid voxels lie in parts that were removed"
    ):
        voxfit.solve(case)
    with pytest.raises(ValueError, match="no connected part reaches"):
        voxfit.solve(case, overrides={"image.parts": "spanning"})


def test_a_box_of_more_than_2_to_the_31_voxels(tmp_path):
    side = 1292
    with (tmp_path / "scan.raw").open("wb") as file:
        # A column in the far corner, past every 32-bit index, of a file that is nearly all hole.
        file.truncate(side**3)
        for z in range(side - 4, side):
            for y in (side - 2, side - 1):
                file.seek((z * side + y) * side + side - 3)
                file.write(bytes([1, 1, 1]))
    ends = {
        side: {"face": side, "displacement": {"z": -i / 100}} for i, side in enumerate(("z-", "z+"))
    }
    write_case(
        tmp_path / "case.toml",
        {
            "image": {"file": "scan.raw", "shape": [side] * 3, "type": "uint8", "spacing": 1},
            "material": {"m": {"label": 1, "E": 1000, "nu": 0.3}},
            "load": {"a": {"boundary": ends}},
        },
    )
    run(tmp_path, "solve", "case.toml", "-o", "out")
    assert read_result(tmp_path / "out")["loads"]["a"]["reactions"]["z+"][2] == pytest.approx(
        -1000 * 6 * 0.01 / 4
    )
    assert b'Origin="1288.5 1289.5 1287.5"' in (tmp_path / "out/a.vti").read_bytes()


@pytest.mark.parametrize("evaluation", ["reduced", "full"])
def test_a_sweep_over_a_contrast_of_1e9_is_right_or_declined(evaluation):
    ends = {"low": {"face": "z-", "displacement": CLAMP}, "high": {"face": "z+", **PUSH}}
    specimen = Specimen(1 + np.indices((9, 2, 3))[0] // 3 % 2, (1, 1, 1), ends)
    case = specimen.case([({"min": 1, "max": 1e9}, 0.3), (1, 0.3)])
    result = quietly(voxfit.sweep, case, grid=10, overrides={"search.evaluation": evaluation})
    rows = result.tables["sweep"]
    expected = [specimen.solve([(own, 0.3), (1, 0.3)])[1]["high"][2] for own in rows["m00.E"]]
    assert not result.converged or rows["a.high.fz"] == pytest.approx(expected, rel=2e-3)
