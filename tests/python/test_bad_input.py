"""Each bad input exits 2 within 10 s and 4 GB, with one line that names the cause."""

import gzip
import os
import re
import resource
import shlex
import subprocess
import zlib

import numpy as np
import pytest
import voxfit
from scans import (
    VOXELS,
    aim,
    bit_cubes,
    dicom,
    isq,
    mha,
    mrc,
    nifti,
    nrrd,
    patched,
    picture,
    png_of,
    run_bitmap,
    runs,
    tiff_of,
)
from support import PROGRAM, block, write_mha

HEAD = "x,y,z,ux,uy,uz\n"
MEASURED = "load.push.measured"
TOP = "load.push.boundary.top"


DAMAGE = "cut off|damaged"
HUGE = f"{DAMAGE}|promises|are allowed"
SCANS = {
    "cut.mha": (mha()[:-9], DAMAGE),
    "empty.mha": (b"", DAMAGE),
    "words.mha": (b"a scan of bone\n" * 9, DAMAGE),
    "larger.mha": (mha(DimSize="10 8 13"), DAMAGE),
    "smaller.mha": (mha(DimSize="10 8 6"), "more data than"),
    "narrower.mha": (mha(2 * VOXELS), "more data than"),
    "vast.mha": (mha(DimSize="60000 60000 60000"), HUGE),
    "large.mha": (mha(DimSize="2000 2000 2000"), HUGE),
    "packed.mha": (mha(zlib.compress(VOXELS), DimSize="2000 2000 2000", CompressedData=True), HUGE),
    "packed-smaller.mha": (
        mha(zlib.compress(VOXELS), DimSize="10 4 12", CompressedData=True),
        "more data than",
    ),
    "checksum.mha": (mha(zlib.compress(VOXELS)[:-1] + b"?", CompressedData=True), DAMAGE),
    "negative.mha": (mha(DimSize="10 -8 12"), HUGE),
    "zero.mha": (mha(DimSize="10 0 12"), HUGE),
    "dimensions.mha": (mha(NDims=900), f"{DAMAGE}|dimensions"),
    "billions.mha": (mha(NDims=4294967296), "dimensions"),
    "minus.mha": (mha(NDims=-1), "-1 dimensions"),
    "type.mha": (mha(ElementType="MET_WOOD"), f"{DAMAGE}|pixel type"),
    "spacing.mha": (mha(ElementSpacing="1 0 1"), f"{DAMAGE}|voxel size"),
    "unit.mha": (mha(DistanceUnits="ell"), "voxel size in ell"),
    "unit.nrrd": (nrrd(units='"ell" "ell" "ell"'), 'voxel size in "ell"'),
    "sheared.mha": (mha(TransformMatrix="1 0 0 1 1 0 0 0 1"), "right angles"),
    "lost.mhd": (mha(b"", ElementDataFile="lost.raw"), f"{DAMAGE}|lost.raw"),
    "cut.nrrd": (nrrd()[:-9], DAMAGE),
    "smaller.nrrd": (nrrd(sizes="10 8 6"), "more data than"),
    "large.nrrd": (nrrd(sizes="2000 2000 2000"), HUGE),
    "packed.nrrd": (nrrd(gzip.compress(VOXELS)[:-30], encoding="gzip"), DAMAGE),
    "packed-smaller.nrrd": (
        nrrd(gzip.compress(VOXELS), encoding="gzip", sizes="10 4 12"),
        "more data than",
    ),
    "four.nrrd": (nrrd(dimension=4, sizes="10 8 6 2", spacings="1 1 1 1"), "three dimensions"),
    "cut.nii": (nifti()[:-9], DAMAGE),
    "head.nii": (nifti()[:100], DAMAGE),
    "large.nii": (nifti((2000, 2000, 2000)), HUGE),
    "smaller.nii": (nifti((10, 8, 6)), "more data than"),
    "bits.nii": (nifti(kind=(4, 8)), f"{DAMAGE}|bits"),
    "offset.nii": (nifti(offset=1e9), DAMAGE),
    "nan.nii": (nifti(pixdim=np.nan), "voxel size"),
    "flat.nii": (nifti(dimensions=0), f"{DAMAGE}|dimensions"),
    "cut.nii.gz": (gzip.compress(nifti())[:-30], DAMAGE),
    "cut.mrc": (mrc()[:-9], DAMAGE),
    "large.mrc": (mrc((2000, 2000, 2000)), HUGE),
    "smaller.mrc": (mrc((10, 8, 6)), "more data than"),
    "mode.mrc": (mrc(mode=77), "mode 77"),
    "extra.mrc": (mrc(extra=2**31 - 1), DAMAGE),
    "cut.tif": (picture("tiff", 12)[:-300], DAMAGE),
    "large.tif": (tiff_of(60000, 60000), HUGE),
    "declared.tif": (picture("tiff", description="ImageJ=1\nimages=60000\n"), DAMAGE),
    "cut.png": (picture("png")[:-30], DAMAGE),
    "checksum.png": (patched(picture("png"), 16, ">I", 11), DAMAGE),
    "chunk.png": (patched(picture("png"), 12, ">I", 0), DAMAGE),
    "large.png": (png_of(65000, 65000), HUGE),
    "cut.bmp": (picture("bmp")[:-9], DAMAGE),
    "large.bmp": (patched(picture("bmp"), 18, "<2i", 65000, 65000), HUGE),
    "cut.dcm": (dicom()[:-9], DAMAGE),
    "short.dcm": (dicom(data=VOXELS[:480]), DAMAGE),
    "length.dcm": (patched(dicom(), len(dicom()) - len(VOXELS) - 4, "<I", 2**32 - 16), DAMAGE),
    "untyped.dcm": (dicom().replace(b"DS\6\0", bytes(4)), DAMAGE),
    "large.dcm": (dicom(60000, 60000), HUGE),
    "cut.aim": (aim()[:-9], DAMAGE),
    "head.aim": (aim(wide=True)[:100], DAMAGE),
    "large.aim": (aim(size=(2000, 2000, 2000)), HUGE),
    "smaller.aim": (aim(size=(10, 8, 6)), DAMAGE),
    "kind.aim": (aim(kind=0x70003), "pixel type"),
    "runs.aim": (aim(*runs(block()), size=(60000, 60000, 60000)), HUGE),
    "cut-runs.aim": (aim(*runs(block()))[:-9], DAMAGE),
    "cubes.aim": (aim(*bit_cubes(block()), size=(2000, 2000, 2000)), HUGE),
    "cut.isq": (isq()[:-600], DAMAGE),
    "large.isq": (isq(size=(2000, 2000, 2000)), HUGE),
    "smaller.isq": (isq(size=(10, 8, 6)), "more data than"),
    "projections.isq": (patched(isq(), 16, "<i", 9), "a reconstructed scan"),
    "cut-runs.bmp": (run_bitmap()[:-30], DAMAGE),
    "cut.h5": (b"\x89HDF\r\n\x1a\n" + bytes(40), "not a whole ParOSol"),
    "scan.xyz": (VOXELS, "must end in"),
}
TABLES = {
    "empty": ("", "is empty"),
    "header": (HEAD, "no rows"),
    "headless": ("1,2,3,4,5,6\n", "no header"),
    "word": (HEAD + "4,0,2,0.1,high,0\n", r":2: 'high' in the column 'uy' is not a number"),
    "nan": (HEAD + "4,0,2,nan,0,0\n5,0,2,0,nan,0\n", "every row is a failed point"),
    "infinite": (HEAD + "4,0,2,inf,0,0\n", "holds no number"),
    "cut": (HEAD + "4,0,2,1,1,1\n4,0,3,1", ":3: .*cut off"),
    "commas": (HEAD + "4,0,2,0,1,0,1,0,1\n", "decimal marks"),
    "twice": ("x,y,z,ux,UX\n1,1,1,1,1\n", "2 columns are headed"),
    "utf-16": ((HEAD + "4,0,2,1,1,1\n").encode("utf-16").decode("latin-1"), "not plain text"),
    "far": (HEAD + "1e300,0,2,1,1,1\n", "none of its 1 points"),
    "vast": (HEAD + "4,0,2,1e300,1,1\n5,0,2,1,1,1\n", "displacement"),
    "spam": ("Zpos Ypos Xpos Zdisp Ydisp Xdisp returnStatus\n1 1 1 1 1 1 2\n", 'format = "spam"'),
}
KEYS = {
    "material.soft.nu=0.5": "below 0.5",
    "material.soft.nu=nan": "finite number",
    "material.soft.E=0": "must be positive",
    "material.soft.E={min=9,max=1}": "upside down",
    "material.soft.label=7": "claims no voxel",
    "material.soft.label=1": "claims too",
    "material.soft.young=1": "unknown key",
    "image.spacing=1e-30": "outside 1e-9",
    "image.origin=[1e300,0,0]": "origin",
    "image.crop={start=[5,0,0],size=[9,1,1]}": "outside the image",
    "image={file='scan.mha',shape=[1,2,3],type='uint8'}": "is for a raw volume",
    "image.coarsen=64": "after coarsening",
    "image={file='scan.mha',labels='dvc.csv'}": "must end in",
    "image={file='dvc.csv',shape=[2000,2000,2000],type='uint8',spacing=1}": "bytes",
    "image.file='truth'": "holds no TIFF",
    f"{TOP}.face='top'": '"z-" or "z\\+"',
    f"{TOP}.face='z-'": "prescribe different displacements",
    "load.push.boundary.side={face='x+',displacement={z=0}}": "share nodes",
    f"{TOP}={{box=[[90,0,0],[99,1,1]],force=[0,0,1]}}": "no node lies in its box",
    f"{TOP}.displacement.z=1e300": "must be",
    f"{TOP}.reaction.sigma=1e-300": "must be",
    f"{TOP}={{face='z+',force=[0,0,1e300]}}": "must be",
    "load.push.boundary={a={face='z+',force=[0,0,-1]}}": "drive a rigid motion",
    "load.push.boundary={a={face='z-',displacement={z=0}},b={face='z+',force=[1,0,-9]}}": (
        "drive a rigid motion"
    ),
    f"{MEASURED}.sigma=0": "above 0",
    f"{MEASURED}.sigma=1e-300": "must be",
    f"{MEASURED}.unit='m'": "metres|millimetres",
    f"{MEASURED}.file='/dev/zero'": "is not a file",
    f"{MEASURED}.file='scan.mha'": "is an image",
    f"{MEASURED}={{file='scan.mha',format='field'}}": "needs three",
    "search.population=4000001": "to 4000000",
    "search={algorithm='nsga2',population=20001}": "to 20000",
    "search.samples=1000001": "to 1000000",
    "solver.tolerance=1": "below 1",
    "material={"
    + ",".join(f"m{i}={{label={i},E={{min=1,max=2}},nu=0}}" for i in range(101))
    + "}": "limit is 100",
    "load={" + ",".join(f"l{i}={{}}" for i in range(1001)) + "}": "1000",
}
COMMANDS = {
    "sweep case.toml -o out --grid 1000": "the limit is",
    "sweep case.toml -o out --sobol 100000001": "to 100000000",
    "solve case.toml -o out --from truth.json --probe-grid 1e-5": "the limit is",
    "solve case.toml -o out --from dvc.csv": "not a whole result.json",
    "solve case.toml -o truth --from truth/result.json": "would be replaced",
    "fit scan.mha -o out": "not valid TOML",
    "fit truth -o out": "is not a file",
    "fit case.toml -o dvc.csv": "output folder",
    "fit case.toml -o /proc/out": "output folder",
    "fit case.toml -o out --memory 1M": "--memory allows",
}


