"""Runs two builds of voxfit on the same cases, and says where their answers differ.

The cases are the examples, a small specimen for each method, and any of CASES_FOLDER/*/*.toml.
Each run is identical to the bit, equal within the solver's tolerance, or different. Seconds, memory
and keys that only the new program writes are left out. The exit status is 1 if any run differs.
Runs are kept in the work folder by the program's checksum, and are not repeated.
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

EXAMPLES = ["nailed-fracture", "trabecular", "slices"]
FLAGS = ["-o", "out", "--no-fields", "--no-report", "--quiet", "--threads", "1", "--device", "cpu"]

# Keys of result.json that tell of the process, and not of the answer.
IGNORED = ["version", "inputs", "work/peak_memory", "work/seconds/*"]
# Counts of work, which may fall and must not rise.
COUNTS = ["work/iterations", "work/full_solves", "loads/*/iterations"]
# Figures that say how a search or a solve ended, and change freely within its tolerance.
INCIDENTAL = ["work/evaluations", "*error", "loads/*/residual", "sweep/basis", "*/r_hat"]
# Tables of random draws, which a change in the last bit sends along another path.
DRAWN = ["history.csv", "posterior.csv", "pareto.csv"]
# A fit confirms chi2 to 0.1, which leaves its values open by about this share of their errors.
VALUE_TOLERANCE = 0.1
# Error bars and what is derived from them rest on sensitivities that are solved roughly.
ERROR_BAR_TOLERANCE = 0.02
# A posterior's figures are those of a few hundred draws, and move by this share of its width.
SAMPLING_TOLERANCE = 0.5
# Of forces and all other numbers: a sweep's default accuracy.
RELATIVE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Run:
    name: str
    arguments: list[str]


@dataclass(frozen=True)
class Record:
    """What one program made of one run."""

    status: int
    summary: str
    messages: str
    seconds: float
    output: Path

    def result(self) -> dict[str, Any]:
        file = self.output / "result.json"
        return dict(leaves(json.loads(file.read_text()))) if file.exists() else {}


class Program:
    def __init__(self, file: Path, work: Path) -> None:
        self.file = file.resolve()
        self.folder = work / hashlib.sha256(file.read_bytes()).hexdigest()[:12]

    def record(self, run: Run) -> Record:
        folder = self.folder / run.name
        file = folder / "record.json"
        if not file.exists() or json.loads(file.read_text())["arguments"] != run.arguments:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            start = time.monotonic()
            done = subprocess.run(
                [self.file, *run.arguments], cwd=folder, capture_output=True, text=True
            )
            if done.returncode < 0:
                sys.exit(f"{run.name}: {self.file} was ended by signal {-done.returncode}")
            fields = [done.returncode, done.stdout, done.stderr, time.monotonic() - start]
            file.write_text(json.dumps({"arguments": run.arguments, "fields": fields}, indent=1))
        status, summary, messages, seconds = json.loads(file.read_text())["fields"]
        return Record(status, summary, messages, seconds, folder / "out")


def leaves(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every member that is no table, by its path, as in "work/iterations"."""
    if not isinstance(tree, dict):
        yield path, tree
        return
    for key, member in tree.items():
        yield from leaves(member, f"{path}/{key}" if path else key)


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def case_run(name: str, command: str, case: Path, *overrides: str) -> Run:
    """`command` may have flags."""
    sets = [f"--set={override}" for override in overrides]
    return Run(name, [*command.split(), str(case), *sets, *FLAGS])


def example_run(name: str) -> Run:
    return Run(f"example/{name}", ["example", name, "out", "--quiet", "--device", "cpu"])


