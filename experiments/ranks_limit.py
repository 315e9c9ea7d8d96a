"""The most that two ranks could gain on this machine: two halves of a scan, with no messages.

usage: ranks_limit.py PROGRAM CASE EDGE ITERATIONS    (of an uncropped cube of EDGE voxels)
"""

import subprocess
import sys
import tempfile
import time

# Each run ends at its limit of iterations, which is no reason to end the other.
LAUNCH = ["mpirun", "--allow-run-as-root", "--mca", "orte_abort_on_non_zero_status", "0"]


def solve(folder: str, first: int, planes: int) -> list[str]:
    program, case, edge, iterations = sys.argv[1:]
    settings = {
        "solver.tolerance": 1e-9,
        "solver.max_iterations": iterations,
        "image.crop": f"{{start=[0,0,{first}],size=[{edge},{edge},{planes}]}}",
    }
    command = ["-n", "1", program, "solve", case, "-o", f"{folder}/{first}-{planes}", "--no-mpi"]
    command += ["--device", "cpu", "--threads", "1", "--no-fields", "--no-report"]
    return command + [f"--set={key}={value}" for key, value in settings.items()]


def seconds(command: list[str], runs: int) -> float:
    start = time.perf_counter()
    printed = subprocess.run(LAUNCH + command, capture_output=True, text=True, check=False)
    if printed.stdout.count(f" {sys.argv[4]} iterations") != runs:
        sys.exit(printed.stdout + printed.stderr)
    return time.perf_counter() - start


def main() -> None:
    edge = int(sys.argv[3])
    with tempfile.TemporaryDirectory() as folder:
        whole = solve(folder, 0, edge)
        halves = [*solve(folder, 0, edge // 2), ":", *solve(folder, edge // 2, edge - edge // 2)]
        times = [(seconds(whole, 1), seconds(halves, 2)) for _ in range(7)]
    one, two = map(min, zip(*times, strict=True))
    print(f"whole {one:.2f} s, two halves side by side {two:.2f} s: a speed-up of {one / two:.2f}")


if __name__ == "__main__":
    main()
