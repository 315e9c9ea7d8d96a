"""Limits, signals and launchers, as a scheduler or a container brings them."""

import fcntl
import resource
import signal
import subprocess

import pytest
from support import PROGRAM, launcher, read_result, run
from test_faults import ENDLESS


def test_a_schedulers_cores_are_the_default(folder, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert ", 1 thread" in run(folder, "devices").stdout


def test_a_schedulers_memory_is_the_limit(folder, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "30")
    said = run(folder, "fit", "case.toml", "-o", "out", "--device", "cpu", status=2).stderr
    assert "this machine has 30 MiB" in said


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGXCPU])
def test_a_hang_up_or_a_limit_on_time_leaves_a_checkpoint(folder, stop):
    arguments = ["fit", "case.toml", "-o", "out", *ENDLESS]
    with subprocess.Popen(
        [PROGRAM, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as fit:
        assert " s] " in fit.stderr.readline()
        fit.send_signal(stop)
        assert f"stopped by {stop.name}; the checkpoint" in fit.communicate(timeout=60)[1]
    assert fit.returncode == 1
    assert not list((folder / "out").glob(".*"))
    run(folder, *arguments, "--resume", "--time-limit", "0s", status=3)


@pytest.mark.parametrize("most", [1000, 40_000, 700_000])
def test_a_limit_on_file_size_keeps_the_earlier_result(folder, most):
    run(folder, "fit", "case.toml", "-o", "out")
    before = read_result(folder / "out")
    done = subprocess.run(
        [PROGRAM, "fit", "case.toml", "-o", "out", "--seed", "1"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
    )
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert read_result(folder / "out") == before
    assert not list((folder / "out").glob(".*"))


def test_a_checkpoint_that_a_viewer_holds_is_not_damaged(folder):
    run(folder, "fit", "case.toml", "-o", "out")
    with (folder / "out/run.h5").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        said = run(folder, "fit", "case.toml", "-o", "out", "--resume").stdout
    assert "nothing to resume" in said


def test_another_mpis_launcher_is_refused_unless_mpi_is_off(folder, monkeypatch):
    # MPICH's and Intel's launchers set these.
    monkeypatch.setenv("PMI_RANK", "0")
    monkeypatch.setenv("PMI_SIZE", "4")
    assert "--no-mpi" in run(folder, "fit", "case.toml", "-o", "out", status=2).stderr
    assert not (folder / "out").exists()
    run(folder, "fit", "case.toml", "-o", "out", "--no-mpi")


@pytest.mark.parametrize("command", ["{} --no-mpi", "VOXFIT_NO_MPI=1 {}"])
def test_a_farm_runs_one_case_a_task(folder, command):
    task = "$OMPI_COMM_WORLD_RANK"
    fit = command.format(
        f"{PROGRAM} fit case.toml -o out{task} --set image.spacing_error=0.0{task}"
    )
    subprocess.run([*launcher(2), "sh", "-c", fit], check=True)
    first, second = (read_result(folder / f"out{task}")["parameters"]["hard.E"] for task in (0, 1))
    assert first["total_std"] < second["total_std"]