def generated_runs(old: Program) -> Iterator[Run]:
    """Both programs work on the examples that the old one wrote."""
    cases = {name: old.record(example_run(name)).output / "case.toml" for name in EXAMPLES}
    for name, case in cases.items():
        yield example_run(name)
        yield case_run(f"fit/{name}", "fit", case)

    def small(name: str, command: str, *overrides: str) -> Run:
        return case_run(f"small/{name}", command, cases["trabecular"], *overrides)

    load = "load.compression"
    coarse = "image.coarsen=2"
    coarser = "image.coarsen=4"
    poisson = "material.core.nu={min=0.1,max=0.45}"
    ends = [f"{load}.boundary.{end}.displacement=measured" for end in ("bottom", "top")]
    rival = (
        "load.shear.boundary={a={face='x-',displacement={x=0,y=0,z=0}},"
        "b={face='x+',displacement={z=0.01},reaction={z=3,sigma=0.1}}}"
    )
    yield small("sweep", "sweep --sobol 2000", coarse, poisson)
    yield small("sweep-full", "sweep --grid 4", coarser, "search.evaluation=full")
    yield small("posterior", "fit", coarse, poisson, "search.samples=500")
    yield small("pareto", "fit", coarser, rival, "search={algorithm='nsga2',population=32}")
    yield small("full", "fit", coarser, "search={evaluation='full',population=16,generations=6}")
    yield small("measured-ends", "fit", "image.crop={start=[0,0,16],size=[64,64,32]}", *ends)
    yield small("robust", "fit", coarse, f"{load}.measured.loss=cauchy")
    yield small("check", "check")

    solve = "solve --probe-grid 0.2"
    known = [coarser, "material.surface.E=6000", "material.core.E=14000"]
    for method in ("multigrid", "direct", "substructure"):
        yield small(method, solve, *known, f"solver.method={method}")
    corner = "image.crop={start=[0,0,0],size=[32,32,32]}"
    yield small("relaxation", solve, *known, corner, "solver.method=relaxation")
    yield small("fit-direct", "fit", coarser, "solver.method=direct")
    yield small(
        "time-history",
        solve,
        *known,
        "material.surface.mass_density=1.9e-9",
        "material.core.mass_density=2e-9",
        f"{load}={{boundary.bottom={{face='z-',displacement={{x=0,y=0,z=0}}}},"
        "boundary.top={face='z+',force=[0,0,-10]},"
        "time={step=1e-7,steps=40,damping={stiffness=1e-8}}}",
    )


def folder_runs(folder: Path) -> Iterator[Run]:
    """A case with ranges and measurements is fitted, and any other is solved."""
    for case in sorted(folder.resolve().glob("*/*.toml")):
        keys = [key for key, _ in leaves(tomllib.loads(case.read_text()))]
        ranged = any(matches(key, ["material/*/min"]) for key in keys)
        measured = any(matches(key, ["load/*/measured/*", "load/*/reaction/*"]) for key in keys)
        command = "fit" if ranged and measured else "solve"
        yield case_run(f"{case.parent.name}/{case.stem}", command, case)


def allowance(key: str, old: dict[str, Any]) -> float:
    """How far the numbers under a key may move."""
    owner, _, member = key.rpartition("/")
    if matches(owner, ["parameters/*/posterior"]) and member in ("median", "interval", "std"):
        return SAMPLING_TOLERANCE * float(old[f"{owner}/std"])
    if member in ("value", "spread") and old.get(f"{owner}/std"):
        return VALUE_TOLERANCE * float(old[f"{owner}/std"])
    if matches(key, ["correlations/*", "*/neighbour_correlation", "sweep/ind*"]):
        return ERROR_BAR_TOLERANCE
    # A load's reactions balance, so the largest of them sets the scale for all.
    related = [own for own in old if own.startswith(owner)] if "/reactions/" in key else [key]
    size = max(abs(number) for own in related for number in numbers_of(old[own]))
    return size * (ERROR_BAR_TOLERANCE if member == "std" else RELATIVE_TOLERANCE)


def numbers_of(value: Any) -> list[float]:
    """Empty unless the value is a real number or a list of them."""
    items = value if isinstance(value, list) else [value]
    return items if all(isinstance(item, float) for item in items) else []


def wording(text: str) -> str:
    """Without its decimal numbers, whose last digits may move."""
    return re.sub(r"\d+\.\d+", "#", text)


def is_tolerable(key: str, old: dict[str, Any], value: Any) -> bool:
    if value is None:
        return False
    if matches(key, COUNTS):
        return bool(value <= old[key])
    if key == "warnings":
        return wording(str(old[key])) == wording(str(value))
    if matches(key, INCIDENTAL):
        return True
    before, after = numbers_of(old[key]), numbers_of(value)
    if not before or len(before) != len(after):
        return False
    return all(abs(a - b) <= allowance(key, old) for a, b in zip(before, after, strict=True))


