"""What users have stored opens in every later version. Never change a file in tests/fixtures."""

import shutil

import h5py
import pytest
from support import ROOT, read_result, run


@pytest.fixture(params=sorted((ROOT / "tests/fixtures").iterdir()), ids=lambda folder: folder.name)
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
