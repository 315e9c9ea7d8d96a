"""Time and memory of a fit at ten times the voxels, points, parameters and loads, on one thread.

usage: PYTHONPATH=build/python python3 experiments/growth.py
"""

import multiprocessing
import warnings
from typing import Any

import numpy as np
import voxfit

USUAL = {"voxels": 30_000, "points": 3_000, "parameters": 2, "loads": 1}


def make_case(voxels: int, points: int, parameters: int, loads: int) -> dict[str, Any]:
    """A cube in layers, each with a modulus of its own. The measurements are synthetic."""
    rng = np.random.default_rng(0)
    side = round(voxels ** (1 / 3))
    layers = np.broadcast_to(1 + np.arange(side) * parameters // side, (side,) * 3).T
    case: dict[str, Any] = {
        "image": {"file": layers.astype(np.uint8), "spacing": 10 / side, "origin": [5 / side] * 3},
        "material": {
            f"m{m}": {"label": m, "E": {"min": 500, "max": 20000}, "nu": 0.3}
            for m in range(1, parameters + 1)
        },
        "load": {
            f"load{number}": {
                "boundary": {
                    "low": {"face": "z-", "displacement": {"x": 0, "y": 0, "z": 0}},
                    "high": {"face": "z+", "force": [*rng.normal(0, 100, 2), -1000]},
                }
            }
            for number in range(loads)
        },
    }
    truth = {f"{name}.E": rng.uniform(2000, 8000) for name in case["material"]}
    solved = voxfit.solve(case, values=truth, probe=rng.uniform(0, 10, (points, 3)), noise=1e-4)
    for name, load in case["load"].items():
        load["measured"] = {"file": solved.tables[f"{name}.probe"], "sigma": 1e-4}
    return case


def cost(case: dict[str, Any]) -> tuple[float, float, int]:
    warnings.simplefilter("ignore")
    result = voxfit.fit(case, threads=1, device="cpu", keep_tables=False)
    if not result.converged:
        raise RuntimeError(result.warnings)
    work = result.data["work"]
    return work["seconds"]["total"], work["peak_memory"], work["full_solves"]


def measure(sizes: dict[str, int]) -> tuple[float, float, int]:
    # A fresh process, so that the peak of its memory is this fit's.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(cost, [make_case(**sizes)])


if __name__ == "__main__":
    usual = min(measure(USUAL) for _ in range(3))
    print(f"usual: {usual[0]:.2f} s, {usual[1]} MiB, {usual[2]} solves")
    for key, size in USUAL.items():
        seconds, memory, solves = measure({**USUAL, key: 10 * size})
        print(
            f"{10 * size} {key}: {seconds / usual[0]:.1f} times the time, "
            f"{memory / usual[1]:.1f} times the memory, {solves} solves"
        )
