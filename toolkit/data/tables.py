"""Rows from JSON, JSON Lines, CSV and Parquet files, with numbers as the text they were written as."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.files import read_text
from toolkit.data.templates import plain_name

MAX_BYTES = 2_000_000_000
_SEPARATORS = ",;\t|"
TITLE_LINES = 20

_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    path: Path
    rows: list[Row]
    lines: Sequence[int] | None = None
    """Where each row starts, in a format that has lines."""

    def place(self, position: int) -> str:
        return f"{self.path}, " + (f"line {self.lines[position]}" if self.lines else f"row {position + 1}")

    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows[:1000] for column in row))

    def column(self, name: str, *, required: bool = False) -> list[Any]:
        """Each row's value, or None where it has none."""
        with suppress(KeyError):
            return [row[name] for row in self.rows]
        read, values = _cell_reader(name), []
        for position, row in enumerate(self.rows):
            try:
                values.append(read(row))
            except KeyError:
                if required:
                    hint = did_you_mean(name, row)
                    raise InputError(f"{self.place(position)}: there is no '{name}'. {hint}") from None
                values.append(None)
        return values

    def drop_empty_end(self, keep: int) -> None:
        while len(self.rows) > keep and not any(self.rows[-1].values()):
            self.rows.pop()


def read_table(path: Path, expected: Collection[str] = (), *, scalar_column: str | None = None) -> Table:
    """`expected` names mark a CSV file's header. JSON values that are no objects get `scalar_column`."""
    match path.suffix.lower():
        case ".json" | ".jsonl" | ".ndjson":
            table = _read_json_rows(path)
        case ".csv" | ".tsv":
            table = _read_csv(path, {plain_name(name) for name in expected})
        case ".parquet":
            table = _read_parquet(path)
        case _:
            raise InputError(f"{path}: expected a .json, .jsonl, .csv, .tsv or .parquet file with columns.")
    for position, row in enumerate(table.rows):
        if not isinstance(row, dict):
            if scalar_column is None:
                raise InputError(f"{table.place(position)}: expected an object of fields, not {row!r:.40}.")
            table.rows[position] = {scalar_column: row}
    if not table.rows:
        raise InputError(f"{path}: there are no rows.")
    return table


def read_json(path: Path) -> Any:
    return _parse_json(read_text(path, limit=MAX_BYTES), path)


def _cell_reader(column: str) -> Callable[[Row], Any]:
    """Reads one column, whatever its letter case; `meta.triples` reaches inside. Raises KeyError."""
    wanted, (outer, dot, inner) = plain_name(column), column.partition(".")
    inside = (_cell_reader(outer), _cell_reader(inner)) if dot else None

    def read(row: Row) -> Any:
        if not isinstance(row, dict):
            raise KeyError(column)
        if column in row:
            return row[column]
        for name, value in row.items():
            if wanted and plain_name(name) == wanted:
                return value
        if inside is None:
            raise KeyError(column)
        return inside[1](inside[0](row))

    return read


def _parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line}, column {error.colno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise InputError(f"{path}, line {first_line}: the JSON is nested too deeply.") from None


def _read_json_rows(path: Path) -> Table:
    text = read_text(path, limit=MAX_BYTES)
    # Both layouts go by both suffixes.
    opening = text[:1000].lstrip()
    if opening.startswith("[") and (path.suffix.lower() == ".json" or opening[1:].lstrip().startswith("{")):
        return Table(path, _parse_json(text, path))
    if opening.startswith("{\n"):
        raise InputError(f"{path}: expected a list of rows, or one row a line, not one object.")
    numbered = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    return Table(path, [_parse_json(line, path, n) for n, line in numbered], [n for n, _ in numbered])


def _read_parquet(path: Path) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(path).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {error}") from None
    return Table(path, [{name: _as_written(value) for name, value in row.items()} for row in rows])


def _as_written(value: Any) -> Any:
    match value:
        case None | bool() | str():
            return value
        case dict():
            return {key: _as_written(inner) for key, inner in value.items() if inner is not None}
        case list():
            return [_as_written(inner) for inner in value]
        case float():
            return None if value != value else repr(value).removesuffix(".0")
    return str(value)


def _read_csv(path: Path, expected: set[str]) -> Table:
    text = read_text(path, limit=MAX_BYTES)
    separator, header_line, header = _find_header(text, path, expected)
    names = Counter(plain_name(name) or name for name in header if name)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{path}, line {header_line}: two columns are named '{repeated[0]}'.")
    # pandas writes its row numbers first, under no name.
    kept = [(position, name) for position, name in enumerate(header) if name or position == 0]
    width, rows, lines = kept[-1][0] + 1 if kept else 0, [], []
    for line, cells in csv_records(text, separator, path):
        # An empty line under a single column is an empty value; under several, a gap.
        if line <= header_line or (len(kept) > 1 and not "".join(cells).strip()):
            continue
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, line {line}: {len(cells)} values under {width} columns. "
                f"Put quotes around values that hold {separator!r}."
            )
        cells += [""] * (len(header) - len(cells))
        rows.append({name: cells[position] for position, name in kept})
        lines.append(line)
    return Table(path, rows, lines)


def _find_header(text: str, path: Path, expected: set[str]) -> tuple[str, int, list[str]]:
    """The separator and the early line that give the most expected names, or else the most columns."""
    best, header = None, (_SEPARATORS[0], 0, [""])
    for separator in _SEPARATORS:
        for line, cells in islice(csv_records(text[:1_000_000], separator, path, strict=False), TITLE_LINES):
            names = [cell.strip() for cell in cells]
            found = len(expected.intersection(map(plain_name, names)))
            merit = (found, 0 if found else sum(map(bool, names)), -line, len(names))
            if best is None or merit > best:
                best, header = merit, (separator, line, names)
    return header


def csv_records(
    text: str, separator: str, path: Path, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line, and its cells."""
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
