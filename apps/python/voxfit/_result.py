"""What a command gives back."""

import json
import math
import pathlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Volume
from ._diagnostics import Diagnosed, Diagnostic
from ._options import Path


@dataclass(frozen=True)
class Estimate:
    """A fitted value. `std` is infinite where the data say nothing."""

    value: float
    std: float
    identifiable: bool = True
    at_bound: bool = False
    spread: float | None = None
    """Half the largest difference between refits on two halves of the points."""
    interval: tuple[float, float] | None = None
    """The posterior's 95%, where `search.samples` asks for one."""
    total_std: float | None = None
    """The standard error to quote. None where `search.budget` is false."""
    budget: dict[str, float] = field(default_factory=dict, hash=False)
    """Its parts by their causes. Their squares add up to its square."""

    @property
    def largest_part(self) -> str | None:
        """The cause that the `budget` would gain most from."""
        return max(self.budget, key=self.budget.__getitem__, default=None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Release 1 pickled no budget.
        self.__dict__.update({"budget": {}, **state})


def _error(value: float | None) -> float:
    return math.inf if value is None else value


def _estimates(members: dict[str, Any]) -> dict[str, Estimate]:
    return {
        name: Estimate(
            math.nan if own["value"] is None else own["value"],
            _error(own["std"]),
            own.get("identifiable", True),
            own.get("at_bound", False),
            own.get("spread"),
            tuple(own["posterior"]["interval"]) if "posterior" in own else None,
            _error(own["total_std"]) if "total_std" in own else None,
            {part: _error(std) for part, std in own.get("budget", {}).items()},
        )
        for name, own in members.items()
    }


class Result(Diagnosed):
    """Prints as the command line's summary. A pickled one keeps all but its fields and report."""

    def __init__(self, outcome: _core.Outcome) -> None:
        super().__init__(outcome.diagnostics)
        self._outcome: _core.Outcome | None = outcome
        self.summary: str = outcome.summary
        self.json: str = outcome.json
        self.data: dict[str, Any] = json.loads(self.json)
        """All of result.json."""
        self.converged: bool = self.data["converged"]
        self.parameters: dict[str, Estimate] = _estimates(self.data["parameters"])
        self.combinations: dict[str, Estimate] = _estimates(self.data.get("combinations", {}))
        """Ratios of moduli that the data fix, although the moduli are open."""
        self.chi2: float | None = self.data.get("misfit", {}).get("chi2")
        self.reactions: dict[str, dict[str, NDArray[np.float64]]] = {
            name: {
                boundary: np.array(force, float) for boundary, force in load["reactions"].items()
            }
            for name, load in self.data.get("loads", {}).items()
            if "reactions" in load
        }
        """By load and boundary."""
        self.tables: dict[str, dict[str, NDArray[np.float64]]] = {
            name: {heading: np.frombuffer(values) for heading, values in columns}
            for name, columns in outcome.take_tables().items()
        }
        """The columns of each CSV file, by its name without ".csv"."""

    @property
    def load_parameters(self) -> dict[str, dict[str, Estimate]]:
        """With several measured loads: by load, the parameters that it fixes alone."""
        loads = self.data.get("loads", {})
        return {
            name: _estimates(own["parameters"])
            for name, own in loads.items()
            if "parameters" in own
        }

    @property
    def homogenised(self) -> dict[str, Any]:
        """Of `homogenise`: that part of result.json, with its 6 x 6 matrices as arrays.

        Its "material" has the keys of a case's material, but for what claims the voxels.
        """
        if "homogenised" not in self.data:
            raise AttributeError("only homogenise gives an apparent stiffness")
        own: dict[str, Any] = self.data["homogenised"]
        return own | {key: np.array(own[key]) for key in ("stiffness", "voigt", "reuss")}

    def __repr__(self) -> str:
        return self.summary.rstrip()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_outcome": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Release 1 pickled its warnings without codes.
        uncoded = [Diagnostic("uncoded", text) for text in state["warnings"]]
        self.__dict__.update({"diagnostics": uncoded, **state})

    def field(self, name: str, load: str | None = None) -> NDArray[np.float32]:
        """A field over the solid's bounding box, indexed [z, y, x], with NaN in the void.

        "displacement" is at the nodes. "material", "strain", "stress", "von_mises",
        "strain_energy_density", "modulus" and the .vti's other cell arrays are at the voxels'
        centres. Components come last, and a tensor's are xx, yy, zz, xy, yz, xz. The only load
        needs no name.
        """
        return self.volume(name, load).array

    def volume(self, name: str, load: str | None = None) -> Volume:
        """The same field, with its place in space."""
        if load is None and len(self.reactions) > 1:
            raise ValueError(f"name one of the loads: {', '.join(self.reactions)}")
        image = self._own().field(next(iter(self.reactions), "") if load is None else load, name)
        array = np.asarray(image).reshape(image.shape if image.shape[3] > 1 else image.shape[:3])
        return Volume(array, image.spacing, image.origin, image.axes)

    def write_report(self, file: Path) -> None:
        """Writes the page that an output folder gets as report.html."""
        pathlib.Path(file).write_text(self._own().report(), encoding="utf-8")

    def _own(self) -> _core.Outcome:
        if self._outcome is None:
            raise ValueError(
                "a pickled result has no fields and no report; give the run an output folder"
            )
        return self._outcome
