"""Outputs that come from a run: its predictions.jsonl, or the table that `export` wrote.

Their indices suit any data of their length, so the run has to tell which rows they answer. Scoring them
anew must not shed the warnings on how they were made.
"""

import json
import re
from dataclasses import replace
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.core.records import Dataset
from toolkit.data.perturbations import PerturbationRecord
from toolkit.data.tables import DataTable, is_sheet
from toolkit.data.templates import plain_name
from toolkit.data.values import as_id, comparable, same_number, spreadsheet_text
from toolkit.runs.folder import EXAMPLES, PREDICTIONS, RECORD, Run, has_hash, load_run
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.runs.warnings import OF_THE_OUTPUTS

_WARNING = re.compile(r"\[([a-z_]+)\] (.*?)(?= \[[a-z_]+\] |\Z)", re.DOTALL)
_LEAST_SAME_GOLD = 0.9
"""The rest may have been corrected since."""


def origin_of(path: Path) -> RunRecord | None:
    """The record of the `eval` run that wrote this file, if one did."""
    run = _run_holding(path)
    return run.record if run and run.record.source == "eval" else None


def _run_holding(path: Path) -> Run | None:
    return load_run(path.parent) if path.name == PREDICTIONS and path.with_name(RECORD).is_file() else None


def check_run_folder(path: Path, dataset: Dataset, given: PerturbationRecord | None) -> list[RunWarning]:
    """If this is a run's own file: refuse it for other rows, and return the warnings to keep."""
    if not (run := _run_holding(path)):
        return []
    made = run.record.perturbation
    if (made and made.fingerprint) != (given and given.fingerprint):
        how = f"with --perturb {made.name} and the run's own settings" if made else "without --perturb"
        raise InputError(f"{path} answers other rows than these. Score it {how}.")
    if run.record.data.fingerprint != dataset.fingerprint and _has_other_rows(run, dataset):
        raise InputError(
            f"{path} answers other rows, those of {run.record.task} {run.record.split} as it was then. "
            "If it is meant for these, copy it out of its run folder."
        )
    if run.record.complete and not has_hash(path, run.record.scored_predictions):
        raise InputError(f"{path} was edited after its run. To score it as your own, save it elsewhere.")
    return [warning for warning in run.warnings() if warning.kind in OF_THE_OUTPUTS]


def _has_other_rows(run: Run, dataset: Dataset) -> bool:
    """The gold may have been corrected since, and fields renamed."""
    earlier = run.examples() if (run.folder / EXAMPLES).is_file() else []
    same = [
        max(map(str, then.fields.values()), key=len) in map(str, now.fields.values()) or then.key == now.key
        for then, now in zip(earlier, dataset.examples, strict=False)
    ]
    return 2 * sum(same) < len(same)


def is_export(table: DataTable) -> bool:
    """It may have been saved again by a spreadsheet."""
    return set(map(plain_name, table.rows[0])) >= {"index", "gold", "output", "warnings"}


def read_export(
    table: DataTable, dataset: Dataset, given: PerturbationRecord | None, *, all_columns: bool
) -> tuple[DataTable, list[RunWarning]]:
    """Its rows as predictions.jsonl had them, and the warnings to keep. It is refused for other rows."""
    if is_sheet(table.path):
        cleaned = [{plain_name(name): _unescaped(cell) for name, cell in row.items()} for row in table.rows]
        table = replace(table, rows=cleaned)
    cells = dict.fromkeys(map(str, table.column("warnings")))
    warnings = [
        RunWarning(kind=kind, message=text) for cell in cells for kind, text in _WARNING.findall(cell)
    ]
    perturbed = next((warning.message for warning in warnings if warning.kind == "perturbed"), None)
    if bool(perturbed) != bool(given):
        advice = f"{perturbed} Score it with that --perturb." if perturbed else "Score it without --perturb."
        raise InputError(f"{table.path} answers other rows than these. {advice}")
    _refuse_other_gold(table, dataset)

    rows = []
    for position, row in enumerate(table.rows):
        kept = {name: row.get(name) for name in (row if all_columns else ("index", "prompt", "output"))}
        for name, column in (("samples", "outputs"), ("context", "context")):
            if isinstance(text := row.get(column), str) and text:
                try:
                    kept[name] = json.loads(text)
                except (ValueError, RecursionError):
                    raise InputError(f"{table.place(position)}: '{column}' is not valid JSON.") from None
        rows.append(kept)
    return replace(table, rows=rows), [warning for warning in warnings if warning.kind in OF_THE_OUTPUTS]


def _refuse_other_gold(export: DataTable, dataset: Dataset) -> None:
    golds = {str(example.index): example.gold for example in dataset.examples}
    pairs = [(str(row.get("gold")), golds.get(as_id(row.get("index")))) for row in export.rows]
    same = [comparable(then) == comparable(now) or same_number(then, now) for then, now in pairs if now]
    if sum(same) < _LEAST_SAME_GOLD * len(same):
        raise InputError(
            f"{export.path} answers other rows: {same.count(False):,} of them had another gold in its run. "
            "Use that run's options or, if it is meant for these rows, remove its column 'gold'."
        )


def _unescaped(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if spreadsheet_text(cell[1:]) == cell else cell
