"""Bounds on the full solves and iterations of whole commands.

A search that wastes solves, or a solve that ignores its first guess, still gives the right answer.
Only a count shows it. Each bound is about a tenth above what the command takes, which leaves room
for the rounding of other instruction sets.
"""

import pytest
from support import read_result, run

QUICK = ["-o", "out", "--no-fields", "--no-report", "--device", "cpu", "--threads", 1]
MEASURED_ENDS = [
    "image.crop={start=[0,0,2],size=[10,8,8]}",
    "load.push.boundary.bottom.displacement=measured",
    "load.push.boundary.top.displacement=measured",
]
IN_FULL = "search={evaluation='full',population=16,generations=5}"
WITH_BUDGET = "search.budget=true"
PLATENS = [f"load.push.boundary.{end}.displacement=platen" for end in ("bottom", "top")]

# The command, its overrides of the block's case, and the most solves and iterations.
ON_THE_BLOCK = {
    "fit": ("fit", [], 13, 30),
    "fit with its budget": ("fit", [WITH_BUDGET], 15, 35),
    "fit between platens": ("fit", PLATENS, 24, 95),
    "fit over six decades": ("fit", ["material.soft.E={min=1,max=1e6}"], 11, 29),
    "fit with a robust loss": ("fit", ["load.push.measured.loss=cauchy"], 12, 31),
    "fit with measured ends": ("fit", MEASURED_ENDS, 51, 205),
    "fit with a posterior": ("fit", ["search.samples=200"], 23, 73),
    "fit on full solves": ("fit", [IN_FULL], 118, 1320),
    "fit by the direct method": ("fit", ["solver.method=direct"], 10, 8),
    "sweep": ("sweep --sobol 1000", [], 39, 195),
    "sweep on full solves": ("sweep --grid 3", ["search.evaluation=full"], 70, 640),
}


def assert_work(folder, command, overrides, solves, iterations):
    if command == "fit" and WITH_BUDGET not in overrides:
        overrides = [*overrides, "search.budget=false"]
    run(folder, *command.split(), "case.toml", *QUICK, *(f"--set={own}" for own in overrides))
    work = read_result(folder / "out")["work"]
    assert 0 < work["full_solves"] <= solves
    assert 0 < work["iterations"] <= iterations


@pytest.mark.parametrize("name", ON_THE_BLOCK)
def test_the_block_takes_few_solves_and_iterations(folder, name):
    assert_work(folder, *ON_THE_BLOCK[name])


@pytest.mark.parametrize(
    ("name", "solves", "iterations"),
    [("nailed-fracture", 30, 94), ("trabecular", 9, 23), ("slices", 4, 12)],
)
def test_an_example_takes_few_solves_and_iterations(tmp_path, name, solves, iterations):
    run(tmp_path, "example", name, ".", "--device", "cpu", "--threads", 1)
    assert_work(tmp_path, "fit", [], solves, iterations)
