"""Runs a study of 40 virtual bones in two groups, whose moduli differ by 10%.

Each is seen in a blurred, noisy scan, with synthetic points and a force, and is fitted with its
surface and its platens. The study is held against its rows run one by one, and killed and resumed.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from virtual_trials import as_toml, bone_trial, simulate

SPECIMENS = 40
MODULI = {"control": 12000, "treated": 10800}
BETWEEN = 0.03
SCANNER = {"voxel": 0.045, "grey-noise": 0.03, "mineralisation": 0.03, "points": 1500}
KILLS = 10
TOP = "load.push.boundary.top"

Row = dict[str, str]


def make_specimen(number: int, program: Path, folder: Path) -> Row:
    random = np.random.default_rng(number)
    design = bone_trial(random, (80, 60, 60), 0.028)
    group = list(MODULI)[number % 2]
    design.truth["bone.E"] = MODULI[group] * random.normal(1, BETWEEN)
    design.flags = dict(SCANNER)
    own = simulate(design, number, program, folder)
    load = tomllib.loads((own / "case.toml").read_text())["load"]["push"]
    return {
        "name": f"s{number:02}",
        "group": group,
        "truth": str(design.truth["bone.E"]),
        "image.file": str(own / "unloaded.mha"),
        "load.push.measured.file": str(own / load["measured"]["file"]),
        f"{TOP}.reaction": as_toml(load["boundary"]["top"]["reaction"]),
    }


def write_table(file: Path, rows: list[Row]) -> Path:
    with file.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return file


def timed(*words: object) -> float:
    start = time.monotonic()
    subprocess.run([*map(str, words), "--quiet"], capture_output=True, check=True)
    return time.monotonic() - start


def report_answer(output: Path) -> list[Row]:
    with (output / "study.csv").open(newline="") as stream:
        found = list(csv.DictReader(stream))
    value, error, truth = (
        np.array([float(row[key]) for row in found])
        for key in ("bone.E", "bone.E.total_std", "truth")
    )
    control, treated = json.loads((output / "study.json").read_text())["samples"][0]["groupings"][
        0
    ]["groups"]
    low, high = np.divide(treated["difference"]["interval"], control["mean"])
    true_difference = truth[1::2].mean() / truth[::2].mean() - 1
    covered = (abs(value - truth) < 2 * error).sum()
    print(f"difference {treated['mean'] / control['mean'] - 1:+.1%}, truly {true_difference:+.1%}")
    print(f"95%: {low:+.1%} to {high:+.1%}, p = {treated['difference']['p']:.1g}")
    print(
        f"between the controls {np.round(control['between'])}, truly {truth[::2].std(ddof=1):.0f}"
    )
    print(f"bias {np.mean(value / truth - 1):+.1%}; {covered} within two total_std")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path, help="keeps the simulations for a second run")
    arguments = parser.parse_args()
    program, folder = arguments.program, arguments.folder.resolve()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = list(pool.map(lambda n: make_specimen(n, program, folder), range(SPECIMENS)))
    case = Path(rows[0]["image.file"]).with_name("case.toml")
    study = [program, "study", case, "--table", write_table(folder / "table.csv", rows)]
    runs = folder / "runs"
    shutil.rmtree(runs, ignore_errors=True)

    seconds = timed(*study, "-o", runs / "whole")
    found = report_answer(runs / "whole")
    one_by_one, equal = 0.0, 0
    for row, own in zip(rows, found, strict=True):
        sets = [f"--set={key}={value}" for key, value in row.items() if "." in key]
        one_by_one += timed(program, "fit", case, *sets, "--threads", 1, "-o", runs / "alone")
        result = json.loads((runs / "alone/result.json").read_text())
        equal += result["parameters"]["bone.E"]["value"] == float(own["bone.E"])
    print(f"{equal} rows equal their own fit")
    print(f"{seconds:.1f} s, which is {seconds / one_by_one:.2f} of {one_by_one:.1f} s one by one")

    resumed = [*study, "-o", runs / "killed", "--resume"]
    for moment in np.random.default_rng(0).uniform(0, 0.15 * seconds, KILLS):
        subprocess.run(["timeout", "-s", "KILL", f"{moment:.3f}", *resumed], capture_output=True)
    timed(*resumed)
    tables = {(runs / name / "study.csv").read_bytes() for name in ("whole", "killed")}
    print(f"killed {KILLS} times and resumed, study.csv is the same: {len(tables) == 1}")

    for copies in (1, 10):
        many = [row | {"name": f"{row['name']}-{k}"} for k in range(copies) for row in rows]
        table = write_table(folder / "many.csv", many)
        # Coarsened, since it is only the number of rows that is tried.
        small = ["--set=image.coarsen=2", "--no-fields", "--no-report"]
        output = runs / f"many{copies}"
        timed(program, "study", case, "--table", table, *small, "-o", output)
        # By the program's own count, since wait4's would include this script's memory.
        results = (json.loads(file.read_text()) for file in output.glob("*/result.json"))
        peak = max(result["work"]["peak_memory"] for result in results)
        print(f"{len(many)} rows: {peak} MiB")


if __name__ == "__main__":
    main()
