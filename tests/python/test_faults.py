"""Each fault gets a clear message, and loses no earlier result."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import PROGRAM, launcher, read_result, run

ENDLESS = ["--set", "search={evaluation='full', population=2000, polish=false}"]


def results_in(folder):
    """All but the checkpoint, which a new run replaces."""
    return {
        file.name: file.read_bytes()
        for file in folder.iterdir()
        if file.is_file() and not file.name.startswith("run.")
    }


@pytest.fixture
def earlier(folder):
    run(folder, "fit", "case.toml", "-o", "out")
    before = results_in(folder / "out")
    yield
    assert results_in(folder / "out") == before


def in_own_mounts(script):
    """With file systems that only this script sees."""
    command = ["unshare", "--map-root-user", "--mount", "bash", "-ec"]
    if subprocess.run([*command, "mount -t tmpfs none out"], capture_output=True).returncode != 0:
        pytest.skip("this machine allows no mounts of one's own")
    return subprocess.run([*command, script], capture_output=True, text=True)


@pytest.mark.usefixtures("earlier")
@pytest.mark.parametrize("spare", ["0", "40K", "700K", "2M"])
def test_a_full_disk(spare):
    done = in_own_mounts(f"""
        mkdir small && mount -t tmpfs -o size=16M none small && cp -r out small
        cat /dev/zero >small/rest 2>/dev/null || truncate -s -{spare} small/rest
        {PROGRAM} fit case.toml -o small/out --seed 1 || status=$?
        diff -r -x 'run.*' out small/out
        exit $status""")
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot write" in done.stderr
    assert "No space left on device" in done.stderr


@pytest.mark.usefixtures("earlier")
def test_a_folder_that_cannot_be_written():
    done = in_own_mounts(f"mount --bind -o ro out out && {PROGRAM} fit case.toml -o out")
    assert done.returncode == 2
    assert "out: cannot be used as the output folder: Read-only file system" in done.stderr


@pytest.mark.usefixtures("earlier")
@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:9] + bytes(len(data) - 9),
    ],
)
def test_a_damaged_checkpoint(folder, damage):
    file = folder / "out/run.h5"
    file.write_bytes(damage(file.read_bytes()))
    message = run(folder, "fit", "case.toml", "-o", "out", "--resume", status=2).stderr
    assert "run.h5: is damaged" in message


def test_damaged_steps_are_done_again(folder):
    run(folder, "fit", "case.toml", "-o", "whole", "--no-report")
    subprocess.run(
        ["bash", "-c", f"trap '' XFSZ; ulimit -f 300; {PROGRAM} fit case.toml -o out"],
        capture_output=True,
    )
    steps = bytearray((folder / "out/run.steps").read_bytes())
    steps[len(steps) // 2] ^= 1
    (folder / "out/run.steps").write_bytes(steps)
    run(folder, "fit", "case.toml", "-o", "out", "--resume")
    assert read_result(folder / "out")["work"]["resumed_steps"] > 0
    assert read_result(folder / "out")["parameters"] == read_result(folder / "whole")["parameters"]


@pytest.mark.usefixtures("earlier")
def test_a_lost_rank(folder):
    command = [*launcher(2), PROGRAM, "fit", "case.toml", "-o", "out", *ENDLESS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as launch:
        assert " s] " in launch.stderr.readline()
        ranks = Path(f"/proc/{launch.pid}/task/{launch.pid}/children").read_text().split()
        os.kill(int(ranks[-1]), signal.SIGKILL)
        message = launch.communicate(timeout=60)[1]
    assert launch.returncode != 0
    assert "rank 1" in message
    assert "signal 9" in message


@pytest.mark.usefixtures("earlier")
def test_a_solve_that_is_stopped(folder):
    endless = [
        "load.push={boundary.top={face='z+',force=[0,0,1]},time={step=1e-7,steps=10000000}}",
        "material.hard.mass_density=1e-9",
        "material.soft.mass_density=1e-9",
    ]
    command = [PROGRAM, "solve", "case.toml", "-o", "out", "--from", "truth.json"]
    command += [f"--set={assignment}" for assignment in endless]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as solve:
        assert " s] " in solve.stderr.readline()
        solve.terminate()
        assert "stopped by SIGTERM\n" in solve.communicate(timeout=60)[1]
    assert solve.returncode == 1
    assert not list((folder / "out").glob(".*"))
