import concurrent.futures
import math
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading

import emcee
import numpy as np
import pytest
import scipy.optimize
import voxfit
from support import ORIGIN, SPACING, TRUTH, block, read_csv, read_result, run, write_mha

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("error::voxfit.ResultWarning"),
]

ENDLESS = {"search.evaluation": "full", "search.population": 2000, "search.polish": False}


def test_a_fit_gives_the_command_lines_numbers_and_writes_nothing(folder):
    before = set(folder.rglob("*"))
    result = voxfit.fit("case.toml", seed=3)
    assert set(folder.rglob("*")) == before

    printed = run(folder, "fit", "case.toml", "-o", "out", "--seed", 3).stdout
    expected = read_result(folder / "out")
    assert result.data["parameters"] == expected["parameters"]
    assert repr(result).splitlines()[:-1] == printed.splitlines()[:-1]
    assert result.chi2 == expected["misfit"]["chi2"]
    for name, estimate in result.parameters.items():
        assert estimate.value == expected["parameters"][name]["value"]
        assert abs(estimate.value - TRUTH[name]) < 4 * estimate.std
    for name in ("history", "push.residuals"):
        table = read_csv(folder / f"out/{name}.csv")
        assert list(result.tables[name]) == list(table.dtype.names)
        assert all((values == table[key]).all() for key, values in result.tables[name].items())


def test_arrays_give_the_same_as_files(folder, case):
    expected = voxfit.fit(folder / "case.toml").parameters
    assert voxfit.fit(case).parameters == expected

    named = read_csv("dvc.csv")
    rows = np.loadtxt("dvc.csv", delimiter=",", skiprows=1)
    images = [
        voxfit.Volume(block(), SPACING, ORIGIN),
        voxfit.Volume(block().T.astype(">u2"), SPACING, ORIGIN, order="xyz"),
        voxfit.Volume(np.asfortranarray(block(), np.float16), np.array(SPACING), np.array(ORIGIN)),
    ]
    tables = [rows, named, {key.upper(): list(named[key]) for key in reversed(named.dtype.names)}]
    for image, table in zip(images, tables, strict=True):
        arrays = {"image.file": image, "load.push.measured.file": table}
        assert voxfit.fit("case.toml", overrides=arrays).parameters == expected

    case["image"] = {
        "file": 0 * block(),
        "labels": block(),
        "spacing": np.array(SPACING),
        "origin": ORIGIN,
    }
    case["load"]["push"]["measured"]["file"] = rows
    assert voxfit.fit(case).parameters == expected


def test_masked_rows_are_failed_points():
    rows = np.ma.array(np.loadtxt("dvc.csv", delimiter=",", skiprows=1))
    rows[:5, 3] = np.ma.masked
    result = voxfit.fit("case.toml", overrides={"load.push.measured.file": rows})
    assert result.data["misfit"]["points_dropped"] == 5


def test_a_field_can_be_measured_again(folder):
    truth = voxfit.solve("case.toml", values=TRUTH, overrides={"solver.tolerance": 1e-9})
    field = truth.volume("displacement")
    write_mha(folder / "field.mha", field.array.astype(np.float64), field.spacing, field.origin)
    fits = [
        voxfit.fit(
            "case.toml",
            overrides={
                "load.push.measured": {
                    "file": file,
                    "format": "field",
                    "sigma": 1e-4,
                    "keep_zeros": True,
                }
            },
        )
        for file in (field, folder / "field.mha")
    ]
    for name, value in TRUTH.items():
        assert fits[0].parameters[name].value == pytest.approx(value, rel=1e-4)
        assert fits[0].parameters[name].value == pytest.approx(
            fits[1].parameters[name].value, rel=1e-9
        )


