"""Times anisotropic solves, maps and apparent stiffnesses against a cold solve, and finds a lesion.

The case gives a solid and one load, whose boundary "top" is moved along z. Times are those of whole
processes on one thread. The measurements and the scans are synthetic.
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
from scipy import ndimage

QUIET = ["--no-fields", "--no-report", "--quiet", "--threads", "1"]
MODULUS = 12000
# Twice as stiff along direction 3 as across it.
FIBRES = {
    "symmetry": "transverse",
    "E1": 9000,
    "E3": 18000,
    "G13": 4500,
    "nu12": 0.4,
    "nu13": 0.17,
}


def lesion_site(energies: Any, rank: float) -> Any:
    """The centre of a cube of a quarter of the width, whose bone is strained harder than that of
    the share `rank` of such cubes. They lie in the middle half of the specimen."""
    edge = min(energies.shape) // 4
    sums, counts = (
        ndimage.uniform_filter(own, edge)[(slice(edge, -edge),) * 3]
        for own in (np.nan_to_num(energies), np.isfinite(energies) * 1.0)
    )
    order = np.argsort(sums / np.maximum(counts, 1e-9), axis=None)
    return np.array(np.unravel_index(order[int(rank * (order.size - 1))], sums.shape)) + edge


class Bench:
    def __init__(self, program: Path, case: Path, folder: Path, rank: float) -> None:
        self.program, self.folder = program, folder
        given = tomllib.loads(case.read_text())
        plain = {f"material.{name}.{key}": 0.3 for name in given["material"] for key in ("E", "nu")}
        volume = voxfit.solve(case, overrides=plain).volume("strain_energy_density")
        self.solid = np.isfinite(volume.array)
        self.voxel = float(np.asarray(volume.spacing).flat[0])
        ((_, load),) = given["load"].items()
        self.ends = load["boundary"]
        self.ends["top"].pop("reaction", None)
        self.middle = lesion_site(volume.array, rank)
        self.reach = min(self.solid.shape) / 8
        apart = np.abs(np.indices(self.solid.shape).T - self.middle).max(-1).T
        (self.solid * (1 + (apart < self.reach))).astype(np.uint8).tofile(folder / "scan.raw")
        image = {"file": "scan.raw", "shape": self.solid.shape[::-1], "type": "uint8"}
        self.case: dict[str, Any] = {
            "image": image | {"spacing": self.voxel},
            "material": {"bone": {"grey": [1, 2], "E": MODULUS, "nu": 0.3}},
            "load": {"push": {"boundary": self.ends}},
        }
        self.with_lesion = self.case | {
            "material": {
                "bone": {"label": 1, "E": MODULUS, "nu": 0.3},
                "lesion": {"label": 2, "E": MODULUS / 2, "nu": 0.3},
            }
        }
        self.cold, self.cold_result = self.fastest("solve", self.case)

    def run(self, command: str, case: dict[str, Any], *more: object) -> tuple[float, Any]:
        (self.folder / "case.toml").write_text(tomlkit.dumps(case))
        arguments = [
            str(self.program),
            command,
            "case.toml",
            "-o",
            command,
            *QUIET,
            *map(str, more),
        ]
        start = time.perf_counter()
        subprocess.run(arguments, cwd=self.folder, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        return seconds, json.loads((self.folder / command / "result.json").read_text())

    def fastest(self, command: str, case: dict[str, Any], *more: object) -> tuple[float, Any]:
        return min((self.run(command, case, *more) for _ in range(3)), key=lambda run: run[0])

    def report(self, name: str, seconds: float, result: Any) -> None:
        iterations = result["work"]["iterations"]
        print(
            f"{name}: {seconds:.2f} s, {seconds / self.cold:.2f} cold solves; {iterations}"
            f" iterations, {iterations / self.cold_result['work']['iterations']:.2f} times its;"
            f" {result['work']['peak_memory']} MiB; converged: {result['converged']}",
            flush=True,
        )

    def anisotropy(self) -> None:
        line = {"point": list(self.voxel * self.middle[::-1]), "direction": [0, 0, 1]}
        turns: dict[str, dict[str, Any]] = {
            "along the load": {},
            "across it": {"angle1": 90},
            "oblique": {"angle1": 35, "angle2": 40},
            "around a line": {"axes": line, "angle1": 90},
        }
        for name, keys in turns.items():
            case = self.case | {"material": {"bone": {"grey": [1, 2]} | FIBRES | keys}}
            self.report(f"fibres {name}", *self.fastest("solve", case))

    def homogenise(self) -> None:
        for conditions in "kinematic", "mixed", "periodic":
            timed = self.fastest if conditions != "periodic" else self.run
            self.report(conditions, *timed("homogenise", self.case, "--conditions", conditions))

    def judge_map(self, result: Any) -> None:
        cells = np.genfromtxt(self.folder / "fit/map.csv", delimiter=",", names=True)
        places = np.column_stack([cells[axis] for axis in "zyx"])
        apart = np.abs(places / self.voxel - self.middle).max(1) / self.reach
        rest = np.repeat(
            cells["modulus"], np.ceil(cells["volume"] / self.voxel**3).astype(int) * (apart > 1.5)
        )
        inside = np.average(cells["modulus"], weights=cells["volume"] * (apart < 0.8))
        scatter = np.quantile(np.abs(rest / np.median(rest) - 1), 0.95)
        own = result["maps"]["bone"]
        print(
            f"  {own['cells']} cells, resolution {own['resolution']} mm; the rest has"
            f" {np.median(rest):.0f} MPa, 95% of it within {scatter:.1%};"
            f" the lesion has {inside / np.median(rest):.3f} of that",
            flush=True,
        )

    def edge_for(self, cells: int) -> float:
        centres = np.argwhere(self.solid) + 0.5
        edges = np.geomspace(1, 10, 40)
        counts = [
            np.unique((centres / edge).astype(int) @ [1 << 40, 1 << 20, 1]).size for edge in edges
        ]
        return float(self.voxel * edges[np.flatnonzero(np.array(counts) >= cells)[-1]])

    def maps(self) -> None:
        grid = self.voxel * (np.count_nonzero(self.solid) / 3600) ** (1 / 3)
        noise = 0.002 * abs(self.ends["top"]["displacement"]["z"])
        _, truth = self.run("solve", self.with_lesion, "--probe-grid", grid, "--noise", noise)
        force = truth["loads"]["push"]["reactions"]["top"][2]
        top = self.ends["top"] | {"reaction": {"z": force, "sigma": abs(force) / 200}}
        measured = {"file": "solve/push.probe.csv", "sigma": noise}
        load = {"boundary": self.ends | {"top": top}, "measured": measured}
        for cells in 10_000, 100_000:
            modulus = {"min": 1000, "max": 30000, "map": self.edge_for(cells)}
            material = {"bone": {"grey": [1, 2], "E": modulus, "nu": 0.3}}
            seconds, result = self.run(
                "fit", self.case | {"material": material, "load": {"push": load}}
            )
            self.report("a map from a table", seconds, result)
            self.judge_map(result)

    def scans(self) -> None:
        clamped = self.ends | {
            "top": self.ends["top"]
            | {"displacement": {"x": 0, "y": 0} | self.ends["top"]["displacement"]}
        }
        fine = {
            "image": self.case["image"] | {"refine": 2},
            "load": {"push": {"boundary": clamped}},
        }
        self.run("simulate", self.with_lesion | fine, "--voxel", self.voxel, "--seed", 1)
        ready = tomllib.loads((self.folder / "simulate/case.toml").read_text())
        modulus = {"min": 1000, "max": 30000, "map": 4 * self.voxel}
        load = ready["load"]["push"] | {"measured": {"scan": "simulate/loaded-push.mha"}}
        case = {
            "image": {"file": "simulate/unloaded.mha"},
            "material": {"bone": {"grey": "auto", "E": modulus, "nu": 0.3}},
            "load": {"push": load},
        }
        seconds, result = self.run("fit", case)
        self.report("a map from two scans", seconds, result)
        self.judge_map(result)


def main() -> None:
    trials = ["anisotropy", "homogenise", "maps", "scans"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="voxfit")
    parser.add_argument("case", type=Path)
    parser.add_argument("--only", choices=trials, nargs="+", default=trials)
    parser.add_argument("--rank", type=float, default=0.5, help="of the lesion's strain, 0 to 1")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.program.resolve(), arguments.case, Path(folder), arguments.rank)
        bench.report("a cold solve", bench.cold, bench.cold_result)
        for trial in arguments.only:
            getattr(bench, trial)()


if __name__ == "__main__":
    main()
