"""What users have stored opens in every later version. Never change a file in tests/fixtures."""

import shutil

import h5py
import pytest
from support import ROOT, read_csv, read_result, run

FORMATS = sorted((ROOT / "tests/fixtures").glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def keys_of(json, path=()):
    members = json.items() if isinstance(json, dict) else ()
    return {path}.union(*(keys_of(member, (*path, key)) for key, member in members))


def layout_of(file):
    with h5py.File(file) as checkpoint:
        found = {
            name: value.dtype if hasattr(value, "dtype") else str
            for name, value in checkpoint.attrs.items()
        }
        checkpoint.visititems(lambda name, own: found.update({name: getattr(own, "dtype", None)}))
    return found


def test_a_stored_case_gives_its_answer_in_files_with_all_their_old_keys(stored):
    run(stored, "fit", "case.toml", "-o", "again", "--device", "cpu")
    old, new = read_result(stored / "out"), read_result(stored / "again")
    for name, estimate in old["parameters"].items():
        assert new["parameters"][name]["value"] == pytest.approx(
            estimate["value"], abs=0.05 * estimate["std"]
        )
    assert keys_of(old) <= keys_of(new)
    assert layout_of(stored / "out/run.h5").items() <= layout_of(stored / "again/run.h5").items()


def test_every_stored_key_is_still_understood(stored):
    message = run(stored, "check", "every-key.toml", status=2).stderr
    assert "absent.raw: cannot be read" in message


def test_a_stored_result_gives_its_values(stored):
    run(stored, "solve", "case.toml", "-o", "again", "--from", "out/result.json")
    old, new = read_result(stored / "out"), read_result(stored / "again")
    assert new["model"]["materials"] == old["model"]["materials"]


def test_a_stored_run_is_known_for_complete(stored):
    assert "nothing to resume" in run(stored, "fit", "case.toml", "-o", "out", "--resume").stdout


def resume_and_repeat(folder, command, *flags):
    """Resumes the stopped job in folder/command, and runs it from the start into folder/whole."""
    run(folder, command, "case.toml", "-o", command, "--resume", "--device", "cpu", *flags)
    run(folder, command, "case.toml", "-o", "whole", "--device", "cpu", *flags)
    resumed, whole = read_result(folder / command), read_result(folder / "whole")
    # A step is found by a checksum of its inputs. Those of the later steps are computed numbers,
    # whose last bits depend on the CPU's instruction set, so only the first is found everywhere.
    assert resumed["work"]["resumed_steps"] > 0
    assert not (folder / command / "run.steps").exists()
    return resumed, whole


def test_a_stopped_fit_resumes_to_the_answer_of_a_whole_one(stored):
    resumed, whole = resume_and_repeat(stored / "stopped", "fit")
    assert list(whole["parameters"]) == ["hard.E", "soft.E"]
    for name, estimate in whole["parameters"].items():
        own = resumed["parameters"][name]
        assert own["value"] == pytest.approx(estimate["value"], abs=0.05 * estimate["std"])
        assert own["std"] == pytest.approx(estimate["std"], rel=0.01)


def test_a_stopped_fit_resumes_with_a_point_that_its_version_dropped(stored):
    # A tenth of a voxel outside, which release 1 left out of its checksum.
    with (stored / "stopped/dvc.csv").open("a") as table:
        table.write("2.7,-1.875,1.1,-0.0006,-0.0004,-0.002\n")
    resumed, _ = resume_and_repeat(stored / "stopped", "fit")
    assert resumed["loads"]["push"]["points_extrapolated"] == 1


def test_a_stopped_sweep_resumes_to_the_rows_of_a_whole_one(stored):
    resume_and_repeat(stored / "stopped", "sweep", "--grid", 5)
    resumed, whole = (
        read_csv(stored / "stopped" / own / "sweep.csv") for own in ("sweep", "whole")
    )
    assert len(whole) == 25
    for column in ("hard.E", "soft.E", "push.top.fz"):
        assert resumed[column] == pytest.approx(whole[column], rel=1e-3)


def test_a_job_that_was_stopped_on_other_shares_of_the_model_resumes(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/ranks-1", tmp_path / "stopped")
    sweep = ("sweep", "case.toml", "--grid", 5, "--device", "cpu", "-o")
    run(folder, *sweep, "sweep", "--resume", ranks=2)
    run(folder, *sweep, "whole", ranks=2)
    assert (folder / "sweep/sweep.csv").read_text() == (folder / "whole/sweep.csv").read_text()
    assert "checkpoint-diverged" in (folder / "sweep/result.json").read_text()


def test_files_of_a_later_format_are_refused_by_name(stored):
    with h5py.File(stored / "out/run.h5", "r+") as checkpoint:
        checkpoint.attrs.modify("format", 99)
    assert (
        "newer voxfit" in run(stored, "fit", "case.toml", "-o", "out", "--resume", status=2).stderr
    )
    (stored / "later.json").write_text('{"format": 99, "parameters": {}}')
    assert (
        "newer voxfit"
        in run(stored, "solve", "case.toml", "-o", "new", "--from", "later.json", status=2).stderr
    )
