"""Rows of cells, from text with any separator or from a workbook, within limits that keep reading quick."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from cofpv_protocol.labels.label import MAX_LABELS
from cofpv_protocol.result_folder import from_cell

SEPARATORS = "\t;,|"
MAX_TITLE_ROWS = 200  # BORIS lists every variable of a study above its table
MAX_COLUMNS = 1000
MAX_LINES = 2 * MAX_LABELS
MAX_CELLS = 10_000_000
MAX_NAME_CHARACTERS = 200
MAX_WORKBOOK_BYTES = 32 << 20  # unpacked
MAX_SHEETS = 10
MAX_CELL_TAGS, MAX_OTHER_TAGS = 1_000_000, 100_000  # a cell takes four. A style's tag costs ten times a cell's


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]

    def __getitem__(self, index: int) -> str:
        return from_cell(self.cells[index].strip()) if index < len(self.cells) else ""

    @property
    def place(self) -> str:
        return f"line {self.line}"

    @property
    def names(self) -> list[str]:
        """The cells as column names are compared: their words alone, in lower case."""
        return [" ".join(re.findall(r"[^\W_]+", cell[:MAX_NAME_CHARACTERS].casefold())) for cell in self.cells]


@dataclass(frozen=True)
class Table:
    titles: list[Row]
    header: Row
    rows: list[Row]

    def __post_init__(self) -> None:
        if (width := len(self.header.cells)) * len(self.rows) > MAX_CELLS:
            raise ValueError(
                f"has over {MAX_CELLS:,} cells, the limit for a table. Delete the columns that are not needed"
            )
        for row in self.rows:
            if "".join(row.cells[width:]).strip():
                raise ValueError(
                    f"line {row.line} has {len(row.cells)} cells in a table of {width} columns. "
                    "With decimal commas, separate the cells by semicolons"
                )

    def column(self, *choices: str) -> int | None:
        """The column that has the first of these names."""
        names = self.header.names
        return next((names.index(name) for name in choices if name in names), None)


def text_rows(text: str, separator: str, most: int | None = None) -> list[Row]:
    """The rows that are not empty. ELAN quotes nothing, so a quote that would swallow later rows is only text."""
    if most is None and (max(text.count("\n"), text.count("\r")) > MAX_LINES or text.count(separator) > MAX_CELLS):
        raise ValueError(f"has over {MAX_LINES:,} lines or {MAX_CELLS:,} cells, the limits for a table. Split it")
    if most is not None:
        text = "".join(islice(io.StringIO(text[: most * MAX_COLUMNS * 10], newline=None), most))
    try:
        rows = list(_split(text, separator, csv.QUOTE_MINIMAL))
        if '"' not in text or not any(_swallows(cell, separator) for row in rows for cell in row.cells if "\n" in cell):
            return rows
    except csv.Error:
        pass
    try:
        return list(_split(text, separator, csv.QUOTE_NONE))
    except csv.Error as error:
        raise ValueError(f"is not a readable table: {error}") from error


def workbook_rows(content: bytes) -> list[Row]:
    """The one sheet of an .xlsx file that is not empty."""
    import openpyxl  # here, as it takes longer to load than most label files do

    try:
        _refuse_vast(content)
        with warnings.catch_warnings(action="ignore"):  # about styles
            sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
            filled, cells_left = [], MAX_CELLS
            for sheet in sheets:
                sheet.reset_dimensions()  # those stated in a file are often wrong
                rows = []
                for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                    if (cells_left := cells_left - len(values) - 10) < 0:
                        raise ValueError("it has too many cells")
                    rows += _row(line, map(_written, values))
                filled += [rows] if rows else []
            if len(filled) > 1:
                raise ValueError(f"it has {len(filled)} sheets, and only one can be read")
    except Exception as error:  # openpyxl has no one error for a damaged file
        raise ValueError(f"cannot be read as a workbook: {error!s:.200}. Save the labels as CSV UTF-8") from error
    return filled[0] if filled else []


def _refuse_vast(workbook: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise ValueError(f"it unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB")
        parts = {name: archive.read(name).replace(b"\0", b"") for name in archive.namelist()}
    tags = sum(part.count(b"<") for part in parts.values())
    of_cells = sum(part.count(b"<") for name, part in parts.items() if re.search("/worksheets/|sharedStrings", name))
    sheets = sum(part.count(b"sheetId") for name, part in parts.items() if "calcChain" not in name)
    if of_cells > MAX_CELL_TAGS or tags - of_cells > MAX_OTHER_TAGS or sheets > MAX_SHEETS:
        raise ValueError(f"it has over {MAX_CELL_TAGS // 4:,} cells or {MAX_SHEETS} sheets, or too many styles")
    if any(b"<!DOCTYPE" in part for part in parts.values()):
        raise ValueError("it has a DOCTYPE")


def _split(text: str, separator: str, quoting: int) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)  # type: ignore[arg-type]
    for cells in reader:
        yield from _row(reader.line_num, cells if quoting == csv.QUOTE_MINIMAL else (cell.strip('"') for cell in cells))


def _row(line: int, cells: Iterable[str]) -> list[Row]:
    if len(cells := list(cells)) > MAX_COLUMNS:
        raise ValueError(f"line {line} has over {MAX_COLUMNS} columns")
    return [Row(line, cells)] if "".join(cells).strip() else []


def _swallows(cell: str, separator: str) -> bool:
    """Whether the later lines of a quoted cell have times between separators, as rows do."""
    return len(re.findall(rf"\d{re.escape(separator)}\s?\d", cell.partition("\n")[2])) > 0


def _written(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        return f"0:{value.total_seconds():.3f}"
    return "" if value is None else str(value)
