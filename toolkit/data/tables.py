"""Rows from JSON, CSV, Excel and Parquet files, with numbers as the text they were written as."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from toolkit.core.errors import InputError, did_you_mean, listed
from toolkit.core.files import format_suffix, read_bytes, read_text
from toolkit.data.grids import MAX_BYTES, BrokenCell, Grid, Header, read_csv, read_workbook
from toolkit.data.templates import plain_name

BARE = "output"
"""The column of values that a file gives no name."""

_FIRST_LINE = re.compile(r"\s*+(.++)\s++\S")
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
Row = dict[str, Any]


@dataclass(frozen=True)
class DataTable:
    path: Path
    rows: list[Row]
    lines: Sequence[int] | None = None
    """Where each row starts, in a format that has lines."""
    unit: str = "line"
    is_bare: bool = False
    """Whether its values came with no name: as lines, as cells with no header, or as a Python list."""

    def place(self, position: int) -> str:
        """Lines and a sheet's rows count from 1, as an editor shows them. Other rows count from 0."""
        where = f"{self.unit} {self.lines[position]}" if self.lines else f"row {position}"
        return f"{self.path}, {where}"

    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows[:1000] for column in row))

    def column(self, name: str, *, required: bool = False) -> list[Any]:
        """Each row's value, or None where it has none."""
        with suppress(KeyError):
            return [row[name] for row in self.rows]
        values = []
        for position, row in enumerate(self.rows):
            try:
                values.append(_value_in(row, name))
            except KeyError:
                if required:
                    hint = did_you_mean(name, row)
                    raise InputError(f"{self.place(position)}: there is no '{name}'. {hint}") from None
                values.append(None)
        return values

    def reordered(self, positions: Sequence[int]) -> Self:
        """The rows at these positions, each still known by its place in the file."""
        lines, unit = (self.lines, self.unit) if self.lines else (range(len(self.rows)), "row")
        rows = [self.rows[at] for at in positions]
        return replace(self, rows=rows, lines=[lines[at] for at in positions], unit=unit)

    def drop_empty_end(self, keep: int) -> None:
        while len(self.rows) > keep and not any(self.rows[-1].values()):
            self.rows.pop()


def is_sheet(path: Path) -> bool:
    return format_suffix(path) in (".csv", ".tsv", ".xlsx")


def read_table(
    path: Path, expected: Collection[str] = (), *, part: str | None = None, allow_bare: bool = False
) -> DataTable:
    """`expected` names mark the header, and the sheet or key that holds the rows, unless `part` names it."""
    names = {plain_name(each) for name in expected for each in (name, name.partition(".")[0])} - {""}
    match suffix := format_suffix(path):
        case ".json" | ".jsonl" | ".ndjson":
            table = _read_json_rows(path, names, part)
        case ".csv" | ".tsv":
            usual = {".csv": ",", ".tsv": "\t"}[suffix] if allow_bare else None
            table = _from_grid(path, read_csv(path, names, usual=usual), "line", allow_bare)
        case ".xlsx":
            sheets = read_workbook(path, names)
            name = _choose_part(path, {name: bool(grid.header.known) for name, grid in sheets.items()}, part)
            table = _from_grid(path, sheets[name], f"sheet '{name}', row", allow_bare)
        case ".parquet":
            table = _read_parquet(path)
        case _:
            raise InputError(f"{path}: expected a .json, .jsonl, .csv, .tsv, .xlsx or .parquet file.")
    for position, row in enumerate(table.rows):
        if not isinstance(row, dict):
            if not allow_bare:
                raise InputError(f"{table.place(position)}: expected an object of fields, not {row!r:.40}.")
            table.rows[position] = {BARE: row}
    if not table.rows:
        raise InputError(f"{path}: there are no rows.")
    return table


def read_json(path: Path) -> Any:
    return _parse_json(read_text(path, limit=MAX_BYTES), path)


def _choose_part(path: Path, has_names: Mapping[str, bool], part: str | None) -> str:
    """The sheet or key that is named, or else the only one that can hold the rows."""
    if not has_names:
        raise InputError(f"{path}: there are no rows.")
    if part is not None:
        if part not in has_names:
            raise InputError(f"{path} has no rows under '{part}'. {did_you_mean(part, has_names)}")
        return part
    first, *others = likely = [name for name in has_names if has_names[name]] or [*has_names]
    if others:
        raise InputError(f"{path} has rows under {listed(likely)}. Name one, as in '{path.name}#{first}'.")
    return first


def _value_in(row: Any, column: str) -> Any:
    """A column's value, whatever its letter case; `choices.0.text` reaches inside. Raises KeyError."""
    if isinstance(row, dict):
        if column in row:
            return row[column]
        wanted = plain_name(column)
        for name, value in row.items():
            if wanted and plain_name(name) == wanted:
                return value
    elif isinstance(row, list):
        with suppress(ValueError, IndexError):
            return row[int(column)]
    outer, dot, inner = column.partition(".")
    if not dot:
        raise KeyError(column)
    return _value_in(_value_in(row, outer), inner)


