"""The cells of CSV files and workbooks, and the header above them."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.core.errors import InputError
from toolkit.core.files import read_bytes, read_text, refuse_over_limit
from toolkit.data.templates import plain_name
from toolkit.data.values import number_value

MAX_BYTES = 2_000_000_000
TITLE_LINES = 20
_SEPARATORS = ",;\t|"

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


class Header(NamedTuple):
    line: int
    names: list[str]
    known: int
    """How many of the names were expected."""

    def rank(self) -> tuple[int, ...]:
        """The likeliest header has the most expected names, or else the most names, and comes early."""
        return self.known, 0 if self.known else sum(map(bool, self.names)), -self.line, len(self.names)


@dataclass(frozen=True)
class Grid:
    records: Sequence[Record]
    header: Header
    separator: str | None = None


class BrokenCell(str):
    """Stands for a workbook's cell that has no value, and says why."""


def read_csv(path: Path, expected: Set[str], *, usual: str | None = None) -> Grid:
    """The separator is the one that gives the best header. If no name is known, it is `usual`."""
    text = read_text(path, limit=MAX_BYTES)
    headers = {
        separator: _find_header(_records(text[:1_000_000], separator, path, strict=False), expected)
        for separator in _SEPARATORS
    }
    separator = max(headers, key=lambda each: headers[each].rank())
    if usual and not headers[separator].known:
        separator = usual
    header, records = headers[separator], list(_records(text, separator, path))
    if '"' in text:
        _refuse_stray_quotes(path, text.split("\n"), records, header, separator)
    return Grid(records, header, separator)


def _find_header(records: Iterable[Record], expected: Set[str]) -> Header:
    headers = (
        Header(line, [cell.strip() for cell in cells], len(expected & {*map(plain_name, cells)}))
        for line, cells in islice(records, TITLE_LINES)
    )
    return max(headers, key=Header.rank, default=Header(0, [], 0))


def _records(text: str, separator: str, path: Path, *, strict: bool = True) -> Iterator[Record]:
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=separator != "\t", strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote is not closed, or not doubled ({error}).") from None


def _refuse_stray_quotes(
    path: Path, lines: Sequence[str], records: Sequence[Record], header: Header, separator: str
) -> None:
    """In a file that was written without quoting, two stray quotes make one value of all between them."""
    if (width := len(header.names)) < 2:
        return
    between = re.escape(separator)
    if separator != "\t" and f"{separator} " not in lines[header.line - 1]:
        between += "(?! )"  # as it would be in prose
    split, typical = re.compile(between).split, cache(lambda: _typical_values(records, header))
    for start, cells in records:
        if start <= header.line or not (breaks := "".join(cells).count("\n")):
            continue
        rows = [split(line) for line in lines[start - 1 : start + breaks] if line.strip()]
        if len(rows) < 2 or any(len(row) != width for row in rows):
            continue
        if all(
            2 * sum(_category(row[at]) in seen for row in rows) > len(rows) for at, seen in typical().items()
        ):
            raise InputError(
                f"{path}, line {start}: a quote opens here and closes on line {start + breaks}, yet each of "
                'these lines looks like a row. Write a text that starts with a quote as """Text", '
                "or save the file as JSON Lines."
            )


def _typical_values(records: Sequence[Record], header: Header) -> dict[int, set[str]]:
    """Of each column that holds numbers, or only a few values."""
    rows = [cells for line, cells in records if line > header.line and len(cells) == len(header.names)]
    categories = {at: set(map(_category, column)) for at, column in enumerate(zip(*rows, strict=True))}
    return {at: seen for at, seen in categories.items() if 5 * len(seen) <= len(rows)}


def _category(cell: str) -> str:
    """All numbers count as one value."""
    return cell.strip() if number_value(cell) is None else "0"


def read_workbook(path: Path, expected: Set[str]) -> dict[str, Grid]:
    """The sheets that hold anything, by name."""
    content = io.BytesIO(read_bytes(path, limit=MAX_BYTES))
    try:
        unpacked_size = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
        refuse_over_limit(path, unpacked_size, MAX_BYTES)
        sheets = _read_sheets(content)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part of the file causes.
        raise InputError(f"{path}: not a readable .xlsx file: {error}") from None
    return {name: Grid(records, _find_header(records, expected)) for name, records in sheets.items()}


def _read_sheets(content: io.BytesIO) -> dict[str, list[Record]]:
    sheets, results = _sheet_cells(content, formulas=True), None
    for name, rows in sheets.items():
        for line, cells in enumerate(rows):
            for at, cell in enumerate(cells):
                if cell.data_type == "f":
                    results = results or _sheet_cells(content, formulas=False)
                    # A program that writes a formula leaves its result to the next one that opens the file.
                    if (result := results[name][line][at]).value is not None or result.data_type != "n":
                        cells[at] = result
    return {
        name: [(line, list(map(_cell_text, cells))) for line, cells in enumerate(rows, 1)]
        for name, rows in sheets.items()
        if any(cell.value is not None for cells in rows for cell in cells)
    }


def _sheet_cells(content: io.BytesIO, *, formulas: bool) -> dict[str, list[list[Any]]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        sheets = openpyxl.load_workbook(content, read_only=True, data_only=not formulas).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs state too few rows.
        return {sheet.title: [list(cells) for cells in sheet.iter_rows()] for sheet in sheets}


def _cell_text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case _ if cell.data_type == "f":
            return BrokenCell(f"{cell.coordinate} holds a formula that was never computed")
        case str() if cell.data_type == "e":
            return BrokenCell(f"{cell.coordinate} holds the error {value}")
        case str():
            return value.replace("_x000D_", "")  # Excel's carriage return
        case bool():
            return str(value).upper()
        case float():
            return format(Decimal(f"{value:.15g}"), "f")  # the digits that a spreadsheet keeps
        case datetime.datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
