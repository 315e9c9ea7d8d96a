"""Spoils good inputs at random, and has the program read each. It may take one or refuse it.

As a script: fuzz.py SECONDS [FIRST SEED], with VOXFIT_PROGRAM naming a sanitized program.
"""

import collections
import gzip
import itertools
import random
import re
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

from scans import (
    SCANCO_LOG,
    VOXELS,
    aim,
    bit_cubes,
    dicom,
    mha,
    mrc,
    nifti,
    nrrd,
    picture,
    run_bitmap,
    runs,
)
from support import PROGRAM, block, write_block
from writers import WRITERS

TOKENS = [
    b"0",
    b"-1",
    b"1e308",
    b"1e-320",
    b"nan",
    b"inf",
    b"65535",
    b"4294967296",
    b"9223372036854775807",
    b"0.5",
    b"99",
    b'""',
    b"[]",
    b"{}",
    b"true",
    b"\0",
    b"\xff",
    b"\n",
    b'"',
    b",",
    b";",
    b"\t",
    b"#",
]
WORDS = [
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\0\x80",
    b"\0\0\xc0\x7f",
    b"\1\0",
    b"\xff\x7f",
    b"\x10",
]
WRITTEN = [
    "one.nii.gz",
    "two.nii",
    "WIDE.AIM;1",
    "runs.aim",
    "scan.isq",
    "half.mrc",
    "tiles.tif",
    "imagej.tif",
    "truncated.tif",
    "tiled-volume.tif",
    "stack.ome.tif",
    "big.btf",
]
SLICE = "image={file='%s', spacing=1}"


def originals(folder):
    """By file name: its bytes, and the arguments that have it read."""
    scans = {
        "a.mha": mha(Offset="3 -2 1", TransformMatrix="1 0 0 0 1 0 0 0 1"),
        "b.mha": mha(zlib.compress(VOXELS), CompressedData=True),
        "a.nrrd": nrrd(),
        "b.nrrd": nrrd(gzip.compress(VOXELS, mtime=0), encoding="gzip"),
        "a.nii": nifti(),
        "a.mrc": mrc(),
        "a.tif": picture("tiff", 3, description="ImageJ=1\nimages=3\nunit=um\nspacing=2\n"),
        "b.tif": picture("tiff", 2, compression="tiff_lzw"),
        "a.png": picture("png"),
        "a.bmp": picture("bmp"),
        "a.dcm": dicom(frames=b"1 ", data=VOXELS[:80]),
        "a.aim": aim(block().astype("<i2").tobytes(), 0x20002, log=SCANCO_LOG),
        "b.aim": aim(*runs(block() > 0, binary=True)),
        "c.aim": aim(*bit_cubes(block())),
        "b.bmp": run_bitmap(),
    }
    for name in WRITTEN:
        WRITERS[name](folder / name, block())
        scans[name] = (folder / name).read_bytes()
    rows = b"".join((folder / "dvc.csv").read_bytes().splitlines(True)[::40])
    spam = b"Zpos\tYpos\tXpos\tZdisp\tYdisp\tXdisp\treturnStatus\n" + b"".join(
        b"%d\t1\t%d\t-0.01\t0\t0.1\t2\n" % (i, i % 9) for i in range(12)
    )
    tables = {
        "a.csv": (rows, "table"),
        "b.csv": (rows.replace(b",", b";").replace(b".", b","), "table"),
        "c.csv": (rows.replace(b"\n", b"\nmm,mm,mm,[um],[um],[um]\n", 1), "table"),
        "a.tsv": (spam, "spam"),
    }
    rich = (
        (folder / "case.toml")
        .read_bytes()
        .replace(
            b"sigma = 0.0001",
            b"""sigma = [1, 2, 3]
window = 0.7
transform = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]""",
        )
        .replace(
            b'"scan.mha"',
            b"""'scan.mha'
coarsen = 1
spacing = [0.5, 0.4, 0.6]
crop = { start = [0, 0, 0], size = [10, 8, 12] }""",
        )
        .replace(b'"z+"', b'"z+"\ndepth = 1')
    )
    return {
        **{
            name: (data, ["check", "case.toml", "--set", SLICE % name])
            for name, data in scans.items()
        },
        **{
            name: (
                data,
                [
                    "check",
                    "case.toml",
                    "--set",
                    f"load.push.measured={{file='{name}', format='{kind}'}}",
                ],
            )
            for name, (data, kind) in tables.items()
        },
        **{name: (rich, ["check", name]) for name in ("a.toml", "b.toml", "c.toml")},
        "a.json": (
            (folder / "truth.json").read_bytes(),
            ["solve", "case.toml", "--from", "a.json", "-o", "out", "--no-report"],
        ),
    }


def spoil(data, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = int(len(data) * rng.random() ** 2)
        numbers = list(re.finditer(rb"(?<=[\s,;\[=])-?\d[\d.e-]*", data[:2000]))
        kind = rng.random()
        if kind < 0.5 and len(numbers) > 2:
            start, end = rng.choice(numbers).span()
            data = data[:start] + rng.choice(TOKENS) + data[end:]
        elif kind < 0.85:
            word = rng.choice([*WORDS, rng.randbytes(1)])
            data = data[: at & ~1] + word + data[(at & ~1) + len(word) :]
        elif kind < 0.95:
            data = data[:at] + rng.choice([b"", data[at : at + 20] * 2]) + data[at + 20 :]
        else:
            data = data[:at]
    return data


def attempt(folder, files, seed):
    """The file's name, and 'taken', 'refused', or what went wrong."""
    rng = random.Random(seed)
    name = rng.choice(sorted(files))
    data, arguments = files[name]
    (folder / name).write_bytes(spoil(data, rng))
    try:
        done = subprocess.run(
            [PROGRAM, *arguments, "--device", "cpu", "--threads", "1"],
            cwd=folder,
            capture_output=True,
            timeout=10,
        )
    except subprocess.TimeoutExpired:
        return name, "it took too long"
    # The message is clear, but a check of the header should have come before the crash.
    if b"its reader crashed" in done.stderr:
        return name, "its reader crashed"
    return name, {0: "taken", 2: "refused"}.get(
        done.returncode, f"exit {done.returncode}: {done.stderr[:1500].decode('latin-1')}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_block(Path(scratch))
        files = originals(Path(scratch))
        counts, end = collections.Counter(), time.monotonic() + float(sys.argv[1])
        for seed in itertools.count(int(sys.argv[2]) if len(sys.argv) > 2 else 0):
            name, outcome = attempt(Path(scratch), files, seed)
            if outcome not in ("taken", "refused"):
                print(f"seed {seed}, {name}: {outcome}", flush=True)
                outcome = "findings"
            counts[outcome] += 1
            if time.monotonic() > end:
                break
    print(dict(counts))
    sys.exit(counts["findings"] > 0)
