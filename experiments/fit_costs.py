"""Times fits with and without their budget, beside a cold solve and beside an earlier release.

The programs take turns on one thread, and the fastest run of each counts.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

QUIET = ["--no-fields", "--no-report", "--quiet", "--threads", "1"]


def seconds_of(command: list[object]) -> float:
    """NaN where the program refuses the case, as an earlier release does a new key."""
    start = time.perf_counter()
    done = subprocess.run([*map(str, command), *QUIET], capture_output=True)
    return time.perf_counter() - start if done.returncode == 0 else float("nan")


def typed_ends(result: Path) -> list[str]:
    """Overrides that hold each platen where the fit found it, for a solve that fits nothing."""
    return [
        f"--set=load.{name}.boundary.{end}.displacement="
        + "{{x={},y={},z={}}}".format(*motion["shift"])
        for name, load in json.loads(result.read_text())["loads"].items()
        for end, motion in load.get("platens", {}).items()
    ]


def compare(case: Path, arguments: argparse.Namespace, folder: Path) -> None:
    fitted = folder / "fit"
    whole = [arguments.program, "fit", case, "-o", fitted]
    seconds_of(whole)
    result = fitted / "result.json"
    other = [case, "-o", folder / "other"]
    commands = {
        "whole": whole,
        "plain": [arguments.program, "fit", *other, "--set=search.budget=false"],
        "solve": [arguments.program, "solve", *other, "--from", result, *typed_ends(result)],
        "earlier": [arguments.earlier, "fit", *other],
    }
    runs = [[seconds_of(own) for own in commands.values()] for _ in range(arguments.runs)]
    with_budget, plain, solve, earlier = map(min, zip(*runs, strict=True))
    print(
        f"{case}: {plain:.2f} s without the budget, which adds {with_budget / plain - 1:.0%};"
        f" {plain / solve:.1f} cold solves; {plain / earlier:.2f} of the earlier release's time,"
        f" and {with_budget / earlier:.2f} with the budget",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="voxfit")
    parser.add_argument("earlier", type=Path, help="an earlier release's")
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            compare(case, arguments, Path(folder))


if __name__ == "__main__":
    main()
