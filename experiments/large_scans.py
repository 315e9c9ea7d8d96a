"""Measures what a crop of a 2000^3 scan costs in each format, and coarsening a 1000^3 scan by 4.

With --pairs it measures how a correlation of two scans grows with their voxels instead.

The scans have 16 bits. Away from the crop they are holes in a file, or links to one slice.
"""

import argparse
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy import ndimage

SIDE = 2000
CASE = """
material.bone = {{ grey = [20000, 65535], E = 10000, nu = 0.3 }}
load.push.boundary.bottom = {{ face = "z-", displacement = {{ x = 0, y = 0, z = 0 }} }}
load.push.boundary.top = {{ face = "z+", displacement = {{ z = -0.01 }} }}
[image]
file = "{file}"
spacing = 0.01
{keys}
"""
PAIR = """
image = { file = "first.tif", spacing = 0.04 }
material.bone = { grey = "auto", E = 1, nu = 0.3 }
load.push.measured = { scan = "second.tif" }
"""


def bone(side: int, level: float = 0.67) -> NDArray[np.uint16]:
    """Struts that fill a quarter of a cube, or more at a lower level."""
    noise = np.random.default_rng(0).standard_normal([side] * 3, dtype=np.float32)
    smooth = ndimage.gaussian_filter(noise, 3)
    return np.where(smooth > level * smooth.std(), 30000, 9000).astype(np.uint16)


def raw_layout(side: int) -> str:
    return f"shape = {[side] * 3}\ntype = 'uint16'\n"


def measure(command: list[str], file: Path, keys: str | None) -> str:
    """The CPU time includes the codecs', and the memory is that of the largest process."""
    case = file.with_name("case.toml")
    case.write_text(PAIR if keys is None else CASE.format(file=file.name, keys=keys))
    run = subprocess.Popen(
        [*command, case, "-o", file.with_name("out"), "--no-report", "--quiet"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(run.pid, 0)
    if status != 0:
        raise SystemExit(f"{file.name} failed")
    return f"{usage.ru_utime + usage.ru_stime:.2f} CPU s, {usage.ru_maxrss >> 10} MiB"


def write_slices(folder: Path, voxels: NDArray[np.uint16], start: int) -> None:
    folder.mkdir()
    whole = np.zeros((SIDE, SIDE), np.uint16)
    inside = slice(start, start + len(voxels))
    for z in range(SIDE):
        if z == 0 or inside.start <= z < inside.stop:
            whole[inside, inside] = voxels[max(z - start, 0)]
            tifffile.imwrite(folder / f"{z}.tif", whole)
        else:
            (folder / f"{z}.tif").hardlink_to(folder / "0.tif")


def write_crops(folder: Path, side: int) -> None:
    voxels, start = bone(side), SIDE // 2
    voxels.tofile(folder / "alone.raw")
    inside = (slice(start, start + side),) * 3
    np.memmap(folder / "scan.raw", np.uint16, "w+", shape=(SIDE,) * 3)[inside] = voxels
    tifffile.memmap(folder / "scan.tif", shape=(SIDE,) * 3, dtype=np.uint16)[inside] = voxels
    write_slices(folder / "slices", voxels, start)


def write_fine_scan(folder: Path, side: int) -> None:
    voxels = bone(side)
    voxels.tofile(folder / "alone.raw")
    with (folder / "scan.raw").open("wb") as file:
        for own in voxels:
            file.write(4 * own.repeat(4, 0).repeat(4, 1).tobytes())


def write_pair(folder: Path, side: int) -> None:
    """Blurred and noisy, and shortened evenly by 0.8%."""
    first = ndimage.gaussian_filter(bone(side, 0.4).astype(np.float32), 0.7)
    second = ndimage.affine_transform(first, np.diag([1.008, 1, 1]), mode="nearest")
    random = np.random.default_rng(1)
    for name, greys in (("first", first), ("second", second)):
        noisy = greys + 1000 * random.standard_normal(greys.shape)
        tifffile.imwrite(folder / f"{name}.tif", noisy.astype(np.uint16))


def measure_pairs(program: str) -> None:
    for side in (100, 215, 464):
        with ProcessPoolExecutor(1) as writer, tempfile.TemporaryDirectory() as name:
            writer.submit(write_pair, Path(name), side).result()
            cost = measure([program, "correlate", "--threads", "1"], Path(name, "first.tif"), None)
            print(f"correlate {side}^3: {cost}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="voxfit")
    parser.add_argument("--pairs", action="store_true")
    arguments = parser.parse_args()
    program = arguments.program
    if arguments.pairs:
        measure_pairs(program)
        return
    solve = [program, "solve", "--no-fields"]
    # A child starts with its parent's peak of memory, so another process writes the scans.
    with ProcessPoolExecutor(1) as writer:
        for side in (50, 100):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                writer.submit(write_crops, folder, side).result()
                crop = f"crop = {{ start = {[SIDE // 2] * 3}, size = {[side] * 3} }}\n"
                scans = {"alone.raw": raw_layout(side), "scan.raw": crop + raw_layout(SIDE)}
                for file, keys in (scans | {"scan.tif": crop, "slices": crop}).items():
                    print(f"{side}^3, {file}: {measure(solve, folder / file, keys)}", flush=True)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            writer.submit(write_fine_scan, folder, 250).result()
            scans = {"alone.raw": raw_layout(250), "scan.raw": raw_layout(1000) + "coarsen = 4"}
            for command in ([program, "check"], solve):
                for file, keys in scans.items():
                    print(f"{command[1]} 250^3, {file}: {measure(command, folder / file, keys)}")


if __name__ == "__main__":
    main()