def tables_agree(old: Path, new: Path) -> bool:
    """Each column is compared relative to the largest value of its kind, as of all forces."""
    (heading, *before), (new_heading, *after) = (
        [line.split(",") for line in file.read_text().splitlines()] for file in (old, new)
    )
    if heading != new_heading or len(before) != len(after):
        return False
    kinds = [name.rstrip("xyz").rpartition("_")[2].rpartition(".")[2] for name in heading]
    sizes = dict.fromkeys(kinds, 0.0)
    for row in before:
        for kind, cell in zip(kinds, row, strict=True):
            sizes[kind] = max(sizes[kind], abs(float(cell)))
    return all(
        a == b or abs(float(a) - float(b)) <= RELATIVE_TOLERANCE * sizes[kind]
        for rows in zip(before, after, strict=True)
        for kind, a, b in zip(kinds, *rows, strict=True)
    )


def without_costs(summary: str) -> str:
    return re.sub(r"[\d.e+-]+ (s|MiB)\b", "", summary)


def differences(old: Record, new: Record) -> Iterator[tuple[bool, str]]:
    """Each with whether it is tolerable."""
    if old.status != new.status:
        yield False, f"exit status: {old.status} -> {new.status}"
    if old.messages != new.messages:
        yield (
            wording(old.messages) == wording(new.messages),
            f"messages: {old.messages!r} -> {new.messages!r}",
        )
    if without_costs(old.summary) != without_costs(new.summary):
        yield True, "the summary"
    before, after = old.result(), new.result()
    for key, value in before.items():
        if key not in after:
            yield False, f"{key}: is missing"
        elif value != after[key] and not matches(key, IGNORED):
            yield is_tolerable(key, before, after[key]), f"{key}: {value} -> {after[key]}"
    for file in sorted(old.output.rglob("*.*")):
        name = file.relative_to(old.output)
        other = new.output / name
        if not other.exists():
            yield False, f"{name}: is missing"
        elif file.name not in ("result.json", "run.h5") and file.read_bytes() != other.read_bytes():
            yield (
                file.name in DRAWN or (file.suffix == ".csv" and tables_agree(file, other)),
                str(name),
            )


def report(run: Run, old: Record, new: Record) -> bool:
    """Prints a line, and the differences. Returns whether all are tolerable."""
    found = sorted(differences(old, new))
    agree = all(tolerable for tolerable, _ in found)
    verdict = "DIFFERENT" if not agree else "within tolerance" if found else "identical"
    result = new.result()
    solves, iterations = (result.get(f"work/{key}", 0) for key in ("full_solves", "iterations"))
    print(
        f"{run.name:26} {verdict:16} exit {new.status} {solves:5} solves {iterations:6} iterations"
        f" {old.seconds:7.1f} s -> {new.seconds:7.1f} s",
        flush=True,
    )
    for tolerable, text in found[:10]:
        print(f"    {'~' if tolerable else '!'} {text}")
    if len(found) > 10:
        print(f"    and {len(found) - 10} more")
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, metavar="OLD_PROGRAM")
    parser.add_argument("new", type=Path, metavar="NEW_PROGRAM")
    parser.add_argument("cases", type=Path, metavar="CASES_FOLDER", nargs="?")
    parser.add_argument("--work", type=Path, default=Path("build/releases"), help="keeps the runs")
    parser.add_argument("--only", nargs="+", default=["*"], help="names of runs, as in 'small/*'")
    parser.add_argument("--skip", nargs="+", default=[], help="likewise")
    parser.add_argument(
        "--set",
        nargs=2,
        action="append",
        default=[],
        metavar=("RUN", "KEY=VALUE"),
        help="overrides a key of one run's case",
    )
    options = parser.parse_args()
    old, new = (Program(file, options.work.resolve()) for file in (options.old, options.new))
    runs = [*generated_runs(old), *(folder_runs(options.cases) if options.cases else [])]
    verdicts = []
    for run in runs:
        if matches(run.name, options.only) and not matches(run.name, options.skip):
            sets = [f"--set={override}" for name, override in options.set if name == run.name]
            own = Run(run.name, run.arguments + sets)
            verdicts.append(report(own, old.record(own), new.record(own)))
    print(f"{sum(verdicts)} of {len(verdicts)} runs agree")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
