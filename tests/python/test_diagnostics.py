"""Each warning has its code, in Python and in result.json alike."""

import pickle

import numpy as np
import pytest
import voxfit
from support import TRUTH, read_csv, read_result, run
from trials import quietly

TOP = "load.push.boundary.top"
MEASURED = "load.push.measured"
ONE_MATERIAL = {
    "all": {"grey": [1, 2], "E": {"min": 100, "max": 30000}, "nu": {"min": 0, "max": 0.45}}
}


def codes(result):
    stored = result.data["diagnostics"]
    assert [(own["code"], own["text"]) for own in stored] == [
        (own.code, own.text) for own in result.diagnostics
    ]
    assert [own["text"] for own in stored] == result.data["warnings"] == result.warnings
    return {own["code"] for own in stored}


def test_a_sound_fit_has_none(case):
    result = voxfit.fit(case)
    assert codes(result) == set()
    assert not result.has("at-bound")


@pytest.mark.parametrize(
    ("code", "overrides"),
    [
        ("assumed-sigma", {f"{TOP}.reaction": {"z": -500}}),
        ("ignored-key", {"material.hard.density": {"slope": 2}}),
        ("ignored-key", {f"{MEASURED}.surface": "z+"}),
        ("coarsened-volume", {"image.coarsen": 3}),
        ("crop-cut", {"image.crop": {"start": [0, 0, 0], "size": [7, 8, 12]}}),
        (
            "shared-reaction",
            {
                "load.push.boundary.rim": {
                    "box": [[0, -9, 7], [3, 9, 9]],
                    "displacement": {"z": -0.05},
                }
            },
        ),
        ("window-too-large", {f"{MEASURED}.window": 9}),
        ("reversed-axis", {f"{TOP}.displacement": {"z": 0.05}}),
        ("strain-scale", {f"{MEASURED}.displacement_unit": "um"}),
        ("large-strain", {f"{MEASURED}.displacement_unit": "m"}),
    ],
)
def test_of_a_case(case, code, overrides):
    assert code in codes(quietly(voxfit.check, case, overrides=overrides))


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("repeated-points", lambda columns: {k: np.tile(v, 2) for k, v in columns.items()}),
        ("missing-components", lambda columns: {k: v for k, v in columns.items() if k != "ux"}),
        (
            "zero-rows",
            lambda columns: {
                k: np.where((np.arange(len(v)) == 200) & (k[0] == "u"), 0, v)
                for k, v in columns.items()
            },
        ),
    ],
)
def test_of_the_points(case, folder, code, spoil):
    rows = read_csv(folder / "dvc.csv")
    case["load"]["push"]["measured"]["file"] = spoil({key: rows[key] for key in rows.dtype.names})
    assert codes(quietly(voxfit.check, case)) == {code}


@pytest.mark.parametrize(
    ("wanted", "overrides"),
    [
        ({"at-bound"}, {"material.soft.nu": {"min": 0.1, "max": 0.3}}),
        ({"high-chi2"}, {f"{MEASURED}.sigma": 5e-5}),
        ({"structured-residuals", "halves-disagree"}, {"material": ONE_MATERIAL}),
        ({"amplitude-mismatch"}, {f"{TOP}.displacement": {"z": -0.045}}),
        ({"reaction-mismatch"}, {f"{TOP}.reaction": {"z": 500, "sigma": 1}}),
        (
            {"not-identifiable", "open-combination"},
            {TOP: {"face": "z+", "displacement": {"z": -0.05}}},
        ),
        ({"single-point-front"}, {"search.algorithm": "nsga2"}),
        ({"search-not-converged", "solve-not-converged"}, {"solver.max_iterations": 1}),
    ],
)
def test_of_a_fit(case, wanted, overrides):
    result = quietly(voxfit.fit, case, overrides=overrides)
    assert wanted <= codes(result)
    assert all(map(result.has, wanted))


def test_of_a_sweep_and_a_reduced_model(case):
    robust = {f"{MEASURED}.loss": "huber"}
    stopped = quietly(voxfit.sweep, case, sobol=8, overrides=robust, time_limit=0)
    assert {"weighted-chi2", "basis-not-converged", "sweep-incomplete", "time-limit"} <= codes(
        stopped
    )
    model = quietly(voxfit.ReducedModel, case, overrides=robust)
    assert [own.code for own in model.diagnostics] == ["weighted-chi2"]
    assert model.has("weighted-chi2")


def test_a_python_warning_has_its_code(case):
    with pytest.warns(voxfit.ResultWarning) as caught:
        result = voxfit.solve(case, values={**TRUTH, "hard.nu": 0.1})
    assert [own.message.code for own in caught] == ["ignored-value"]
    assert pickle.loads(pickle.dumps(result)).diagnostics == result.diagnostics


def test_a_complete_run_that_is_resumed_keeps_its_codes_and_adds_to_them(folder):
    narrow = "material.soft.nu={min=0.1,max=0.3}"
    run(folder, "fit", "case.toml", "-o", "out", "--no-fields", "--set", narrow)
    first = [own["code"] for own in read_result(folder / "out")["diagnostics"]]
    assert "at-bound" in first
    overrides = {"material.soft.nu": {"min": 0.1, "max": 0.3}}
    resumed = quietly(voxfit.fit, "case.toml", "out", resume=True, overrides=overrides)
    assert codes(resumed) == {*first, "missing-files"}