def test_fields_are_a_bars_closed_form(case):
    bar = np.zeros((6, 5, 4), bool)
    bar[1:, 1:, :3] = True
    bar[:, -1, 0] = False
    case["image"] = {"file": bar, "spacing": [1, 2, 3]}
    case["material"] = {"m": {"label": 1, "E": 2000, "nu": 0.25}}
    case["load"]["push"] = {
        "boundary": {
            "bottom": {"face": "z-", "displacement": {"z": 0}},
            "top": {"face": "z+", "displacement": {"z": -0.15}},
        }
    }
    result = voxfit.solve(
        case, probe=[[1, 4, 16.5], [0, 0, 99]], overrides={"solver.tolerance": 1e-9}
    )

    solid = bar[1:, 1:, :3]
    stress = result.volume("stress", "push")
    assert stress.array.shape == (*solid.shape, 6)
    assert (stress.spacing, stress.origin) == ([1, 2, 3], [0, 2, 3])
    assert (np.isnan(result.field("material")) == ~solid).all()
    assert np.allclose(stress.array[solid], [0, 0, -20, 0, 0, 0], atol=1e-4)
    assert np.allclose(result.field("strain")[solid], [0.0025, 0.0025, -0.01, 0, 0, 0], atol=1e-7)
    assert np.allclose(result.field("displacement")[:, 0, 0, 2], np.linspace(0, -0.15, 6))
    assert result.reactions["push"]["top"][2] == pytest.approx(-20 * 11 * 2)
    assert result.tables["push.probe"]["uz"] == pytest.approx([-0.15, math.nan], nan_ok=True)
    with pytest.raises(ValueError, match=r"no field 'strains'.*von_mises"):
        result.field("strains")


def test_sweep_and_check_match_the_command_line(folder):
    run(folder, "sweep", "case.toml", "-o", "out", "--grid", 3)
    expected = read_csv("out/sweep.csv")
    rows = voxfit.sweep("case.toml", grid=3).tables["sweep"]
    assert all((rows[key] == expected[key]).all() for key in expected.dtype.names)
    again = voxfit.sweep("case.toml", table={name: rows[name] for name in TRUTH}).tables["sweep"]
    assert again["push.top.fz"] == pytest.approx(rows["push.top.fz"], rel=1e-3)

    checked = voxfit.check("case.toml")
    assert checked.summary == run(folder, "check", "case.toml").stdout
    assert checked.data["model"]["elements"] == np.count_nonzero(block())


