"""Signs that a score says less about a system than about a file or a spec. They change no score."""

import re
from collections.abc import Iterator, Sequence

from toolkit.core.places import BUILTIN
from toolkit.core.records import Example, Protocol
from toolkit.data.templates import plain_name, variables
from toolkit.data.values import number_value, same_number
from toolkit.prompting.answers import read_answer
from toolkit.specs.task import Task

_ONE_FIELD = re.compile(r"\{\{\s*(\w+)\s*(?:\|\s*\w+\s*)*\}\}")
_FEWEST_SHIFTED = 4


def about_name(task: Task) -> Iterator[str]:
    builtin = (BUILTIN / "tasks").resolve()
    if task.folders and task.folders[0] != builtin and (builtin / f"{task.name}.yaml").exists():
        yield f"This {task.name} is your own file, not the built-in task of that name."


def about_prompt(task: Task) -> Iterator[str]:
    if task.prompt is None:
        return
    used = {*variables(task.prompt.template), *variables(task.prompt.instruction)}
    if not used:
        yield "prompt.template uses no field, so every row has the same prompt. Write a field as {{ name }}."
    field = _ONE_FIELD.fullmatch(task.answer.gold)
    for name in sorted(used):
        if plain_name(name) in ("gold", field and plain_name(field[1])):
            yield f"The prompt uses '{name}', so it shows the model the gold answer."


def about_outputs(
    task: Task, examples: Sequence[Example], outputs: Sequence[str], protocol: Protocol
) -> Iterator[str]:
    if task.answer.type not in ("numeral", "text"):
        return
    respelt = [
        (answer, example)
        for example, output in zip(examples, outputs, strict=True)
        if output != example.gold
        and number_value(example.gold) is not None
        and (answer := read_answer(task, example, output, protocol))
        and answer != example.gold
        and same_number(answer, example.gold)
    ]
    if respelt:
        answer, example = respelt[0]
        yield (
            f"{len(respelt):,} of the answers equal the gold as numbers but not as text, and count as wrong: "
            f"row {example.index} has {answer} for {example.gold}. "
            "If a spreadsheet or pandas rewrote them, keep that column as text."
        )


def about_order(task: Task, examples: Sequence[Example], outputs: Sequence[str]) -> Iterator[str]:
    """A stray first line and an empty last one leave the count right. Labels match too often by chance."""
    if task.answer.labels:
        return

    def matches(texts: Sequence[str], rows: Sequence[Example]) -> int:
        return sum(text.strip() == row.gold for text, row in zip(texts, rows, strict=False))

    as_given = matches(outputs, examples)
    shifts = {"before": matches(outputs[1:], examples), "after": matches(outputs, examples[1:])}
    for side, count in shifts.items():
        if count >= max(_FEWEST_SHIFTED, 2 * as_given, len(examples) / 4):
            yield (
                f"The rows look shifted: {count:,} predictions equal the gold of the row {side} theirs, "
                f"and {as_given:,} their own. Look for a title, a stray line or a missing one."
            )
