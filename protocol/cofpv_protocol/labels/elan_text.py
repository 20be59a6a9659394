"""ELAN's tab-delimited export with no column names.

A row has the tier, perhaps a participant, the begin, end and duration in each chosen notation, and then the value.
"""

import re
from collections.abc import Iterator

from cofpv_protocol.labels.intervals import NO_NAMES, spans
from cofpv_protocol.labels.label import Label, Reading
from cofpv_protocol.labels.sheet import Row, Table
from cofpv_protocol.labels.times import TIMECODE, TimeColumn, parse_seconds

NOTATIONS = ("hh mm ss", "s", "ms", "frames")  # the best first
MEDIA_LINE = re.compile(r" -- offset: (\d{1,12})")
MOST_TIME_COLUMNS = 20
SAMPLE_ROWS = 5000  # from which the layout is worked out
ROUNDING_S = 0.0025


def first_row(rows: list[Row]) -> Row | None:
    """None if there is no row with times, or if a row above it names its columns in words that we do not know."""
    for at, row in enumerate(rows):
        if sum(_notation(row[index]) is not None for index in range(1, len(row.cells))) >= 2:
            return None if at and _filled(rows[at - 1]) >= _filled(row) else row
    return None


def annotations(table: Table, reading: Reading) -> Iterator[Label]:
    rows = table.rows[:: 1 + len(table.rows) // SAMPLE_ROWS]
    columns: dict[str, list[int]] = {}
    for index in range(1, min(len(table.header.cells) - 1, MOST_TIME_COLUMNS)):
        found = {_notation(row[index]) for row in rows}
        if None not in found:
            columns.setdefault(next(notation for notation in NOTATIONS if notation in found), []).append(index)
    for written, indices in columns.items():
        if indices[0] == 1 and _is_participant(rows, [TimeColumn(index, written) for index in indices]):
            del indices[0]
    notation = next((notation for notation in NOTATIONS if len(columns.get(notation, ())) >= 2), None)
    if notation is None:
        raise ValueError(f"{NO_NAMES}. From ELAN, include the begin time and the end time")
    start, end, *more = (TimeColumn(index, notation) for index in columns[notation])
    parts = 3 if more and _is_duration(rows, start, end, more[0]) else 2
    value = 1 + max(indices[parts - 1] for indices in columns.values() if len(indices) >= parts)
    if notation == "s":  # or milliseconds, to which a script has added ".0"
        start, end = TimeColumn(start.index), TimeColumn(end.index)
    for row, span_s in zip(table.rows, spans(table.rows, start, end, reading), strict=True):
        yield Label(row[0], row[value], row.place, span_s)


def refuse_media_offset(titles: list[Row]) -> None:
    """ELAN adds the first video's offset to the exported times or not, as the coder chooses, and does not say which."""
    lines = (found for row in titles if (found := MEDIA_LINE.search(row[0])))
    if (first := next(lines, None)) and int(first[1]):
        raise ValueError(
            f"says that its video has an offset of {first[1]} ms, but not whether the times include it. Give the .eaf "
            "file; or export with the master media's offset added, and without the media files' names"
        )


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _notation(cell: str) -> str | None:
    if parse_seconds(cell) is None:
        return "frames" if TIMECODE.fullmatch(cell) else None
    return "hh mm ss" if ":" in cell else "ms" if cell.isdecimal() else "s"


def _is_participant(rows: list[Row], columns: list[TimeColumn]) -> bool:
    """Whether the first of these columns is a participant's number: the same throughout each tier, and not needed."""
    if len({(row[0], row[1]) for row in rows}) > len({row[0] for row in rows}):
        return False
    return len(columns) > 3 or (len(columns) == 3 and not _is_duration(rows, *columns)) or len(columns) == 1


def _is_duration(rows: list[Row], start: TimeColumn, end: TimeColumn, duration: TimeColumn) -> bool:
    return all(abs(end.seconds(row) - start.seconds(row) - duration.seconds(row)) < ROUNDING_S for row in rows)
