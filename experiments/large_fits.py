"""Fits a specimen as many regions, and to a million points, on one thread.

The case gives the solid and one load, whose boundary "top" is moved along z. The measurements are
synthetic. Times are those of whole processes, and are also counted in cold solves.
"""

import argparse
import json
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
import voxfit

QUIET = ["--no-fields", "--no-report", "--quiet", "--threads", "1"]
REGIONS = (5, 5, 2)
NOISE = 1e-4


def run(program: Path, *arguments: object, output: Path) -> tuple[float, dict[str, Any]]:
    start = time.perf_counter()
    subprocess.run([program, *map(str, arguments), "-o", output, *QUIET], capture_output=True)
    return time.perf_counter() - start, json.loads((output / "result.json").read_text())


def measure(program: Path, case: dict[str, Any], grid: float, folder: Path) -> None:
    """Solves the case as it is, and then fits each of its moduli."""
    file = folder / "case.toml"
    file.write_text(tomlkit.dumps(case))
    cold = min(run(program, "solve", file, output=folder / "cold")[0] for _ in range(3))
    probes = ["--probe-grid", grid, "--noise", NOISE]
    _, truth = run(program, "solve", file, *probes, output=folder / "truth")
    ((name, load),) = case["load"].items()
    force = truth["loads"][name]["reactions"]["top"][2]
    top = load["boundary"]["top"] | {"reaction": {"z": force, "sigma": abs(force) / 200}}
    measured = {"file": f"truth/{name}.probe.csv", "sigma": NOISE}
    fitted = case | {
        "material": {
            key: own | {"E": {"min": 1000, "max": 30000}} for key, own in case["material"].items()
        },
        "load": {name: {"boundary": load["boundary"] | {"top": top}, "measured": measured}},
    }
    file.write_text(tomlkit.dumps(fitted))
    seconds, result = run(program, "fit", file, output=folder / "fit")
    errors = [
        abs(own["value"] - case["material"][key.removesuffix(".E")]["E"]) / (own["std"] or np.inf)
        for key, own in result["parameters"].items()
    ]
    print(
        f"{len(errors)} moduli, {result['misfit']['points_used']} points: {seconds:.1f} s,"
        f" {seconds / cold:.0f} cold solves, {result['work']['full_solves']} full solves,"
        f" {result['work']['peak_memory']} MiB; at most {max(errors):.1f} std off;"
        f" converged: {result['converged']}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="voxfit")
    parser.add_argument("case", type=Path)
    arguments = parser.parse_args()
    given = tomllib.loads(arguments.case.read_text())
    plain = {f"material.{name}.{key}": 0.3 for name in given["material"] for key in ("E", "nu")}
    volume = voxfit.solve(arguments.case, overrides=plain).volume("material")
    labels = np.nan_to_num(volume.array).astype(np.uint8)
    voxel = float(np.asarray(volume.spacing).flat[0])
    loads = {name: {"boundary": own["boundary"]} for name, own in given["load"].items()}
    places = np.indices(labels.shape).T * REGIONS // labels.shape
    regions = (1 + np.ravel_multi_index(tuple(places.T), REGIONS)) * (labels > 0)
    random = np.random.default_rng(1)
    for voxels, points in (regions, 10_000), (labels, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            voxels.astype(np.uint8).tofile(Path(folder) / "scan.raw")
            image = {"file": "scan.raw", "shape": labels.shape[::-1], "type": "uint8"}
            case = {
                "image": image | {"spacing": voxel},
                "material": {
                    f"m{label}": {"label": int(label), "E": random.uniform(6e3, 16e3), "nu": 0.3}
                    for label in np.unique(voxels[voxels > 0])
                },
                "load": loads,
            }
            grid = voxel * (np.count_nonzero(labels) / points) ** (1 / 3)
            measure(arguments.program, case, grid, Path(folder))


if __name__ == "__main__":
    main()