def test_a_run_with_a_folder_writes_it_and_resumes(folder):
    first = voxfit.fit("case.toml", "out", fields=False)
    assert read_result(folder / "out") == first.data
    assert sorted(first.data["files"]) == [
        "history.csv",
        "push.residuals.csv",
        "report.html",
        "run.h5",
    ]
    again = voxfit.fit("case.toml", "out", resume=True, fields=False)
    assert again.parameters == first.parameters
    with pytest.raises(ValueError, match="only in its folder"):
        again.field("stress")
    solved = [voxfit.solve("case.toml", values=own) for own in (first, "out/result.json")]
    assert solved[0].chi2 == solved[1].chi2 == pytest.approx(first.chi2, abs=0.5)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("material.soft.nu", 0.5),
        ("image.fil", "a.mha"),
        ("image.file", "none.mha"),
        ("load.push.measured.unit", "m"),
    ],
)
def test_bad_input_has_the_command_lines_message(folder, key, value):
    printed = run(folder, "fit", "case.toml", "-o", "out", "--set", f"{key}={value}", status=2)
    with pytest.raises(ValueError, match=r".") as raised:
        voxfit.fit("case.toml", overrides={key: value})
    assert f"voxfit: {raised.value}\n" == printed.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"overrides": {"image.file": block()}}, "no voxel size"),
        ({"overrides": {"image.file": block()[0]}}, r"\[z, y, x\]"),
        ({"overrides": {"image.file": block().astype(complex)}}, "real numbers"),
        ({"overrides": {"image.file": block()[:0]}}, "0 voxels along an axis"),
        ({"overrides": {"image.file": voxfit.Volume(block(), math.nan)}}, "spacing"),
        ({"overrides": {"image.file": voxfit.Volume(block(), (1, 2))}}, "spacing"),
        ({"overrides": {"image.file": np.ma.masked_equal(block(), 0)}}, "masked"),
        ({"overrides": {"load.push.measured.file": np.ones((6, 9))}}, "rows of x, y, z, ux"),
        ({"overrides": {"load.push.measured.file": np.ones((0, 6))}}, "no rows"),
        (
            {"overrides": {"load.push.measured.file": {"x": [1], "y": [1], "z": [1, 2]}}},
            "equally many",
        ),
        ({"overrides": {"load.push.measured.file": {"x": [1j]}}}, "real numbers"),
        ({"overrides": {"load.push.measured.file": {"a": [1]}}}, "no header line has the column"),
        ({"overrides": {"material.soft.nu": None}}, "cannot hold None"),
        ({"overrides": {"material..E": 1}}, "not a TOML path"),
        ({"threads": -1}, "--threads"),
        ({"seed": -1}, "seed"),
        ({"time_limit": math.nan}, "--time-limit"),
        ({"resume": True}, "needs an output folder"),
    ],
)
def test_bad_arguments_are_value_errors(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        voxfit.fit("case.toml", **arguments)


def test_a_dicts_message_names_the_key(case):
    case["material"]["soft"]["E"] = -1
    with pytest.raises(ValueError, match=r"^material\.soft\.E: a Young's modulus must be positive"):
        voxfit.check(case)
    with pytest.raises(TypeError, match="thread"):
        voxfit.check(case, thread=1)


def test_a_run_that_does_not_converge_warns():
    with pytest.warns(voxfit.ResultWarning, match="did not converge") as caught:
        result = voxfit.solve("case.toml", values=TRUTH, overrides={"solver.max_iterations": 1})
    assert not result.converged
    assert caught[0].filename == __file__


def test_ctrl_c_stops_a_fit(folder):
    # Its put() runs no Python code, so only the library can notice the signal.
    lines = queue.SimpleQueue()

    def interrupt():
        lines.get()
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        voxfit.fit("case.toml", "out", overrides=ENDLESS, time_limit=120, progress=lines.put)
    assert not (folder / "out/result.json").exists()
    assert voxfit.fit("case.toml", "out").converged


@pytest.fixture
def no_forced_switches():
    """Another thread then runs only where the present one gives up the GIL."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("no_forced_switches")
def test_the_gil_is_free_between_two_progress_lines():
    started, answered = threading.Event(), threading.Event()

    def answer():
        started.wait()
        answered.set()

    def watch(_line):
        if answered.is_set():
            raise InterruptedError
        started.set()

    threading.Thread(target=answer, daemon=True).start()
    with pytest.raises(InterruptedError):
        voxfit.fit("case.toml", overrides=ENDLESS, time_limit=120, progress=watch)


def fit_with_seed(seed):
    return voxfit.fit("case.toml", f"out{seed}", seed=seed, threads=2)


def test_specimens_can_be_fitted_on_threads_and_in_forked_processes():
    expected = [fit_with_seed(seed).parameters for seed in range(4)]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert [result.parameters for result in pool.map(fit_with_seed, range(4))] == expected
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.map_async(fit_with_seed, range(4)).get(timeout=120)
    assert [result.parameters for result in results] == expected
    with pytest.raises(ValueError, match="pickled"):
        pickle.loads(pickle.dumps(results[0])).field("stress")


def test_the_reduced_model_agrees_with_solves_in_any_batch():
    model = voxfit.ReducedModel("case.toml", overrides={"load.push.measured.rigid_motion": False})
    assert model.names == list(TRUTH)
    sets = np.random.default_rng(0).uniform(*model.bounds.T, (2, 3, 3))
    outputs = model.evaluate(sets)
    assert (outputs["push.chi2"] == model(sets)).all()
    for index in np.ndindex(2, 3):
        values = dict(zip(model.names, sets[index], strict=True))
        full = voxfit.solve(
            "case.toml", values=values, overrides={"load.push.measured.rigid_motion": False}
        )
        assert model(sets[index]) == pytest.approx(full.chi2, rel=1e-2)
        assert outputs["push.top.fz"][index] == pytest.approx(
            full.reactions["push"]["top"][2], rel=1e-3
        )

    outside = [[999, 1500, 0.3], [9000, 1500, math.nan], [-5, 1500, 0.3]]
    assert (model(outside) == math.inf).all()
    assert (model.log_probability(outside) == -math.inf).all()
    assert model(np.empty((0, 3))).shape == (0,)
    with pytest.raises(ValueError, match="the last axis"):
        model(np.ones((3, 2)))


def test_scipy_and_emcee_find_the_fits_values_and_error_bars():
    estimates = voxfit.fit("case.toml").parameters.values()
    values, errors = np.array([(own.value, own.std) for own in estimates]).T
    model = voxfit.ReducedModel("case.toml")
    best = scipy.optimize.differential_evolution(
        lambda x: model(x.T),
        model.bounds,
        vectorized=True,
        updating="deferred",
        tol=1e-6,
        seed=0,
        polish=False,
    )
    assert np.abs((best.x - values) / errors).max() < 0.1

    sampler = emcee.EnsembleSampler(64, 3, model.log_probability, vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(values + 0.1 * errors * np.random.default_rng(0).normal(size=(64, 3)), 700)
    assert sampler.get_chain(discard=200, flat=True).std(axis=0) == pytest.approx(errors, rel=0.12)
