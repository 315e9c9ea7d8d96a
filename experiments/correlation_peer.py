"""Correlates two scans with voxfit and with SPAM's spam-ldic, on the same windows and one core.

SPAM gets its start from spam-reg, which is not timed. voxfit's time is that of its whole process,
with the segmentation, the start and the output. The truth is a table of x, y, z, ux, uy and uz.
"""

import argparse
import os
import subprocess
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK
from numpy.typing import NDArray
from scipy import interpolate

Array = NDArray[Any]
HALF = 8


def seconds_of(*command: object) -> float:
    start = time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    subprocess.run([*map(str, command)], check=True, capture_output=True, env=environment)
    return time.perf_counter() - start


def columns(table: Array, *names: str) -> Array:
    return np.column_stack([table[name] for name in names])


def errors_of(points: Array, moves: Array, truth: Array) -> Array:
    """At each true point, from the windows around it. NaN beyond them."""
    valid = np.isfinite(moves[:, 0])
    field = interpolate.LinearNDInterpolator(points[valid], moves[valid])
    return np.asarray(np.linalg.norm(field(truth[:, :3]) - truth[:, 3:], axis=1))


def run_spam(programs: Path, scans: list[Any], points: Array, folder: Path) -> tuple[float, Array]:
    """Its mask leaves it the windows in the box of our `points`, which are indices."""
    files = [folder / "first.tif", folder / "second.tif"]
    for scan, file in zip(scans, files, strict=True):
        SimpleITK.WriteImage(scan, file)
    mask = np.zeros(scans[0].GetSize()[::-1], np.uint8)
    low, high = np.rint([points.min(0) - HALF / 2, points.max(0) + HALF / 2]).astype(int)
    mask[tuple(map(slice, low[::-1], high[::-1] + 1))] = 1
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(mask), folder / "mask.tif")
    seconds_of(programs / "spam-reg", *files, "-bb", 2, "-be", 1, "-od", folder, "-pre", "start")
    windows = ["-hws", HALF, "-ns", HALF, "-mf1", folder / "mask.tif", "-mc", 0.35]
    start = ["-pf", *folder.glob("start*.tsv"), "-od", folder, "-pre", "spam"]
    seconds = seconds_of(programs / "spam-ldic", *files, *windows, *start, "-np", 1)
    table = np.genfromtxt(next(folder.glob("spam*.tsv")), names=True)
    return seconds, table[table["returnStatus"] != -5]


def compare(arguments: argparse.Namespace, folder: Path) -> None:
    case = tomllib.loads(arguments.case.read_text())
    ((name, load),) = case["load"].items()
    files = (case["image"]["file"], load["measured"]["scan"])
    scans = [SimpleITK.ReadImage(arguments.case.parent / file) for file in files]
    voxel, origin = scans[0].GetSpacing()[0], np.array(scans[0].GetOrigin())

    def ours(command: str, threads: int, step: int) -> float:
        keys = {"window": (2 * HALF + 1) * voxel, "step": step * voxel} if step else {}
        changes = [f"--set=load.{name}.measured.{key}={value}" for key, value in keys.items()]
        flags = ["-o", folder / "ours", "--threads", threads, "--device", "cpu", *changes]
        return min(seconds_of(arguments.program, command, arguments.case, *flags) for _ in range(3))

    print(f"the whole fit: {ours('fit', 1, 0):.2f} s")
    one, two = ours("correlate", 1, 2), ours("correlate", 2, 2)
    print(f"a step of 2 voxels: {one:.1f} s, and {one / two:.2f} times as fast on two threads")
    two, one = ours("correlate", 2, HALF), ours("correlate", 1, HALF)
    own = np.genfromtxt(folder / f"ours/{name}.dvc.csv", delimiter=",", names=True)
    points = (columns(own, "x", "y", "z") - origin) / voxel
    print(f"voxfit: {len(own)} windows in {one:.2f} s, {one / two:.2f} times as fast on two")
    seconds, spam = run_spam(arguments.spam, scans, points, folder)
    print(f"SPAM: {len(spam)} windows in {seconds:.1f} s, {seconds / one:.0f} times ours")

    truth = (np.loadtxt(arguments.truth, delimiter=",", skiprows=1) - [*origin, 0, 0, 0]) / voxel
    spam = spam[spam["returnStatus"] == 2]
    theirs = columns(spam, "Xpos", "Ypos", "Zpos"), columns(spam, "Xdisp", "Ydisp", "Zdisp")
    mine = points, columns(own, "ux", "uy", "uz") / voxel
    errors = np.array([errors_of(at, moves, truth) for at, moves in (mine, theirs)])
    errors = errors[:, np.isfinite(errors).all(0)]
    rms = np.sqrt(np.mean(errors**2, axis=1))
    print(f"at {errors.shape[1]} true points: voxfit {rms[0]:.3f} voxels rms, SPAM {rms[1]:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="voxfit")
    parser.add_argument("spam", type=Path, help="the folder of SPAM's programs")
    parser.add_argument("case", type=Path, help="with one load, and scans that ITK reads")
    parser.add_argument("truth", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
