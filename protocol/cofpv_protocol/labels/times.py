"""A table's times, in whichever notation and unit its maker chose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from cofpv_protocol.labels.label import Reading
from cofpv_protocol.labels.sheet import Row

UNITS = r"(?: time)?(?: (?P<unit>s|sec|secs|seconds|ms|msec|milliseconds|ss msec|hh mm ss(?: ms)?|pal|ntsc))?"
MILLISECONDS = ("ms", "msec", "milliseconds")
PAL_HZ, NTSC_HZ = 25, 30000 / 1001
# The median length of labels in whole numbers: looks last some tenths of a second to some seconds.
SURELY_SECONDS, SURELY_MILLISECONDS = 10, 200
USUAL_REACH_S = 3600  # where the session's length is not known

_TIME = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?)")
TIMECODE = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[:;](\d\d\d?)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WIDE_MARKS = str.maketrans("．，：", ".,:")  # of an East Asian keyboard, whose digits Python reads
_MAX_TIME_CHARACTERS = 40


def parse_seconds(text: str) -> float | None:
    """From 83.5, 83,5, 1:23.5 or 00:01:23.500; or Datavyu's 00:01:23:500."""
    if len(text) > _MAX_TIME_CHARACTERS:
        return None
    text = text if text.isascii() else text.translate(_WIDE_MARKS)
    if time := _TIME.fullmatch(text):
        return int(time[1] or 0) * 3600 + int(time[2] or 0) * 60 + float(time[3].replace(",", "."))
    if (code := TIMECODE.fullmatch(text)) and len(code[4]) == 3:
        return int(code[1]) * 3600 + int(code[2]) * 60 + float(f"{code[3]}.{code[4]}")
    return None


@dataclass(frozen=True)
class TimeColumn:
    index: int
    unit: str | None = None

    def seconds(self, row: Row) -> float:
        cell = row[self.index]
        if (number := parse_seconds(cell.removeprefix("-"))) is None:
            return self._by_frames(row.line, cell)
        number = -number if cell[0] == "-" else number
        if ":" in cell or self.unit not in MILLISECONDS:
            return number
        if _THOUSANDS.fullmatch(cell):
            raise ValueError(
                f'line {row.line}: "{cell}" ms may have a thousands mark or a decimal one. Write it with neither'
            )
        return number / 1000

    def _by_frames(self, line: int, cell: str) -> float:
        if not (code := TIMECODE.fullmatch(cell)):
            raise ValueError(
                f'line {line}: "{cell:.40}" is not a time. Write 83.5 or 00:01:23.500, with no unit or thousands mark'
            )
        hours, minutes, seconds, frames = map(int, code.groups())
        minutes += 60 * hours
        if self.unit == "pal":
            return minutes * 60 + seconds + frames / PAL_HZ
        if self.unit == "ntsc":  # two frame numbers are dropped in each minute but every tenth
            return (30 * (minutes * 60 + seconds) + frames - 2 * (minutes - minutes // 10)) / NTSC_HZ
        raise ValueError(
            f'line {line}: "{cell}" ends in frames, at a rate that the file does not give. Export the times in seconds '
            "or milliseconds, or put PAL or NTSC after the column's name"
        )


def refuse_mixed_marks(rows: Sequence[Row], *columns: TimeColumn) -> None:
    point, comma = (
        next((row for row in rows for column in columns if mark in row[column.index]), None) for mark in ".,"
    )
    if point and comma:
        raise ValueError(
            f"has a time with a point on line {point.line} and one with a comma on line {comma.line}. "
            "Use one decimal mark, and no thousands mark"
        )


def refuse_thousands_marks(rows: Sequence[Row], *columns: TimeColumn) -> None:
    """Among times with no unit, 600 beside 3,200 and 59,100 shows that the marks are not decimal ones."""
    bare, marked = 0, (0.0, "", 0)
    for row, cell in ((row, row[column.index]) for row in rows for column in columns):
        if _THOUSANDS.fullmatch(cell):
            marked = max(marked, (float(cell.replace(",", ".")), cell, row.line))
        elif cell.isdecimal() and len(cell) <= 3:
            bare = max(bare, int(cell))
        else:
            return
    if bare > 3 * marked[0] > 0 and bare >= 100:
        raise ValueError(
            f'line {marked[2]}: "{marked[1]}" may have a thousands mark, as the table also has {bare}. Write whole '
            "numbers with no mark, or name the unit, as in start_s"
        )


def unnamed_unit(spans: Sequence[tuple[float, float]], reading: Reading) -> str:
    """The unit of times that are all whole numbers, as Datavyu's milliseconds are."""
    typical, last = median(end - start for start, end in spans), max(end for _, end in spans)
    if typical <= SURELY_SECONDS or last <= (USUAL_REACH_S if reading.reach_s is None else 2 * reading.reach_s):
        return "s"
    if typical >= SURELY_MILLISECONDS and last / 1000 >= (reading.reach_s or 0) / 20:  # frames would cover less
        reading.notes.append(f"its times run to {last:.0f} and name no unit, so they are taken as milliseconds")
        return "ms"
    raise ValueError(
        f"has times up to {last:.0f} with no unit: are they seconds, milliseconds or frames? Name the columns start_s "
        "and end_s, or start_ms and end_ms. Divide frames by the video's rate"
    )
