"""Ways of working with arrays, tables and folders that must give no wrong number unannounced."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import voxfit
from support import TRUTH, read_csv, read_result, run
from trials import quietly

pytestmark = pytest.mark.usefixtures("folder")
AXES = ("x", "y", "z", "ux", "uy", "uz")


def test_axes_may_hold_the_voxel_size_and_no_other_length(case):
    step, origin = 0.95, np.array([3.1, -1.9, 1.1])
    points = np.stack(np.mgrid[:7, :3, :5][::-1], axis=-1) * step + origin
    probe = voxfit.solve(case, values=TRUTH, probe=points.reshape(-1, 3)).tables["push.probe"]
    moves = np.stack([probe[key] for key in AXES[3:]], axis=-1).reshape(points.shape)

    def fit(length):
        field = voxfit.Volume(moves, step, origin, length * np.eye(3))
        case["load"]["push"]["measured"] |= {"file": field, "format": "field"}
        return quietly(voxfit.fit, case).parameters

    assert fit(step) == fit(1)
    assert fit(step)["hard.E"].value == pytest.approx(TRUTH["hard.E"], rel=1e-3)
    for length in (2, 0, np.nan):
        with pytest.raises(ValueError, match="neither 1 nor its spacing"):
            fit(length)


@pytest.mark.parametrize(("flags", "count"), [([], 3), (["-W", "ignore"], 0)])
def test_each_specimen_of_a_loop_shows_its_warnings(flags, count):
    loop = "import voxfit\nfor _ in range(3): voxfit.fit('case.toml', time_limit=0)"
    shown = subprocess.run([sys.executable, *flags, "-c", loop], capture_output=True, check=True)
    assert shown.stderr.count(b"the time limit stopped the run") == count


def test_named_sets_are_matched_by_name():
    model = voxfit.ReducedModel("case.toml")
    named = {"soft.nu": 0.35, "soft.E": [1500, 1600], "hard.E": [9000, 8000]}
    rows = [[9000, 1500, 0.35], [8000, 1600, 0.35]]
    assert (model.log_probability(named) == model.log_probability(rows)).all()
    with pytest.raises(ValueError, match=r"have no soft\.nu"):
        model({"hard.E": 9000, "soft.E": 1500})


def test_a_column_of_words_matters_only_where_it_is_used(case):
    table = read_csv("dvc.csv")
    words = ["point"] * len(table)
    expected = voxfit.fit(case).parameters
    columns = case["load"]["push"]["measured"]["file"] = {key: table[key] for key in AXES}
    columns["id"] = words
    assert voxfit.fit(case).parameters == expected
    columns["uz"] = words
    with pytest.raises(ValueError, match="'uz' holds no number"):
        voxfit.fit(case)


def test_a_solve_spares_the_fit_that_gives_its_values(folder):
    fitted = voxfit.fit("case.toml", "out")
    with pytest.raises(ValueError, match="would be replaced"):
        voxfit.solve("case.toml", "out", values=fitted)
    assert read_result(folder / "out") == fitted.data
    assert voxfit.solve("case.toml", "truth", values=fitted).converged


def test_resuming_keeps_a_complete_result_and_names_the_files_that_it_lacks(folder):
    whole = voxfit.fit("case.toml", "out").data
    assert voxfit.fit("case.toml", "out", resume=True).warnings == []
    (folder / "out/push.vti").unlink()
    resumed = quietly(voxfit.fit, "case.toml", "out", resume=True, time_limit=0)
    assert "lacks this run's push.vti," in resumed.warnings[0]
    assert read_result(folder / "out") == whole
    assert voxfit.fit("case.toml", "out", resume=True, fields=False).warnings == []


def test_resuming_does_not_vouch_for_an_earlier_runs_report(folder):
    run(folder, "fit", "case.toml", "-o", "out", "--seed", 5)
    run(folder, "fit", "case.toml", "-o", "out", "--no-report")
    said = run(folder, "fit", "case.toml", "-o", "out", "--resume").stderr
    assert "lacks this run's report.html," in said


@pytest.mark.parametrize("unit", ["[voxel]", "(Px)", "[ µm ]"])
def test_a_key_overrules_the_unit_in_a_heading_with_a_warning(case, unit):
    table = read_csv("dvc.csv")
    headings = {key: f"{key} {unit if 'u' in key else '[mm]'}" for key in AXES}
    measured = case["load"]["push"]["measured"]
    measured |= {"file": {headings[key]: table[key] for key in AXES}, "columns": headings}
    for given, warned in (("mm", True), ("um" if "m" in unit else "voxel", False)):
        measured["displacement_unit"] = given
        assert ("names another unit" in str(quietly(voxfit.check, case).warnings)) == warned


def test_a_path_in_an_override_that_names_two_files_is_warned_of(folder):
    (folder / "other").mkdir()
    arguments = ("check", "../case.toml", "--set", "load.push.measured.file=dvc.csv")
    assert run(folder / "other", *arguments).stderr == ""
    shutil.copy("dvc.csv", "other")
    assert "not the working folder's dvc.csv" in run(folder / "other", *arguments).stderr
    assert run(folder, "check", "case.toml", *arguments[2:]).stderr == ""


def swept(folder, text):
    (folder / "sets.csv").write_text(text)
    soft = {"label": 2, "E": 1500, "nu": 0.35}
    wide = {"material.hard.E": {"min": 1, "max": 30000}, "material.soft": soft}
    return quietly(voxfit.sweep, "case.toml", table="sets.csv", overrides=wide).tables["sweep"]


def test_commas_that_may_group_thousands_are_refused(folder):
    for text in ('id,hard.E\na,"1,500"\nb,900\n', "id\thard.E\na\t12,000\n"):
        with pytest.raises(ValueError, match="group thousands"):
            swept(folder, text)
    assert list(swept(folder, "id\thard.E\na\t1,500\nb\t2,25\n")["hard.E"]) == [1.5, 2.25]
    assert list(swept(folder, "id;hard.E\na;1,500\n")["hard.E"]) == [1.5]


def test_rows_named_zone_are_data_outside_tecplot(folder):
    assert list(swept(folder, "id,hard.E\nZONE 1,900\nref,800\n")["hard.E"]) == [900, 800]
