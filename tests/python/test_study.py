"""`voxfit study`, on bars whose displacements are a closed form with noise."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pandas
import pytest
import scipy.optimize
import scipy.stats
import voxfit
from support import PROGRAM, ROOT, read_result, run, write_case, write_mha

pytestmark = pytest.mark.filterwarnings("ignore::voxfit.ResultWarning")
SIDE, HEIGHT = 6, 12
FORCE = "load.push.boundary.top.force"
POINTS = "load.push.measured.file"
SIGMA = 2e-4
CASE = {
    "image": {"file": "bar.mha", "surface_error": 0},
    "material": {"bone": {"grey": [1, 255], "E": {"min": 1000, "max": 30000}, "nu": 0.3}},
    "load": {
        "push": {
            "boundary": {
                "bottom": {"face": "z-", "displacement": {"z": 0}},
                "top": {"face": "z+", "force": [0, 0, -1000]},
            },
            "measured": {"file": "points.csv", "sigma": SIGMA},
        }
    },
}
STUDY = ("study", "case.toml", "--table", "table.csv", "--no-fields", "--no-report", "-o")


def write_points(file, modulus, force=1000, nu=0.3, seed=0):
    """Returns the positions and their displacements."""
    random = np.random.default_rng(seed)
    places = random.uniform(0, [SIDE, SIDE, HEIGHT], (150, 3))
    moves = places * [nu, nu, -1] * force / SIDE**2 / modulus + random.normal(0, SIGMA, (150, 3))
    np.savetxt(file, np.hstack([places, moves]), "%.9g", ",", header="x,y,z,ux,uy,uz", comments="")
    return places, moves


def write_table(rows, file="table.csv"):
    pandas.DataFrame(rows).to_csv(file, index=False)


def results(folder):
    with (folder / "study.csv").open(newline="") as stream:
        return list(csv.DictReader(stream))


def study_of(folder):
    return json.loads((folder / "study.json").read_text())


def codes(folder):
    return [own["code"] for own in study_of(folder)["diagnostics"]]


def stamps(folder):
    return {file.parent.name: file.stat().st_mtime_ns for file in folder.glob("*/result.json")}


def write_cohort(count):
    """Two groups that are 10% apart, with 3% between their specimens."""
    random = np.random.default_rng(1)
    rows = []
    for i in range(count):
        modulus = (12000, 10800)[i % 2] * random.normal(1, 0.03)
        write_points(f"s{i}.csv", modulus, 1000 + 10 * i, seed=i)
        rows.append(
            {
                "name": f"s{i}",
                "group": ("control", "treated")[i % 2],
                POINTS: f"s{i}.csv",
                FORCE: f"[0, 0, {-1000 - 10 * i}]",
                "truth": modulus,
            }
        )
    write_table(rows)
    return rows


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_mha(tmp_path / "bar.mha", np.ones((HEIGHT, SIDE, SIDE), np.uint8), (1, 1, 1), (0.5,) * 3)
    write_case(tmp_path / "case.toml", CASE)
    write_points("points.csv", 10000)
    return tmp_path


def test_forty_specimens_give_their_groups_difference_and_each_its_own_fit(here):
    rows = write_cohort(40)
    run(here, *STUDY, "out")
    found = results(here / "out")
    assert list(found[0])[:5] == ["name", "status", "bone.E", "bone.E.total_std", "bone.E.std"]
    assert [(own["name"], own["group"]) for own in found] == [(r["name"], r["group"]) for r in rows]
    for row, own in zip(rows, found, strict=True):
        sets = {POINTS: row[POINTS], FORCE: json.loads(row[FORCE])}
        alone = voxfit.fit("case.toml", overrides=sets).parameters["bone.E"]
        assert (float(own["bone.E"]), float(own["bone.E.total_std"])) == (
            alone.value,
            alone.total_std,
        )
        assert abs(alone.value - row["truth"]) < 4 * alone.std

    values = np.array([float(own["bone.E"]) for own in found])
    (grouping,) = study_of(here / "out")["samples"][0]["groupings"]
    control, treated = grouping["groups"]
    welch = scipy.stats.ttest_ind(values[1::2], values[::2], equal_var=False)
    difference = treated["difference"]
    assert difference["p"] == pytest.approx(welch.pvalue, rel=1e-6)
    assert difference["value"] / difference["standard_error"] == pytest.approx(welch.statistic)
    assert difference["interval"][0] < -1200 < difference["interval"][1] < -600
    assert control["scatter"] == pytest.approx(values[::2].std(ddof=1))
    true_scatter = np.std([row["truth"] for row in rows[::2]], ddof=1)
    assert control["between"] == pytest.approx([true_scatter] * 2, rel=0.1)


def test_the_scatter_between_specimens_leaves_out_their_errors(here):
    for i in range(30):
        write_points(f"s{i}.csv", 10000, seed=i)
    write_table([{"name": i, POINTS: f"s{i}.csv"} for i in range(30)])
    run(here, *STUDY, "out")
    sample = study_of(here / "out")["samples"][0]["all"]
    assert sample["scatter"] == pytest.approx(sample["error"], rel=0.35)
    assert sample["between"][1] < 0.7 * sample["scatter"]


def test_bad_rows_get_their_reason_before_any_fit_and_harm_no_other(here):
    rows = write_cohort(9)
    run(here, *STUDY, "clean")
    rows[0][POINTS] = "absent.csv"
    rows[1]["load.push.measured.unit"] = "um"
    rows[2]["load.push.measured.unit"] = "furlong"
    rows[3]["name"] = "s4"
    rows[5]["name"] = ""
    rows[6]["material.bone.nu"] = "NA"
    rows[7]["name"] = "=1+1"
    write_table(rows)
    done = run(here, *STUDY, "out", status=2)
    found, clean = results(here / "out"), results(here / "clean")
    reasons = {
        0: "absent.csv",
        1: "unit",
        2: "furlong",
        4: "same name",
        5: "no name",
        6: "no value",
    }
    for r, own in enumerate(found):
        assert own["status"] == ("2" if r in reasons else "0")
        assert reasons.get(r, "") in own["reason"]
        assert own["bone.E"] == ("" if r in reasons else clean[r]["bone.E"])
        assert (f"left out: row {r + 1}," in done.stderr) == (r in reasons)
    assert found[7]["name"] == "'=1+1"
    assert "row-failed" in codes(here / "out")
    assert found[8]["warnings"] == "empty-cell"


def test_an_empty_force_or_file_is_not_taken_from_the_case(here):
    rows = write_cohort(3)
    rows[0][FORCE] = rows[1][POINTS] = ""
    write_table(rows)
    run(here, *STUDY, "out", status=2)
    assert ["is empty" in own["reason"] for own in results(here / "out")] == [True, True, False]


def test_groups_are_found_as_people_type_them(here):
    rows = write_cohort(8)
    for row, group in zip(rows, "pilot old Old new NEW NA new old".split(), strict=True):  # noqa: SIM905
        row["group"] = group
    rows[7]["name"] = "# 8"
    write_table(rows)
    assert "table.csv:9: starts with '# '" in run(here, *STUDY, "out").stderr
    pilot, old, new = study_of(here / "out")["samples"][0]["groupings"][0]["groups"]
    assert (pilot["count"], old["count"], new["count"], new["difference"]["from"]) == (
        1,
        2,
        3,
        "old",
    )


def test_a_slip_keeps_the_earlier_results_and_missing_reports_are_made(here):
    write_cohort(2)
    run(here, *STUDY, "out")
    before = results(here / "out")
    assert "is kept" in run(here, *STUDY, "out", "--gather", "--seed", 5, status=2).stderr
    assert results(here / "out") == before
    run(here, "study", "case.toml", "--table", "table.csv", "-o", "out", "--resume")
    assert (here / "out/s1/report.html").exists()
    assert results(here / "out") == before
    done = run(here, "export", "case.toml", "--from", "out/s1/result.json", "-o", "s1.inp")
    assert "of a study's row" in done.stderr


def test_a_fit_that_does_not_converge_leaves_no_number(here):
    write_table(
        [{"name": "a", "solver.max_iterations": 1}, {"name": "b", "solver.max_iterations": 99}]
    )
    run(here, *STUDY, "out", status=3)
    stopped, whole = results(here / "out")
    assert (stopped["status"], stopped["bone.E"], whole["status"]) == ("3", "", "0")
    assert study_of(here / "out")["samples"][0]["all"]["count"] == 1


def test_names_stay_text_and_inside_the_folder(here):
    names = ["../up", "/tmp/x", "..", ".", "study.csv", "a/b", "a_b", 'q"x,y', "two\nlines", "007"]
    names += ["Müller", "#7", "-o", "x" * 400]
    write_table(
        [
            {"name": name, "note": "@SUM(A1)", "status": "old", POINTS: "points.csv"}
            for name in names
        ]
    )
    before = set(here.rglob("*"))
    run(here, *STUDY, "deep/out")
    assert all(file.is_relative_to(here / "deep") for file in set(here.rglob("*")) - before)
    assert len(stamps(here / "deep/out")) == len(names)
    assert [file.name for file in (here / "deep").iterdir()] == ["out"]
    found = results(here / "deep/out")
    assert [own["name"].removeprefix("'") for own in found] == names
    assert {(own["note"], own["status"], own["table:status"]) for own in found} == {
        ("'@SUM(A1)", "0", "old")
    }


PLAIN = f"name,group,{POINTS},material.bone.nu\na,x,points.csv,0.25\nb,y,points.csv,0.3\n"


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.replace(",", ";").replace("0.", "0,"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", " , "),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "Name,The cohort of 2026,,\n,,,\n"
        + PLAIN.replace("\nb", "\n,,,\n\n# a remark, too\nb")
        + ",,,\n",
        "sep=,\n" + PLAIN.replace("\n", ",,\n").rstrip(),
        PLAIN.replace("name", "NAME").replace(POINTS, POINTS.title()).replace("bone.nu", "Bone.NU"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    ],
)
def test_a_table_is_read_as_people_save_it(here, saved):
    for name, text in (("plain", PLAIN), ("saved", saved)):
        (here / "table.csv").write_bytes(text.encode())
        run(here, *STUDY, name)
    assert results(here / "saved") == results(here / "plain")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"id,image.file\n1,bar.mha\n", "no header line has the column 'name'"),
        (b"name,image.file\n", "no rows"),
        (b"name,image.file,Image.File\na,b,c\n", "two columns"),
        (b"name,image.spacing [um]\na,20\n", "is in um"),
        (b'name,material.bone.E.max\na,"30,000"\n', "group thousands"),
        (b"name;material.bone.nu\na;0,3\nb;0.3\n", "both decimal points and commas"),
        (b'name,note\na,"open\nb,c\n', "table.csv:2: a quote"),
        (b"name,note\na,b\nM\xfcller,c\n", "table.csv:3: has a letter that is not UTF-8"),
        ("name\na\n".encode("utf-16"), "UTF-8"),
        (b"PK\x03\x04", "spreadsheet"),
        pytest.param(b"name\n" + b"a\n" * 100_001, "limits", id="too-long"),
    ],
)
def test_a_fault_of_the_whole_table_is_refused(here, text, message):
    (here / "table.csv").write_bytes(text)
    assert message in run(here, *STUDY, "out", status=2).stderr
    assert not (here / "out/study.csv").exists()


def test_a_misspelt_key_is_warned_of_and_the_table_is_never_replaced(here):
    write_table([{"name": name, "imag.spacing [mm]": 1, POINTS: "points.csv"} for name in "ab"])
    assert "'imag.spacing [mm]' sets nothing" in run(here, *STUDY, "out").stderr
    done = run(here, "study", "case.toml", "--table", "out/study.csv", "-o", "out", status=2)
    assert "would be replaced" in done.stderr


def test_resume_redoes_only_what_changed(here):
    rows = write_cohort(6)
    run(here, *STUDY, "out")
    before = stamps(here / "out")
    write_points("s1.csv", 9000, 1010)
    rows[2][FORCE] = "[0, 0, -2000]"
    rows[3]["group"] = "control"
    os.utime("s4.csv", (0, 0))
    (here / "out/s5/row.json").write_text("{")
    write_table(rows[::-1])
    run(here, *STUDY, "out", "--resume")
    assert {name for name, time in stamps(here / "out").items() if time != before[name]} == {
        "s1",
        "s2",
        "s5",
    }
    run(here, *STUDY, "afresh")
    assert results(here / "out") == results(here / "afresh")


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_study_that_is_stopped_again_and_again_gives_the_same_table(here, stop):
    write_cohort(30)
    run(here, *STUDY, "whole")
    for reached in range(0, 20, 2):
        with subprocess.Popen(
            [PROGRAM, *STUDY, "out", "--resume"], stderr=subprocess.DEVNULL
        ) as job:
            while job.poll() is None and not (here / f"out/s{reached}/run.h5").exists():
                os.sched_yield()
            job.send_signal(stop)
    run(here, *STUDY, "out", "--resume")
    assert (here / "out/study.csv").read_bytes() == (here / "whole/study.csv").read_bytes()


def test_a_time_limit_leaves_rows_to_resume(here):
    write_cohort(4)
    run(here, *STUDY, "out", "--time-limit", 0, status=3)
    assert {own["reason"] for own in results(here / "out")} == {"the time limit was reached"}
    run(here, *STUDY, "out", "--resume")
    run(here, *STUDY, "whole", "--threads", 1)
    assert results(here / "out") == results(here / "whole")


def test_rows_are_run_alone_and_gathered(here):
    write_cohort(4)
    run(here, *STUDY, "whole")
    for row in (4, 1, 2):
        run(here, *STUDY, "out", "--row", row)
    assert not (here / "out/study.csv").exists()
    run(here, *STUDY, "out", "--gather", status=1)
    assert [own["status"] for own in results(here / "out")] == ["0", "0", "1", "0"]
    run(here, *STUDY, "out", "--row", 3)
    run(here, *STUDY, "out", "--gather")
    assert results(here / "out") == results(here / "whole")
    assert "rows 1 to 4" in run(here, *STUDY, "out", "--row", 5, status=2).stderr


def test_ranks_share_the_rows(here):
    rows = write_cohort(5)
    rows[1][POINTS] = "absent.csv"
    write_table(rows)
    run(here, *STUDY, "alone", status=2)
    run(here, *STUDY, "out", status=2, ranks=3)
    assert results(here / "out") == results(here / "alone")


def test_a_shared_ratio_is_that_of_one_least_squares_fit_of_all(here):
    moduli = [8000, 10000, 12000, 14000, 9000, 11000]
    data = [write_points(f"s{i}.csv", own, nu=0.27, seed=i) for i, own in enumerate(moduli)]
    write_table([{"name": f"s{i}", POINTS: f"s{i}.csv"} for i in range(6)])
    sets = (
        "--set",
        "material.bone.nu={min=0.05,max=0.45}",
        "--set",
        "load.push.measured.rigid_motion=true",
    )
    run(here, *STUDY, "out", *sets, "--shared", "bone.nu")

    def residuals(x):
        parts = []
        for (places, moves), modulus in zip(data, x[1:], strict=True):
            apart = (places * [x[0], x[0], -1] * 1000 / SIDE**2 / modulus - moves).ravel() / SIGMA
            turns = [np.cross(axis, places).ravel() for axis in np.eye(3)]
            rigid = np.column_stack([*np.tile(np.eye(3), len(places)), *turns])
            parts.append(apart - rigid @ np.linalg.lstsq(rigid, apart, rcond=None)[0])
        return np.concatenate(parts)

    joint = scipy.optimize.least_squares(residuals, [0.3, *moduli], x_scale="jac")
    errors = np.sqrt(np.diag(np.linalg.inv(joint.jac.T @ joint.jac)))
    found = pandas.read_csv("out/study.csv")
    assert found["bone.nu"].nunique() == 1 < found["bone.nu.alone"].nunique()
    values = np.array([found["bone.nu"][0], *found["bone.E"]])
    assert (abs(values - joint.x) < 0.1 * errors).all()
    assert list(found["bone.E.std"]) == pytest.approx(errors[1:], rel=0.1)
    assert found["bone.nu.std"][0] == pytest.approx(errors[0], rel=0.05)


def write_law_cohort(here, greys, scatter=0.0, seed=0):
    """Each bar has one density, so it tells only a rho^b. Returns the logarithms of rho and E."""
    random = np.random.default_rng(seed)
    densities = np.log(np.array(greys) / 100)
    moduli = np.log(7000) + 1.6 * densities + random.normal(0, scatter, len(greys))
    rows = []
    for i, grey in enumerate(greys):
        voxels = np.full((HEIGHT, SIDE, SIDE), grey, np.uint8)
        write_mha(here / f"s{i}.mha", voxels, (1, 1, 1), (0.5,) * 3)
        write_points(f"s{i}.csv", np.exp(moduli[i]), seed=i)
        rows.append({"name": f"s{i}", "image.file": f"s{i}.mha", POINTS: f"s{i}.csv"})
    write_table(rows)
    law = {"a": {"min": 1000, "max": 30000}, "b": {"min": 0.5, "max": 3}}
    bone = {"grey": [1, 255], "density": {"slope": 0.01, "intercept": 0}, "E": law, "nu": 0.3}
    write_case(here / "case.toml", CASE | {"material": {"bone": bone}})
    return densities, moduli


@pytest.mark.parametrize("seed", range(3))
def test_a_law_of_specimens_that_scatter_has_the_error_of_their_regression(here, seed):
    line = scipy.stats.linregress(*write_law_cohort(here, range(50, 171, 15), 0.05, seed))
    run(here, *STUDY, "out", "--shared", "bone.E.a", "--shared", "bone.E.b")
    assert "specimens-disagree" in codes(here / "out")
    a, b = study_of(here / "out")["parameters"].values()
    assert b["value"] == pytest.approx(line.slope, abs=0.4 * line.stderr)
    assert b["total_std"] == pytest.approx(line.stderr, rel=0.2)
    assert a["total_std"] / a["value"] == pytest.approx(line.intercept_stderr, rel=0.2)


def test_a_value_at_its_bound_keeps_its_error_beside_a_shared_one(here):
    for i, modulus in enumerate([9000, 11000, 40000]):
        write_points(f"s{i}.csv", modulus, seed=i)
    write_table([{"name": f"s{i}", POINTS: f"s{i}.csv"} for i in range(3)])
    run(here, *STUDY, "out", "--set", "material.bone.nu={min=0.05,max=0.45}", "--shared", "bone.nu")
    last = results(here / "out")[2]
    assert float(last["bone.E"]) == pytest.approx(30000)
    assert float(last["bone.E.total_std"]) > 100


def test_a_density_law_is_found_that_no_specimen_fixes_alone(here):
    write_law_cohort(here, [50, 80, 110, 140, 170])
    both = ("--shared", "bone.E.a", "--shared", "bone.E.b")
    run(here, *STUDY, "out", *both)
    study = study_of(here / "out")
    assert not any(row["alone"]["bone.E.b"]["identifiable"] for row in study["rows"])
    for name, truth in (("bone.E.a", 7000), ("bone.E.b", 1.6)):
        own = study["parameters"][name]
        assert abs(own["value"] - truth) < 3 * own["std"] < 0.02 * truth
    first = results(here / "out")
    run(here, *STUDY, "out", *both, "--resume")
    assert results(here / "out") == first
    run(here, "solve", "case.toml", "-o", "solved", "--from", "out/study.json")
    assert read_result(here / "solved")["model"]["materials"]["bone"]["E"]["b"] == own["value"]


def test_specimens_that_share_no_value_are_warned_of_and_widen_its_error(here):
    rows = write_cohort(8)
    run(here, *STUDY, "out", "--shared", "bone.E")
    assert "specimens-disagree" in codes(here / "out")
    scatter = np.std([row["truth"] for row in rows], ddof=1)
    assert study_of(here / "out")["parameters"]["bone.E"]["total_std"] == pytest.approx(
        scatter / 8**0.5, rel=0.25
    )
    assert "no parameter" in run(here, *STUDY, "out", "--shared", "bone.G", status=2).stderr


def test_an_error_that_all_specimens_may_have_does_not_average_out(here):
    write_table([{"name": i, POINTS: "points.csv"} for i in range(9)])
    run(here, *STUDY, "out", "--shared", "bone.E", "--set", "image.spacing_error=0.01")
    shared = study_of(here / "out")["parameters"]["bone.E"]
    assert shared["total_std"] == pytest.approx(0.02 * shared["value"], rel=0.05)


def test_python_takes_and_gives_a_data_frame(here):
    rows = write_cohort(4)
    rows[0] |= {"name": "=a", "group": "-x"}
    rows[1][POINTS] = "absent.csv"
    write_table(rows)
    run(here, *STUDY, "out", status=2)
    rows[2][FORCE] = np.array(json.loads(rows[2][FORCE]))
    with pytest.warns(voxfit.ResultWarning, match="absent.csv"):
        frame = voxfit.study("case.toml", pandas.DataFrame(rows).set_index("name"))
    assert list(frame.columns) == list(results(here / "out")[0])
    assert (list(frame["name"]), frame["group"][0]) == ([row["name"] for row in rows], "-x")
    assert list(frame["status"]) == [0, 2, 0, 0]
    assert frame["bone.E"][2] == float(results(here / "out")[2]["bone.E"])
    assert frame.attrs["study"]["samples"] == study_of(here / "out")["samples"]
    assert voxfit.study(CASE, "table.csv", "array", row=3)["bone.E"][0] == frame["bone.E"][2]


def test_a_study_of_format_1_is_resumed_whole(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/study-1", tmp_path / "study")
    stored = (folder / "out/study.csv").read_bytes()
    run(folder, *STUDY, "out", "--resume", "--shared", "bone.E")
    assert not stamps(folder / "out")
    now, then = pandas.read_csv(folder / "out/study.csv"), pandas.read_csv(io.BytesIO(stored))
    pandas.testing.assert_frame_equal(now[then.columns], then)
