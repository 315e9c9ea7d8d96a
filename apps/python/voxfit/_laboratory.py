"""The instruments of a virtual experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from . import _core


@dataclass(frozen=True, kw_only=True)
class Laboratory:
    """The flags of `voxfit simulate`. "Voxel" is the scan's, and None leaves a flag's default."""

    voxel: float | None = None
    """In mm; twice the specimen's."""
    offset: Sequence[float] | None = None
    """Of the grid, from 0 to 1 voxel; drawn."""
    margin: int | None = None
    """Voxels of air on each side; 6."""
    blur: float | None = None
    """A Gaussian's sigma in mm; 0.7 voxel."""
    void_grey: float | None = None
    """9000."""
    solid_grey: float | None = None
    """31000."""
    greys: Mapping[str, float] | None = None
    """By material, in place of `solid_grey`."""
    grey_noise: float | None = None
    """Relative to the contrast between solid and void; 0.05."""
    grey_noise_length: float | None = None
    """The sigma in mm of a Gaussian that correlates the noise; 0."""
    mineralisation: float | None = None
    """The relative standard deviation of the solid's contrast; 0."""
    mineralisation_length: float | None = None
    """The sigma in mm of the Gaussian that smooths it; 5 voxels."""
    shift: Sequence[float] | None = None
    """From the unloaded scan to a later one, in mm; drawn for each scan."""
    turn: Sequence[float] | None = None
    """Likewise, as a rotation vector in degrees about the specimen's centre."""
    points: int | None = None
    """Drawn in the solid, where there is no probe; 3000."""
    point_noise: float | None = None
    """In mm; 0.02 voxel."""
    force_noise: float | None = None
    """Relative; 0.005."""


def make_laboratory(laboratory: Laboratory) -> _core.Laboratory:
    made = _core.Laboratory()
    for key, value in vars(laboratory).items():
        if value is None:
            continue
        try:
            setattr(made, key, dict(value) if isinstance(value, Mapping) else value)
        except TypeError:
            raise ValueError(f"{key}: cannot be {value!r}") from None
    return made
