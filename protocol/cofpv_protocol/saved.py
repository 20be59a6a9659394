"""State that outlives its process, as msgpack. A record is a dataclass whose annotations say what each field may hold.

    terms: Annotated[Array, numbers((14,), 100)]

As on the wire, a field can be added, with a default, and one that we do not know is passed over.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgpack
import numpy as np
from numpy.typing import DTypeLike, NDArray

from cofpv_protocol.codec import BadMessage, Reader, from_fields

NUMBER_TYPES = ("<f8", "<f4", "<i8", "<i4", "|u1", "|b1")
MOST_ITEMS = 1 << 20  # in one list
UNIT_ERROR = 1e-3

Shape = tuple[int | range, ...]
Record = TypeVar("Record")


def pack(record: object) -> bytes:
    packed: bytes = msgpack.packb(record, default=_plain)
    return packed


def unpack(kind: type[Record], packed: bytes) -> Record:
    """Raises BadMessage unless every field is as its annotation says, and the record's `__post_init__` agrees."""
    try:
        fields = msgpack.unpackb(packed, max_array_len=MOST_ITEMS, max_map_len=MOST_ITEMS)
    except (ValueError, msgpack.UnpackException) as error:
        raise BadMessage(f"not a valid {kind.__name__}: it is cut off or damaged") from error
    return from_fields(kind, fields)


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"expected {what}")


def within(least: float, most: float) -> Reader:
    """A number, which must be whole if `least` is."""

    def read(value: Any) -> Any:
        require(type(value) in (int, type(least)) and least <= value <= most, f"a number from {least} to {most}")
        return type(least)(value)

    return read


def numbers(shape: Shape, most: float, dtype: DTypeLike = float, gaps: bool = False) -> Reader:
    """An array of numbers no further than `most` from 0; with `gaps`, NaN too."""

    def read(value: Any) -> NDArray[Any]:
        array = array_from(value)
        fits = array.ndim == len(shape) and all(
            size in wanted if isinstance(wanted, range) else size == wanted
            for size, wanted in zip(array.shape, shape, strict=True)
        )
        require(fits and array.dtype.kind == np.dtype(dtype).kind, f"{np.dtype(dtype)} in the shape {shape}")
        with np.errstate(invalid="ignore"):
            wide = array.astype(float)
            require(((np.abs(wide) <= most) | (gaps & np.isnan(wide))).all(), f"numbers within {most} of 0")
        return np.array(array, dtype, order="C")

    return read


def units(shape: Shape) -> Reader:
    """Unit vectors or quaternions, along the last axis."""
    any_length = numbers(shape, 2)

    def read(value: Any) -> NDArray[Any]:
        array: NDArray[Any] = any_length(value)
        require((np.abs(np.linalg.norm(array, axis=-1) - 1) < UNIT_ERROR).all(), "a length of 1")
        return array

    return read


def table(dtype: np.dtype[Any], most_rows: int, most: float, wider: Mapping[str, float]) -> Reader:
    """A structured array, column by column. A column that is absent is 0, and those in `wider` have their own limit."""

    def read(columns: Any) -> NDArray[Any]:
        require(type(columns) is dict and columns, "a table")
        shape = array_from(next(iter(columns.values()))).shape
        require(shape and shape[0] <= most_rows, f"at most {most_rows} rows")
        rows = np.zeros(shape[0], dtype)
        for name in columns.keys() & set(dtype.names or ()):
            rows[name] = numbers(rows[name].shape, wider.get(name, most), dtype[name].base)(columns[name])
        return rows

    return read


def array_from(value: Any) -> NDArray[Any]:
    """An array as it is, or as it was packed: the type of its numbers, its shape and its bytes."""
    if type(value) is np.ndarray:
        return value
    require(type(value) is list and [*map(type, value)] == [str, list, bytes], "an array")
    number_type, shape, content = value
    require(number_type in NUMBER_TYPES and all(type(size) is int and size >= 0 for size in shape), "an array")
    return np.frombuffer(content, number_type).reshape(shape)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        return vars(value)
    if value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    return [value.dtype.str, value.shape, value.tobytes()]
