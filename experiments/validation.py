"""Prints the figures of docs/validation.md, from the published specimens in the folder CASES.

With --folder the results stay there, and a second run only prints.
"""

import argparse
import json
import subprocess
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from virtual_trials import Table, Voxels, as_toml, run, write_case

ORTHOTROPIC = tomllib.loads(Path(__file__).with_name("laminate.toml").read_text())


@dataclass
class Runner:
    program: Path
    cases: Path
    folder: Path

    def output(self, name: str) -> Path:
        return self.folder / "".join(own if own.isalnum() else "-" for own in name)

    def row(
        self, name: str, words: list[object], changes: Table, describe: Callable[[Table], str]
    ) -> None:
        file = self.output(name) / "result.json"
        if not file.exists():
            sets = [f"--set={key}={as_toml(value)}" for key, value in changes.items()]
            done = run(self.program, *words, "-o", file.parent, *sets)
            if done.returncode not in (0, 3):
                print(f"| {name} | {failure(done)} | |", flush=True)
                return
        result = json.loads(file.read_text())
        codes = ", ".join(dict.fromkeys(own["code"] for own in result["diagnostics"]))
        print(f"| {name} | {describe(result)} | {codes} |", flush=True)

    def fit(self, name: str, case: str, changes: Table | None = None) -> None:
        self.row(name, ["fit", self.cases / case], changes or {}, estimates)


def failure(done: subprocess.CompletedProcess[str]) -> str:
    return f"{'refused' if done.returncode == 2 else 'failed'}: {done.stderr.strip()}"


def estimates(result: Table) -> str:
    def one(name: str, own: Table) -> str:
        text = f"{name} {own['value']:.5g} ± {own['total_std'] or np.inf:.3g}"
        return text + (f" (spread {own['spread']:.3g})" if own.get("spread") else "")

    found = {**result["parameters"], **result.get("combinations", {})}
    rms = f"rms {1000 * result['misfit']['rms']:.3g} um"
    return "; ".join([*(one(name, own) for name, own in found.items()), rms])


def columns(file: Path, *names: str) -> Voxels:
    table = np.genfromtxt(file, delimiter=",", names=True)
    return np.column_stack([table[name] for name in names])


def steel_plate(runner: Runner) -> None:
    case = "steel-plate/case.toml"
    runner.fit("steel plate", case)
    runner.fit("steel plate, Cauchy loss", case, {"load.tension.measured.loss": "cauchy"})
    still = {"load.tension.measured.rigid_motion": False}
    runner.fit("steel plate, no rigid motion", case, still)
    # More of the same steel moves the held section, where the model's displacement is zero.
    for length in (10, 18, 30):
        shank = {"face": "x-", "thickness": length}
        tied = {"E": {"of": "steel.E"}, "nu": {"of": "steel.nu"}}
        longer: Table = {"material.shank": {"fixture": shank, **tied}}
        name = f"steel plate, held {length} mm further out"
        runner.fit(name, case, longer)
        runner.fit(f"{name}, no rigid motion", case, longer | still)
    table = np.loadtxt(runner.cases / "steel-plate/measured.csv", delimiter=",", skiprows=1)
    for low, high in ((0, 20), (60, 80)):
        x, _, ux, _ = table[(low < table[:, 0]) & (table[:, 0] < high)].T
        slope, start = np.polyfit(x, ux, 1)
        modulus = 6498 / (20.05 * 3.05) / slope
        line = f"ux = {1000 * start:.1f} um + {slope:.3g} x; stress over strain {modulus:.0f}"
        print(f"| steel plate, a line through x = {low} to {high} mm | {line} | |")


