"""Arrays that stand in for files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core

# In the order of Image::Voxels.
_PIXEL_TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
_WIDENED = {"b1": "u1", "f2": "f4"}


@dataclass(frozen=True, eq=False)
class Volume:
    """An image with its place in space.

    `array` is indexed [z, y, x], as tifffile and SimpleITK give it, or with `order="xyz"` as
    nibabel does. The components of a vector or a tensor come last. The rest is always (x, y, z):
    the voxel's size in mm, the centre of the first voxel, and the direction of each index. Those
    are the rows of `axes`, so transpose an affine's matrix or SimpleITK's direction.
    """

    array: NDArray[Any]
    spacing: float | Sequence[float] | None = None
    origin: Sequence[float] = (0, 0, 0)
    axes: Sequence[Sequence[float]] = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    order: Literal["zyx", "xyz"] = "zyx"


def add_image(options: _core.Options, name: str, image: Any) -> None:
    volume = image if isinstance(image, Volume) else Volume(image)
    if np.ma.is_masked(volume.array):
        raise ValueError(f"{name}: has masked voxels; say what they hold, with .filled()")
    array = np.asarray(volume.array)
    code = array.dtype.str[1:]
    code = _WIDENED.get(code, code)
    if array.ndim not in (3, 4) or code not in _PIXEL_TYPES:
        raise ValueError(
            f"{name}: must be real numbers indexed [z, y, x], not {array.dtype} {array.shape}"
        )
    if volume.order not in ("zyx", "xyz"):
        raise ValueError(f'{name}: the order must be "zyx" or "xyz", not {volume.order!r}')
    array = np.ascontiguousarray(array if volume.order == "zyx" else array.swapaxes(0, 2), code)
    if (np.shape(volume.origin), np.shape(volume.axes)) != ((3,), (3, 3)):
        raise ValueError(f"{name}: needs three numbers for its origin, and for each of three axes")
    spacing = None
    if volume.spacing is not None:
        if np.shape(volume.spacing) not in ((), (3,)) or not np.all(np.greater(volume.spacing, 0)):
            raise ValueError(f"{name}: the spacing must be one or three numbers above 0")
        spacing = np.broadcast_to(volume.spacing, 3).tolist()
    shape = (*array.shape, 1)[:4]
    options.add_image(
        name, array, _PIXEL_TYPES.index(code), shape, spacing, volume.origin, volume.axes
    )


def add_table(options: _core.Options, name: str, table: Any, headings: Sequence[str] = ()) -> None:
    """Takes named columns, or rows of the given headings."""
    names = table.keys() if hasattr(table, "keys") else np.asanyarray(table).dtype.names
    if names is not None:
        columns = {str(key): table[key] for key in names}
    elif headings and np.shape(table)[1:] == (len(headings),):
        columns = dict(zip(headings, np.asanyarray(table).T, strict=True))
    else:
        rows = f"rows of {', '.join(headings)}, or " if headings else ""
        raise ValueError(f"{name}: must be {rows}a dict of columns, not of shape {np.shape(table)}")
    numbers = {key: _numbers(name, key, column) for key, column in columns.items()}
    options.add_table(name, list(numbers), list(numbers.values()))


def _numbers(name: str, heading: str, column: Any) -> NDArray[np.float64]:
    values: NDArray[Any] = np.ma.asarray(column)
    if values.dtype.kind in "OSU":
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError):
            # As in a file, a column of words is an error only where it is used.
            values = np.full(values.shape, np.nan)
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise ValueError(f"{name}: the column '{heading}' must be one list of real numbers")
    return np.ascontiguousarray(np.ma.filled(values.astype(np.float64), np.nan))