def refusal(folder, *arguments):
    def limit():
        # The sanitizers reserve terabytes of addresses.
        if "ASAN_OPTIONS" not in os.environ:
            resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))

    before = set(folder.rglob("*"))
    done = subprocess.run(
        [PROGRAM, *arguments, "--device", "cpu", "--threads", "2"],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=10,
        preexec_fn=limit,
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert set(folder.rglob("*")) == before
    return done.stderr


def expect(message, cause):
    assert re.search(cause, message), message


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.mha", mha()),
        ("a.nrrd", nrrd()),
        ("a.nii", nifti()),
        ("a.mrc", mrc()),
        ("a.tif", picture("tiff", 12)),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_the_unspoilt_scans_are_read(folder, case, name, data):
    (folder / name).write_bytes(data)
    del case["load"]["push"]["measured"]
    case["image"] = {"file": name, "spacing": 1}
    assert voxfit.check(case).data["model"]["elements"] == np.count_nonzero(block())


@pytest.mark.parametrize("name", SCANS)
def test_a_bad_scan(folder, name):
    (folder / name).write_bytes(SCANS[name][0])
    # These have no voxel size, and the case is checked before their pixels are read.
    spacing = ",spacing=1" if name.endswith((".png", ".bmp", ".dcm")) else ""
    image = f"image={{file='{name}'{spacing}}}"
    message = refusal(folder, "fit", "case.toml", "-o", "out", "--set", image)
    assert name in message
    expect(message, SCANS[name][1])


@pytest.mark.parametrize("name", TABLES)
def test_a_bad_table(folder, name):
    (folder / "dvc.csv").write_bytes(TABLES[name][0].encode("latin-1"))
    expect(refusal(folder, "fit", "case.toml", "-o", "out"), f"dvc.csv.*{TABLES[name][1]}")


@pytest.mark.parametrize("assignment", KEYS, ids=lambda own: own[:50])
def test_a_bad_key(folder, assignment):
    expect(refusal(folder, "fit", "case.toml", "-o", "out", "--set", assignment), KEYS[assignment])


@pytest.mark.parametrize("command", COMMANDS)
def test_a_bad_command(folder, command):
    expect(refusal(folder, *shlex.split(command)), COMMANDS[command])


def test_a_scan_of_nothing_but_nan(folder):
    write_mha(folder / "scan.mha", np.full((3, 3, 3), np.nan))
    expect(refusal(folder, "fit", "case.toml", "-o", "out"), "claims no voxel")
