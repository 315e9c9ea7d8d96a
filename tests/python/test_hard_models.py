"""Which hard models each method must solve. On the rest it must be right, or say that it is not."""

import numpy as np
import pytest
import voxfit
from reference import Specimen
from support import read_result, run, write_case
from trials import CLAMP, judge_solve, quietly, random_model

METHODS = ["multigrid", "direct", "substructure", "relaxation"]
# Relaxation gets 100 iterations, which are far too few where a model bends or is nearly singular.
ALL_BUT_RELAXATION = METHODS[:3]
PUSH = {"displacement": {"x": 0.01, "z": -0.02}}
BEND = {"force": [1e-6, 0, 0]}
STEEL = (200000, 0.3)
CHECKS = 1 + np.indices((6, 5, 4)).sum(0) % 2
GRAIN = 1 + np.pad(np.ones((3, 3, 3), int), 2)

# The labels, the voxel, the upper end, the materials, and the methods that must find the answer.
MODELS = {
    "one voxel": (np.ones((1, 1, 1), int), (1, 2, 3), PUSH, [STEEL], METHODS),
    "thin plate": (np.ones((30, 20, 1), int), (1, 1, 1), BEND, [STEEL], ALL_BUT_RELAXATION),
    "checkerboard": (CHECKS, (1, 1, 1), PUSH, [STEEL, (20, 0.4)], METHODS),
    "beam of 1000 to 1": (np.ones((1000, 1, 1), int), (1, 1, 1), BEND, [STEEL], ALL_BUT_RELAXATION),
    "long voxels": (np.ones((8, 4, 4), int), (1, 1, 10), BEND, [STEEL], ALL_BUT_RELAXATION),
    "flat voxels": (np.ones((8, 4, 4), int), (10, 10, 1), PUSH, [STEEL], METHODS),
    "grain of 1e9": (GRAIN, (1, 1, 1), PUSH, [(1e-4, 0.3), (1e5, 0.3)], ALL_BUT_RELAXATION),
    "hole of 1e9": (GRAIN, (1, 1, 1), PUSH, [(1e5, 0.3), (1e-4, 0.3)], METHODS),
    "nu of 0.499": (np.ones((7, 6, 5), int), (1, 1, 1), PUSH, [(1, 0.499)], ALL_BUT_RELAXATION),
    "nu of -0.5": (np.ones((7, 6, 5), int), (1, 1, 1), PUSH, [(1, -0.5)], METHODS),
}


def allowed_verdicts(must_solve):
    return ["right"] if must_solve else ["right", "not converged"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", MODELS)
def test_a_hard_model_is_solved_by_the_methods_that_suit_it(name, method):
    labels, spacing, end, constants, must_solve = MODELS[name]
    ends = {"low": {"face": "z-", "displacement": CLAMP}, "high": {"face": "z+", **end}}
    solver = {
        "method": method,
        "subdomains": 4,
        "max_iterations": 100 if method == "relaxation" else 1000,
    }
    verdict = judge_solve(Specimen(labels, spacing, ends), constants, solver)
    assert verdict.kind in allowed_verdicts(method in must_solve), verdict.remark


# Each of the later ones once had a wrong field or wrong forces, and no warning.
SEEDS = [
    *range(20),
    148,
    183,
    702,
    1024,
    1182,
    1293,
    1427,
    1890,
    2136,
    2488,
    2606,
    2623,
    3070,
    3927,
]
# These draw multigrid at a contrast of 1e6 or 1e9, and it needs more than its 1,000 iterations.
BEYOND_MULTIGRID = [5, 148, 702, 2606]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_model_is_solved_by_the_method_that_it_draws(seed):
    verdict = random_model(seed)
    assert verdict.kind in allowed_verdicts(seed not in BEYOND_MULTIGRID), verdict.remark


@pytest.mark.parametrize("method", ["direct", "substructure"])
@pytest.mark.parametrize("seed", BEYOND_MULTIGRID)
def test_elimination_solves_what_multigrid_cannot(seed, method):
    verdict = random_model(seed, method)
    assert verdict.kind == "right", verdict.remark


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


@pytest.mark.parametrize(
    ("evaluation", "contrast", "shape"),
    [
        ("reduced", 1e9, (9, 2, 3)),
        ("full", 1e4, (9, 2, 3)),
        ("full", 1e7, (9, 2, 3)),
        ("full", 1e9, (9, 2, 3)),
        ("full", 1e6, (30, 2, 2)),
    ],
)
def test_a_sweep_over_a_high_contrast(evaluation, contrast, shape):
    ends = {"low": {"face": "z-", "displacement": CLAMP}, "high": {"face": "z+", **PUSH}}
    specimen = Specimen(1 + np.indices(shape)[0] // 3 % 2, (1, 1, 1), ends)
    case = specimen.case([({"min": 1, "max": contrast}, 0.3), (1, 0.3)])
    result = quietly(voxfit.sweep, case, grid=10, overrides={"search.evaluation": evaluation})
    rows = result.tables["sweep"]
    expected = [specimen.solve([(own, 0.3), (1, 0.3)])[1]["high"][2] for own in rows["m00.E"]]
    assert result.converged, result.warnings
    # A batch is held to the same 0.05% as a single solve. That is the error of the forces' sum, and
    # either end may be off by a little more.
    assert rows["a.high.fz"] == pytest.approx(expected, rel=7e-4)
    assert -rows["a.low.fz"] == pytest.approx(expected, rel=7e-4)