def real_measurements(runner: Runner) -> None:
    steel_plate(runner)
    for beam in ("hollow", "small"):
        for force in (1000, 4000):
            changes = {
                "load.bend.measured.file": f"{beam}-{force}.csv",
                "load.bend.boundary.nose.force": [0, -force, 0],
            }
            runner.fit(f"{beam} beam, {force} N", f"beams/{beam}.toml", changes)
    runner.fit("small beam, both", "beams/small-both.toml")
    runner.fit("rubber block, 280 N", "rubber-block/case.toml")
    second = {
        "load.pull.measured.file": "step2.csv",
        "load.pull.boundary.top.reaction": {"z": 590, "sigma": 6},
    }
    runner.fit("rubber block, 590 N", "rubber-block/case.toml", second)
    runner.fit("pig vertebra", "pig-vertebra/case.toml")
    runner.fit("pig vertebra, with cartilage", "pig-vertebra/cartilage.toml")
    runner.fit("laminate, isotropic", "laminate/case.toml")
    runner.fit("laminate, orthotropic", "laminate/case.toml", {"material.laminate": ORTHOTROPIC})
    rock_pair(runner)


def rock_pair(runner: Runner) -> None:
    """No voxel size is known, so lengths are in voxels."""
    scans = runner.cases.resolve() / "rock-pair"
    case = runner.folder / "rock.toml"
    image = {"file": str(scans / "before.tif"), "spacing": 1}
    load = {"measured": {"scan": str(scans / "after.tif")}}
    write_case(case, {"image": image, "load": {"again": load}})

    def describe(result: Table) -> str:
        rows = columns(
            runner.output("rock pair") / "again.dvc.csv", "x", "y", "z", "ux", "uy", "uz"
        )
        rows = rows[np.isfinite(rows).all(axis=1)]
        places = np.column_stack([rows[:, :3], np.ones(len(rows))])
        affine = np.linalg.lstsq(places, rows[:, 3:], rcond=None)[0]
        strains = ", ".join(f"{own:.3%}" for own in np.diag(affine))
        scatter = (rows[:, 3:] - places @ affine).std()
        found = result["loads"]["again"]["correlation"]
        windows = f"{found['points']} windows, {found['failed']} failed"
        return f"{windows}; strains {strains}; scatter about them {scatter:.3f} voxel"

    runner.row("rock pair", ["correlate", case], {}, describe)


def synthetic_measurements(runner: Runner) -> None:
    case = "scan-pair/two-scans.toml"
    runner.fit("scan pair, 39 um", case)
    coarse = {"image.file": "unloaded-58.mha", "load.push.measured.scan": "loaded-58.mha"}
    runner.fit("scan pair, 58.5 um", case, coarse)
    runner.fit("scan pair, threshold and SPAM", "scan-pair/case.toml")
    runner.fit("two tissues", "bone-100/case.toml")
    runner.fit("vertebra", "vertebra/case.toml")


def other_solvers(runner: Runner) -> None:
    forces = {
        "faim-cube/case.toml": -10.18998,
        "hrpqct/case.toml": -798.1,
        "bone-200/solve-64.toml": -25.449874,
        "bone-200/solve-128.toml": -51.717010,
    }
    for case, known in forces.items():

        def describe(result: Table, known: float = known) -> str:
            load = result["loads"]["compression"]
            force = load["reactions"]["top"][2]
            text = f"{force:.8g} N, {abs(force / known - 1):.1e} from {known}"
            return f"{text}; failure load {load['failure_load']:.5g} N"

        runner.row(case, ["solve", runner.cases / case], {}, describe)

    reference = runner.cases / "alsi/reference.csv"

    def distance(_: Table) -> str:
        probes = runner.output("Al-Si") / "compression.probe.csv"
        ours, theirs = (columns(own, "ux", "uy", "uz") for own in (probes, reference))
        return (
            f"{np.abs(ours - theirs).max() / np.abs(theirs).max():.1e} of the largest displacement"
        )

    words: list[object] = ["solve", runner.cases / "alsi/case.toml", "--probe", reference]
    runner.row("Al-Si", words, {}, distance)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program", type=Path, help="voxfit")
    parser.add_argument("cases", type=Path, help="with a folder for each specimen")
    parser.add_argument("--folder", type=Path, help="for the results; by default a temporary one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(arguments.program, arguments.cases, arguments.folder or Path(scratch))
        runner.folder.mkdir(parents=True, exist_ok=True)
        print("| run | answer ± total_std (moduli in MPa) | warnings |\n|---|---|---|")
        real_measurements(runner)
        synthetic_measurements(runner)
        other_solvers(runner)


if __name__ == "__main__":
    main()
