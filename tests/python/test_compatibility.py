"""Every public name of release 1's package, as programs written against it use them.

Later versions may add names, and arguments that have a default. Never take anything out of here.
"""

import dataclasses
import inspect
import math
import operator

import numpy as np
import pytest
import voxfit
from support import TRUTH

# The arguments that each took in release 1, besides the settings.
SIGNATURES = {
    "fit": "case, output=None, *, resume=False",
    "solve": "case, output=None, *, values=None, probe=None, probe_grid=None, noise=0",
    "sweep": "case, output=None, *, grid=None, sobol=None, table=None, accuracy=1e-3, resume=False",
    "check": "case, output=None",
    "Estimate": "value, std, identifiable=True, at_bound=False, spread=None, interval=None",
    "Volume": "array, spacing=None, origin=(0,0,0), axes=((1,0,0), (0,1,0), (0,0,1)), order='zyx'",
    "ReducedModel": "case, *, accuracy=1e-3",
    "ReducedModel.__call__": "self, sets",
    "ReducedModel.evaluate": "self, sets",
    "ReducedModel.log_probability": "self, sets",
    "Result.field": "self, name, load=None",
    "Result.volume": "self, name, load=None",
    "Result.write_report": "self, file",
}
SETTINGS = {
    "overrides": {"search.population": 16},
    "device": "cpu",
    "threads": 1,
    "memory": 2**30,
    "time_limit": 1e6,
    "seed": 1,
    "fields": False,
    "report": False,
    "keep_tables": True,
    "progress": lambda line: None,
}
RESULT = {
    "summary": str,
    "json": str,
    "data": dict,
    "converged": bool,
    "warnings": list,
    "parameters": dict,
    "combinations": dict,
    "chi2": float | None,
    "reactions": dict,
    "tables": dict,
}
REDUCED_MODEL = {
    "names": list,
    "bounds": np.ndarray,
    "converged": bool,
    "warnings": list,
    "force_error": float,
    "chi2_error": float,
}


def assert_attributes(value, types):
    for name, kind in types.items():
        assert isinstance(getattr(value, name), kind), name


def test_the_package_has_its_names():
    assert {name.split(".")[0] for name in SIGNATURES} | {"ResultWarning"} <= set(voxfit.__all__)
    assert issubclass(voxfit.ResultWarning, UserWarning)
    assert isinstance(voxfit.__version__, str)


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_old_call_still_binds_in_the_same_way(name):
    old = inspect.signature(eval(f"lambda {SIGNATURES[name]}: None")).parameters
    new = inspect.signature(operator.attrgetter(name)(voxfit)).parameters
    for place, before in enumerate(old.values()):
        now = new[before.name]
        if before.kind is before.POSITIONAL_OR_KEYWORD:
            assert (list(new).index(now.name), now.kind) == (place, before.kind)
        assert before.default is before.empty or now.default == before.default
    for added in (new[own] for own in new.keys() - old.keys()):
        assert added.default is not added.empty or added.kind is added.VAR_KEYWORD


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("command", "own"),
    [("fit", {}), ("solve", {"values": TRUTH}), ("sweep", {"grid": 2}), ("check", {})],
)
def test_a_command_takes_every_setting_and_its_result_has_every_attribute(command, own):
    result = getattr(voxfit, command)("case.toml", "out", **own, **SETTINGS)
    assert isinstance(result, voxfit.Result)
    assert_attributes(result, RESULT)
    assert repr(result) == result.summary.rstrip()


@pytest.mark.usefixtures("folder")
def test_what_a_result_holds_keeps_its_types():
    with pytest.warns(voxfit.ResultWarning):
        result = voxfit.fit("case.toml", overrides={"material.soft.nu": {"min": 0.1, "max": 0.3}})
    assert {type(warning) for warning in result.warnings} == {str}
    estimate = result.parameters["soft.nu"]
    assert isinstance(estimate, voxfit.Estimate)
    assert (estimate.value, estimate.at_bound, estimate.interval) == (0.3, True, None)
    assert result.reactions["push"]["top"].shape == (3,)
    assert result.tables["push.residuals"]["ux"].dtype == np.float64
    assert isinstance(result.volume("stress", "push"), voxfit.Volume)
    assert result.field("stress").shape == (12, 8, 10, 6)


def test_estimates_and_volumes_are_frozen_dataclasses():
    estimate = voxfit.Estimate(1, math.inf, False, True, 2, (0, 3))
    assert dataclasses.astuple(estimate)[:6] == (1, math.inf, False, True, 2, (0, 3))
    assert estimate in {dataclasses.replace(estimate)}
    volume = dataclasses.replace(voxfit.Volume(np.ones((1, 2, 3)), 0.5), order="xyz")
    assert (volume.array.shape, volume.spacing, volume.order) == ((1, 2, 3), 0.5, "xyz")
    assert (volume.origin, volume.axes[2]) == ((0, 0, 0), (0, 0, 1))


@pytest.mark.usefixtures("folder")
def test_a_reduced_model_takes_every_setting_and_has_every_attribute():
    assert_attributes(voxfit.ReducedModel("case.toml", accuracy=1e-2, **SETTINGS), REDUCED_MODEL)
