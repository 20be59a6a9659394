"""Datavyu's exports, by cell or by frame. Each of its columns has a group of the table's, in milliseconds."""

from collections.abc import Iterator

from cofpv_protocol.labels.intervals import TIER_NAMES, VALUE_NAMES
from cofpv_protocol.labels.label import Label, Reading
from cofpv_protocol.labels.sheet import Row, Table
from cofpv_protocol.labels.times import TimeColumn

OF_THE_CELL = ("ordinal", "onset", "offset")


def names_cells(header: Row) -> bool:
    return bool(_groups(header))


def cells(table: Table, reading: Reading) -> Iterator[Label]:
    groups = _groups(table.header)
    last = max(index for group in groups.values() for index in group.values())
    if table.column("nframe") is not None and table.rows and all(len(row.cells) <= last for row in table.rows):
        raise ValueError(
            "has rows that are shorter than its header, as Datavyu writes them when a column has no cells. "
            "Delete that column and export again"
        )
    for name, group in groups.items():
        onset, offset = TimeColumn(group["onset"], "ms"), TimeColumn(group["offset"], "ms")
        codes = {code: index for code, index in group.items() if code not in OF_THE_CELL}
        who = next((codes.pop(code) for code in TIER_NAMES if code in codes and len(codes) > 1), None)
        main = next((code for code in VALUE_NAMES if code in codes), next(iter(codes)) if len(codes) == 1 else None)
        before: list[str] = []
        for row in table.rows:
            if onset.index >= len(row.cells) or not row[onset.index]:
                continue
            if before != (before := [row[index] for index in group.values()]):  # by frame, each cell is repeated
                tier, span_s = name if who is None else row[who], (onset.seconds(row), offset.seconds(row))
                span = span_s if span_s[1] else None  # an offset that was never set is 0
                for code, index in codes.items():
                    yield Label(tier if code == main else f"{tier:.200}.{code:.200}", row[index], row.place, span)


def _groups(header: Row) -> dict[str, dict[str, int]]:
    """From names such as "A_gaze.onset": by Datavyu's column, the place of each of its parts."""
    groups: dict[str, dict[str, int]] = {}
    spelt: dict[str, str] = {}
    for index in range(len(header.cells)):
        name, dot, part = header[index].rpartition(".")
        if dot:
            groups.setdefault(spelt.setdefault(name.casefold(), name), {})[part.casefold()] = index
    return {name: group for name, group in groups.items() if {"onset", "offset"} <= group.keys()}
