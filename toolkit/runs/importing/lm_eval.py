"""The sample logs of lm-evaluation-harness (`--log_samples`)."""

from collections.abc import Collection
from typing import Any

from toolkit.core.errors import InputError, did_you_mean
from toolkit.data.tables import DataTable, Row
from toolkit.runs.importing.columns import LOG_OUTPUT, LOG_PROMPT, LOG_TARGET

_KEYS = {"doc_id", "doc", "arguments", "resps", "filtered_resps"}
_BY_LENGTH = "acc_norm"


def is_lm_eval_log(table: DataTable) -> bool:
    return table.rows[0].keys() >= _KEYS


def read_lm_eval_log(
    log: DataTable, column: str | None, data_columns: Collection[str], *, as_numbers: bool
) -> DataTable:
    """A row for each document, in their order. The log has a line for each of its filters too.

    `column` names a filter, whose result then replaces the output, or `acc_norm`. With `as_numbers`, a
    choice is given by its number.
    """
    filters = log.column("filter")
    names = [str(name) for name in dict.fromkeys(filters)]
    if column is not None and column not in (_BY_LENGTH, *names):
        raise InputError(
            f"{log.path}: in an lm-eval log, --column names a filter. {did_you_mean(column, names)}"
        )
    chosen = column if column in names else names[0]
    found: dict[int, tuple[int, Row]] = {}
    for position, line in enumerate(log.rows):
        if str(filters[position]) != chosen:
            continue
        try:
            row = {name: value for name, value in line["doc"].items() if name in data_columns}
            row |= {LOG_TARGET: line.get("target")} | _response(line, column, as_numbers)
            if (earlier := found.setdefault(int(line["doc_id"]), (position, row))[0]) != position:
                raise InputError(f"doc_id {line['doc_id']} is repeated from {log.place(earlier)}.")
        except InputError as error:
            raise InputError(f"{log.place(position)}: {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{log.place(position)}: not a sample of lm-eval ({error!r:.60}).") from None
    positions, rows = zip(*(found[number] for number in sorted(found)), strict=True)
    ordered = log.reordered(positions)
    return DataTable(log.path, list(rows), ordered.lines, ordered.unit)


def _response(line: Row, column: str | None, as_numbers: bool) -> dict[str, Any]:
    requests = [(each["arg_0"], each.get("arg_1")) for each in line["arguments"].values()]
    prompt, second = requests[0]
    if isinstance(second, dict):  # The settings of a generation.
        if column == _BY_LENGTH:
            raise InputError(f"{_BY_LENGTH} is for multiple choice, and this task generates text.")
        return {LOG_PROMPT: prompt, LOG_OUTPUT: line["filtered_resps" if column else "resps"][0]}
    # Mutual information asks for each choice again, with no prompt.
    choices = [choice.strip() for context, choice in requests if context == prompt and choice]
    if len(choices) < 2:
        raise InputError("it has no output and no choice among answers to one prompt, only likelihoods.")
    scores = [
        float(response[0]) / (len(choice) or 1 if column == _BY_LENGTH else 1)
        for choice, response in zip(choices, line["filtered_resps"], strict=False)
    ]
    best = scores.index(max(scores))
    return {LOG_PROMPT: prompt, LOG_OUTPUT: str(best) if as_numbers else choices[best]}
