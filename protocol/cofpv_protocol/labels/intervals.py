"""A table with named columns and a row for each stretch of time: a spreadsheet, or ELAN's with a column a tier."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cofpv_protocol.labels.label import GAZE_WORDS, Label, Reading
from cofpv_protocol.labels.sheet import Row, Table
from cofpv_protocol.labels.times import UNITS, TimeColumn, refuse_mixed_marks, refuse_thousands_marks, unnamed_unit

# Column names, the best first.
TIER_NAMES = ("tier", "tier name", "wearer", "person", "who", "gazer", "participant", "subject", "column")
VALUE_NAMES = ("target", "gazee", "other", "value", "annotation", "label", "code", "code01", "behavior", "behaviour")
KIND_NAMES = ("kind", "act")
NO_NAMES = "has no row that names the columns. They are wearer, target, start_s and end_s, in any order"

_START, _END, _DURATION = (
    re.compile(f"(?:{name}){UNITS}") for name in ("start|begin|onset", "end|stop|offset", "duration")
)


def names_intervals(header: Row) -> bool:
    starts, ends, durations = _time_columns(header)
    return bool(starts and (ends or durations))


def intervals(table: Table, reading: Reading) -> Iterator[Label]:
    starts, ends, durations = _time_columns(table.header)
    spans_s = spans(table.rows, starts[0], (ends or durations)[0], reading, end_is_duration=not ends)
    tier, value, kind = (table.column(*choices) for choices in (TIER_NAMES, VALUE_NAMES, KIND_NAMES))
    if tier is not None and value is not None:
        for row, span_s in zip(table.rows, spans_s, strict=True):
            about_gaze = kind is None or row[kind].casefold() in GAZE_WORDS
            yield Label(row[tier] if about_gaze else f"{row[kind or 0]}@{row[tier]}", row[value], row.place, span_s)
        return
    if tier is not None or value is not None:
        raise ValueError(
            f"needs a column that is named one of: {', '.join(VALUE_NAMES if value is None else TIER_NAMES)}"
        )
    taken = {column.index for column in starts + ends + durations}
    tiers = {
        index: name for index in range(len(table.header.cells)) if index not in taken and (name := table.header[index])
    }
    if not tiers:
        raise ValueError("has times, but no columns named wearer and target")
    for row, span_s in zip(table.rows, spans_s, strict=True):
        for index, cell in enumerate(row.cells):
            if cell and index in tiers and (written := row[index]):
                yield Label(tiers[index], written, row.place, span_s)


def spans(
    rows: list[Row], start: TimeColumn, end: TimeColumn, reading: Reading, end_is_duration: bool = False
) -> list[tuple[float, float]]:
    """Each row's start and end, in seconds."""

    def read(start: TimeColumn, end: TimeColumn) -> list[tuple[float, float]]:
        times_s = ((start.seconds(row), end.seconds(row)) for row in rows)
        return [(start_s, end_s + start_s * end_is_duration) for start_s, end_s in times_s]

    found = read(start, end)
    refuse_mixed_marks(rows, start, end)
    unnamed = [column for column in (start, end) if column.unit is None]
    whole = all(
        ":" not in row[start.index] and not (span[0] % 1 or span[1] % 1) for row, span in zip(rows, found, strict=True)
    )
    if len(unnamed) == 2 and not whole:
        refuse_thousands_marks(rows, start, end)
    if rows and len(unnamed) == 2 and whole and unnamed_unit(found, reading) == "ms":
        return read(replace(start, unit="ms"), replace(end, unit="ms"))
    return found


def _time_columns(header: Row) -> list[list[TimeColumn]]:
    names = header.names
    return [
        [TimeColumn(index, match["unit"]) for index, name in enumerate(names) if (match := pattern.fullmatch(name))]
        for pattern in (_START, _END, _DURATION)
    ]
