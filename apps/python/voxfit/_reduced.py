"""The reduced model, for other optimisers and samplers."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._diagnostics import Diagnosed, warn_of
from ._options import Case, Settings, make_options

Floats = NDArray[np.float64]
Sets = ArrayLike | Mapping[str, ArrayLike]


class ReducedModel(Diagnosed):
    """A case's misfit and forces for any parameters within its ranges, at microseconds a set.

    Building it takes the full solves of a sweep. A set is the values of `names`, along the last
    axis of an array. The other axes are a batch, and the answers have their shape. A dict or a
    DataFrame is matched by name.
    """

    def __init__(self, case: Case, *, accuracy: float = 1e-3, **settings: Unpack[Settings]) -> None:
        options = make_options(case, settings, accuracy=accuracy)
        self._model = model = _core.ReducedModel(options, settings.get("progress"))
        super().__init__(model.diagnostics)
        self.names: list[str] = [own[0] for own in model.parameters]
        self.bounds: Floats = np.array([own[1:3] for own in model.parameters])
        """A row with the ends of each range."""
        self.converged: bool = model.converged
        self.force_error: float = model.force_error
        self.chi2_error: float = model.chi2_error
        """The largest relative differences from full solves that had no say in the model."""
        self._logarithmic = np.array([own[3] for own in model.parameters])
        self._outputs = model.outputs
        warn_of(self.diagnostics, stacklevel=2)

    def evaluate(self, sets: Sets) -> dict[str, Floats]:
        """The outputs of a sweep, and each "<load>.chi2". They are NaN outside the ranges."""
        values = self._ordered(sets)
        flat = np.frombuffer(self._model.evaluate(values))
        outputs = flat.reshape(*values.shape[:-1], len(self._outputs))
        return dict(zip(self._outputs, np.moveaxis(outputs, -1, 0), strict=True))

    def __call__(self, sets: Sets) -> Floats:
        """chi2, which is infinite outside the ranges."""
        if "chi2" not in self._outputs:
            raise ValueError(
                "the case has no measurements, and so no chi2; evaluate() gives its forces"
            )
        chi2 = self.evaluate(sets)["chi2"]
        return np.where(np.isnan(chi2), np.inf, chi2)[()]

    def log_probability(self, sets: Sets) -> Floats:
        """Of the posterior, up to a constant. The prior is even in each modulus's logarithm."""
        values = self._ordered(sets)
        chi2 = self(values)
        inside = np.fmin(np.fmax(values, self.bounds[:, 0]), self.bounds[:, 1])
        prior: Floats = -np.log(inside[..., self._logarithmic]).sum(axis=-1)
        return prior - chi2 / 2

    def _ordered(self, sets: Any) -> Floats:
        if hasattr(sets, "keys"):
            if missing := [name for name in self.names if name not in sets]:
                raise ValueError(f"the sets have no {', '.join(missing)}")
            sets = np.stack(np.broadcast_arrays(*(sets[name] for name in self.names)), axis=-1)
        values = np.asarray(sets, np.float64, order="C")
        if values.shape[-1:] != (len(self.names),):
            raise ValueError(
                f"the last axis must hold {', '.join(self.names)}, and the shape is {values.shape}"
            )
        return values
