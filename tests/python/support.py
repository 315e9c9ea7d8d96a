"""The program, and a small specimen with synthetic measurements."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tomlkit

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("VOXFIT_PROGRAM", ROOT / "build/voxfit"))
long = pytest.mark.skipif("VOXFIT_LONG" not in os.environ, reason="VOXFIT_LONG is not set")
SPACING = (0.5, 0.4, 0.6)
ORIGIN = (3.0, -2.0, 1.0)
TRUTH = {"hard.E": 9000, "soft.E": 1500, "soft.nu": 0.35}


def launcher(ranks):
    """The words that start a command on so many ranks. A build without MPI skips the test."""
    if "no MPI" in run(ROOT, "devices").stdout:
        pytest.skip("this build has no MPI")
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]


def run(folder, *arguments, status=0, ranks=None):
    command = [*(launcher(ranks) if ranks else ()), PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def read_result(folder):
    return json.loads((folder / "result.json").read_text())


def read_csv(file):
    return np.genfromtxt(file, delimiter=",", names=True, deletechars="")


def write_mha(file, voxels, spacing=SPACING, origin=ORIGIN):
    kind = {"uint8": "UCHAR", "uint16": "USHORT", "float64": "DOUBLE"}[voxels.dtype.name]
    fields = {
        "NDims": [3],
        "DimSize": voxels.shape[2::-1],
        "ElementSpacing": spacing,
        "Offset": origin,
        "ElementNumberOfChannels": voxels.shape[3:] or [1],
        "ElementType": [f"MET_{kind}"],
        "ElementDataFile": ["LOCAL"],
    }
    header = "".join(f"{key} = {' '.join(map(str, values))}\n" for key, values in fields.items())
    file.write_bytes(header.encode() + voxels.tobytes())


def write_case(file, case):
    file.write_text(tomlkit.dumps(case))


def block():
    """Two materials and a hole, with no symmetry, indexed [z, y, x]."""
    z, y, x = np.mgrid[:12, :8, :10]
    labels = np.where(x + 2 * y + z < 17, 1, 2).astype(np.uint8)
    labels[4:7, 2:5, 3:6] = 0
    return labels


def is_the_block(volume):
    return np.array_equal(np.nan_to_num(volume.array), block())


def block_case(reaction=None):
    push = {
        "boundary": {
            "bottom": {"face": "z-", "displacement": {"x": 0, "y": 0, "z": 0}},
            "top": {"face": "z+", "displacement": {"z": -0.05}},
        }
    }
    if reaction is not None:
        push["boundary"]["top"]["reaction"] = {"z": reaction, "sigma": 1}
        push["measured"] = {"file": "dvc.csv", "sigma": 1e-4}
    return {
        "image": {"file": "scan.mha"},
        "material": {
            "hard": {"label": 1, "E": {"min": 1000, "max": 30000}, "nu": 0.25},
            "soft": {"label": 2, "E": {"min": 100, "max": 30000}, "nu": {"min": 0.1, "max": 0.45}},
        },
        "load": {"push": push},
    }


def write_block(folder):
    """scan.mha, dvc.csv, truth.json and case.toml."""
    write_mha(folder / "scan.mha", block())
    write_case(folder / "case.toml", block_case())
    truth = {"parameters": {name: {"value": value} for name, value in TRUTH.items()}}
    (folder / "truth.json").write_text(json.dumps(truth))
    run(
        folder,
        "solve",
        "case.toml",
        "-o",
        "truth",
        "--from",
        "truth.json",
        "--probe-grid",
        0.5,
        "--noise",
        1e-4,
    )
    (folder / "truth/push.probe.csv").rename(folder / "dvc.csv")
    reaction = read_result(folder / "truth")["loads"]["push"]["reactions"]["top"][2]
    write_case(folder / "case.toml", block_case(reaction))