def _parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line}, column {error.colno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise InputError(f"{path}, line {first_line}: the JSON is nested too deeply.") from None


def _read_json_rows(path: Path, expected: Set[str], part: str | None) -> DataTable:
    """From one list, one object or JSON Lines. The content decides, since people mix up the suffixes."""
    text, is_json = read_text(path, limit=MAX_BYTES), format_suffix(path) == ".json"
    opening = text[:1000].lstrip()
    is_list = opening.startswith("[") and (is_json or opening[1:].lstrip().startswith("{"))
    is_object = opening.startswith("{" if is_json else "{\n")
    # A first line that is a whole value, with more after it, marks JSON Lines.
    if first_of_several := _FIRST_LINE.match(text):
        with suppress(ValueError, RecursionError):
            _decode(first_of_several[1])
            is_list = is_object = False
    if is_list and not part:
        return DataTable(path, _parse_json(text, path))
    if is_object:
        return DataTable(path, _rows_inside(_parse_json(text, path), path, expected, part))
    if part:
        raise InputError(f"{path} is a list of rows, and has no key '{part}'.")
    numbered = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    return DataTable(path, [_parse_json(line, path, n) for n, line in numbered], [n for n, _ in numbered])


def _rows_inside(content: Row, path: Path, expected: Set[str], part: str | None) -> list[Any]:
    """One object holds its rows under a key, or as a list for each column. Or it is the only row."""
    lists = dict(_lists_inside(content))
    if not part and expected and expected <= {plain_name(key) for key in content if key not in lists}:
        return [content]
    tables = {
        key: not expected.isdisjoint(map(plain_name, rows[0]))
        for key, rows in lists.items()
        if isinstance(rows[0], dict)
    }
    has_expected_column = not expected.isdisjoint(map(plain_name, lists.keys() - tables))
    if part or any(tables.values()) or (tables and not has_expected_column):
        key = _choose_part(path, dict.fromkeys(lists, True) if part else tables, part)
        return lists[key] if key in tables else [{key: value} for value in lists[key]]
    if len({len(values) for values in lists.values()}) == 1:
        return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    if lists or all(isinstance(value, dict) for value in content.values()):
        raise InputError(f"{path} is one object. Save a list of rows (in pandas, orient='records').")
    return [content]


def _lists_inside(content: Row, above: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in content.items():
        if isinstance(value, dict) and above.count(".") < 8:
            yield from _lists_inside(value, f"{above}{key}.")
        elif isinstance(value, list) and value:
            yield above + key, value


def _read_parquet(path: Path) -> DataTable:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(pyarrow.BufferReader(read_bytes(path, limit=MAX_BYTES))).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {error}") from None
    return DataTable(path, [{name: _as_written(value) for name, value in row.items()} for row in rows])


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


def _from_grid(path: Path, grid: Grid, unit: str, allow_bare: bool) -> DataTable:
    is_bare = allow_bare and not grid.header.known
    header = Header(0, [""] * _only_column(path, grid) + [BARE], 0) if is_bare else grid.header
    names = Counter(plain_name(name) or name for name in header.names if name)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{path}, {unit} {header.line}: two columns are named '{repeated[0]}'.")
    # pandas writes its row numbers first, under no name.
    columns = {at: name for at, name in enumerate(header.names) if name or (at == 0 and not is_bare)}
    width = max(columns, default=-1) + 1
    rows, lines = [], []
    for line, cells in grid.records:
        # An empty line under a single column is an empty value; under several, a gap.
        if line <= header.line or (len(columns) > 1 and not "".join(cells).strip()):
            continue
        if grid.separator and "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, line {line}: {len(cells)} values under {width} columns. "
                f"Put quotes around values that hold {grid.separator!r}."
            )
        cells += [""] * (len(header.names) - len(cells))
        if header.known and len(names) > 1 and cells == header.names:
            raise InputError(f"{path}, {unit} {line}: the header stands here again. Remove it.")
        if not grid.separator and (broken := [at for at in columns if isinstance(cells[at], BrokenCell)]):
            raise InputError(f"{path}, {unit} {line}: {cells[broken[0]]}. Give it a value, or empty it.")
        rows.append({name: cells[at] for at, name in columns.items()})
        lines.append(line)
    return DataTable(path, rows, lines, unit, is_bare)


def _only_column(path: Path, grid: Grid) -> int:
    filled = {at for _, cells in grid.records for at, cell in enumerate(cells) if cell}
    if len(filled) > 1:
        raise InputError(
            f"{path}: no header names a column of predictions. Name it with --column or, "
            "if each whole line is a prediction, save the file as .txt."
        )
    return min(filled, default=0)
