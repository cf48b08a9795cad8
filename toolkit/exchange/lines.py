"""Files that have one prediction a line, and no columns."""

import re
from collections.abc import Collection
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.core.files import read_text
from toolkit.data.tables import MAX_BYTES, TITLE_LINES, csv_records
from toolkit.data.templates import plain_name

_TABLES = (".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def read_lines(path: Path, header_names: Collection[str], *, proofs: bool) -> list[str] | None:
    """The predictions, or None if the file is a table with named columns."""
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        return None
    if not (text := read_text(path, limit=MAX_BYTES)):
        raise InputError(f"{path} is empty.")
    lines = text.removesuffix("\n").split("\n")
    if suffix not in _SEPARATORS:
        _refuse_rows(path, lines)
        # A model may write "Answer:" and no more. That is no header.
        return lines[1:] if lines[0].strip().casefold() in header_names else lines
    if proofs and text.lstrip().startswith("$proof$"):
        return lines
    cells = (cell for line in lines[:TITLE_LINES] for cell in re.split(r"[,;\t|]", line))
    if any(plain_name(cell) in header_names for cell in cells):
        return None
    if proofs and suffix == ".tsv" and not any("\t" in line.strip() for line in lines):
        return lines
    records = [cells or [""] for _, cells in csv_records(text, _SEPARATORS[suffix], path)]
    has_semicolons = not proofs and all(";" in line for line in lines if line)
    if has_semicolons or any(any(cells[1:]) for cells in records):
        raise InputError(
            f"{path}: no header names a column of predictions. Name it with --column or, "
            "if each whole line is a prediction, save the file as .txt."
        )
    return [cells[0] for cells in records]


def _refuse_rows(path: Path, lines: list[str]) -> None:
    """Read as prose, a row of several values could give any of them as its answer, even the gold."""
    filled = [stripped for line in lines if (stripped := line.strip())]
    if filled and all(line.startswith('{"') and line.endswith("}") for line in filled):
        raise InputError(f"{path}: its lines are JSON objects. Save it as .jsonl.")
    if filled and all("\t" in line for line in filled):
        raise InputError(f"{path}: its lines have columns. Save it as .tsv, with a header that names them.")
