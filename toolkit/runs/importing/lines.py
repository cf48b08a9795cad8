"""Files that have one prediction a line, and no columns."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from toolkit.answers.interface import answer_type
from toolkit.core.errors import InputError
from toolkit.core.files import format_suffix, read_text
from toolkit.core.records import Example
from toolkit.data.grids import MAX_BYTES, TITLE_LINES
from toolkit.data.tables import BARE, DataTable
from toolkit.data.templates import plain_name
from toolkit.data.values import same_number
from toolkit.specs.task import Task

_TABLES = (".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls", ".ods")
_SAMPLED_LINES = 1000
_NUMBER = r"[-+]?\d++(?:[.,/:]\d++)*+"
_OBJECT = re.compile(r"""\[?\{\s*["'].*\}\]?,?""")
_PRINTED_ROW = re.compile(rf"""\w*[(\[](?:\w+=|(?:{_NUMBER}|'[^']*'|"[^"]*"), ).*[)\]],?""")
_ROW_NUMBER = re.compile(r"(?:[A-Za-z]{1,10}[ _=:#-]{0,2}|[#\[(])?(\d{1,9})(?:[,;|:)\]\s]|\.\s)")
_VALUE_FOLLOWS = r"""(?:[ _](?:answer|label|text|value|headline))?s?["']?\s*[:=]"""
_PREDICTION_NAME = re.compile(
    rf"(?<![a-z])(?:pred\b|(?:pred|prediction|predicted|output|guess|generated|got|hyp){_VALUE_FOLLOWS})"
)
_GOLD_NAME = re.compile(rf"(?<![a-z])(?:gold|gt|truth|y_true|ref|reference|target|expected){_VALUE_FOLLOWS}")
# Alone, these are also what a model calls its own answer.
_AMBIGUOUS_NAME = re.compile(
    rf"(?<![a-z])(?:gold\b|(?:ans|answer|label|true|correct|actual){_VALUE_FOLLOWS})"
)


def read_lines(path: Path, header_names: Collection[str], line_marker: str | None) -> DataTable | None:
    """None if the file is to be read as a table."""
    suffix = format_suffix(path)
    if suffix in _TABLES or (suffix in (".csv", ".tsv") and not line_marker):
        return None
    if not (text := read_text(path, limit=MAX_BYTES)):
        raise InputError(f"{path} is empty.")
    lines = text.removesuffix("\n").split("\n")
    if suffix in (".csv", ".tsv") and not text.lstrip().startswith(line_marker or ""):
        has_header = any(plain_name(line) in header_names for line in lines[:TITLE_LINES])
        if suffix == ".csv" or has_header or any("\t" in line.strip() for line in lines):
            return None
    # A model may write "Answer:" and no more. That is no header.
    start = int(lines[0].strip().casefold() in header_names)
    rows = [{BARE: line} for line in lines[start:]]
    return DataTable(path, rows, range(start + 1, len(lines) + 1), is_bare=True)


def refuse_several_values(table: DataTable, task: Task, examples: Sequence[Example]) -> None:
    """Read as prose, a row of several values could give any of them as its answer, even the gold."""
    texts = [row[BARE].strip() for row in table.rows[:_SAMPLED_LINES]]
    filled = [text for text in texts if text]
    pairs = [(text, example.gold) for text, example in zip(texts, examples, strict=False) if text]
    if _mostly(text == gold or (same_number(text, gold) and text[0] != "0") for text, gold in pairs):
        return
    has_values = _values_matcher(task)
    as_table = "Keep only the predictions, or save it as .csv or .tsv with a header such as index,prediction."
    if _mostly(map(_OBJECT.fullmatch, filled)) and filled[0].startswith('{"'):
        cause = "are JSON objects. Save it as .jsonl."
    elif _mostly("\t" in text for text in filled):
        cause = "have columns. Save it as .tsv, with a header that names them."
    elif _mostly(map(_names_gold, filled)) or _mostly((_adjoins_gold(task, *pair) for pair in pairs), 0.9):
        cause = f"hold the gold beside the prediction. {as_table}"
    elif _are_numbered(filled, examples):
        cause = f"start with their row's number or id. {as_table}"
    elif _mostly(_OBJECT.fullmatch(text) or has_values(text) for text in filled) or (
        not examples[0].gold.endswith((")", "]")) and _mostly(map(_PRINTED_ROW.fullmatch, filled))
    ):
        cause = f"hold several values. {as_table}"
    else:
        return
    raise InputError(f"{table.path}: its lines, such as {filled[-1]!r:.60}, {cause}")


def _mostly(verdicts: Iterable[object], share: float = 0.5) -> bool:
    """A title, a summary or a few odd lines do not change what a file is."""
    truths = list(map(bool, verdicts))
    return sum(truths) > share * len(truths)


def _names_gold(text: str) -> bool:
    gold = _GOLD_NAME.search(text := text.casefold())
    if _PREDICTION_NAME.search(text):
        return bool(gold or _AMBIGUOUS_NAME.search(text))
    return bool(gold and gold.start())


def _adjoins_gold(task: Task, text: str, gold: str) -> bool:
    """A number or a label beside a comma may just be a right answer in a sentence."""
    if answer_type(task).is_short and " " in text.replace(gold, ""):
        return False
    before, after = text.removesuffix(gold), text.removeprefix(gold)
    return (before != text and before.rstrip().endswith((",", ";", "|", "->"))) or (
        after != text and after.strip(" ;") != "" and after.lstrip().startswith((",", ";", "|", "->"))
    )


def _are_numbered(texts: Sequence[str], examples: Sequence[Example]) -> bool:
    """Answers such as 1,500 and 2,5 start with a number too, but they do not count the rows."""
    numbers = {int(match[1]) for text in texts if (match := _ROW_NUMBER.match(text))}
    most = max(3, 0.8 * len(texts))
    if len(numbers) >= most and max(numbers) - min(numbers) < len(examples):
        return not _mostly(
            text.startswith(f"{each.gold} ") for text, each in zip(texts, examples, strict=False)
        )
    ids = {str(example.fields["id"]) for example in examples if "id" in example.fields}
    splits = (re.split(r"[,;|\s]|: ", text, maxsplit=1) for text in texts)
    return len(ids & {first for first, *rest in splits if rest}) >= most


def _values_matcher(task: Task) -> Callable[[str], object]:
    """Tells a line of two to four numbers or labels, with nothing else."""
    if not answer_type(task).is_short:
        return lambda _: False
    value = "|".join([*map(re.escape, task.answer.labels), _NUMBER])
    # A label may be followed by the text of its option, which may be a number.
    other = "|".join(map(re.escape, task.answer.labels)) if task.answer.options else value
    return re.compile(rf"(?:{value})(?:(?:[\s,;|]|->)++(?:{other})){{1,3}}", re.IGNORECASE).fullmatch
