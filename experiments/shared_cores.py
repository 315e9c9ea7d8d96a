"""Times a run alone, beside a second one on the same cores, and against an earlier program.

The three take turns, with their default threads, and the median of each counts.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def seconds_of(program: Path, job: list[str], copies: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        runs = [
            subprocess.Popen(
                [program, *job, "-o", f"{folder}/{copy}", "--no-fields", "--no-report"],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            for copy in range(copies)
        ]
        if any([run.wait() for run in runs]):  # noqa: C419
            raise SystemExit(f"{program} {' '.join(job)} failed")
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="voxfit")
    parser.add_argument("earlier", type=Path, help="an earlier one")
    parser.add_argument("command", choices=["solve", "fit"])
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    turns = [(arguments.program, 1), (arguments.program, 2), (arguments.earlier, 1)]
    for case in arguments.cases:
        runs = [
            [seconds_of(program, [arguments.command, case], copies) for program, copies in turns]
            for _ in range(arguments.runs)
        ]
        alone, both, earlier = map(statistics.median, zip(*runs, strict=True))
        print(
            f"{case}: {alone:.3f} s alone, {alone / earlier:.2f} of the earlier program's time;"
            f" two at once take {both / alone:.2f} times as long",
            flush=True,
        )


if __name__ == "__main__":
    main()
