"""Whether a prompt gives the gold away.

An article may hold the answer, and so may one option among others. A field gives it away if it is little else
than the gold, row after row, and the prompt shows it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from toolkit.answers.labels import option_texts
from toolkit.core.errors import InputError
from toolkit.core.nested import Keys, leaves, merge, under
from toolkit.core.records import Example
from toolkit.data.templates import plain_name, render, variables
from toolkit.specs.lookup import builtin_task
from toolkit.specs.task import Prompting, Task

_SAMPLED_ROWS = 200
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 20
"""In fewer, an innocent field can follow the label."""
_EXTRA_WORDS = 2
"""Words around the gold, as in "Answer: 7"."""
_SENTENCE_WORDS = 4
"""An article seldom holds a longer answer word for word."""


def leaking_fields(task: Task, examples: Sequence[Example]) -> list[str]:
    if not (prompt := task.prompt):
        return []
    rows, used = examples[:: -(-len(examples) // _SAMPLED_ROWS)], _used(prompt)
    columns: dict[Keys, dict[int, str]] = defaultdict(dict)
    for position, row in enumerate(rows):
        shown = {name: value for name, value in row.fields.items() if plain_name(name) in used}
        for keys, value in leaves(shown):
            if not isinstance(value, list) or len(value) == 1:  # Several texts offer options.
                columns[keys][position] = str(value[0] if isinstance(value, list) else value)
    found = {"gold", *_withheld(task, used)} & used
    for keys, column in columns.items():
        pairs = [(rows[position], text) for position, text in column.items()]
        is_gold = len(pairs) >= _NEARLY_ALL * len(rows) and _reveals_gold(task, keys[0], pairs)
        if is_gold and any(_shows(prompt, row, keys, text) for row, text in pairs):
            found.add(".".join(keys))
    return sorted(found)


def _used(prompt: Prompting) -> set[str]:
    return {plain_name(name) for name in variables(_all_shown(prompt))}


def _all_shown(prompt: Prompting) -> str:
    return f"{prompt.instruction}\n{prompt.template}\n{prompt.answer_format}"


def _withheld(task: Task, used: set[str]) -> set[str]:
    """What no variant of a built-in task shows, such as the gold's program, is part of its answer."""
    try:
        usual = builtin_task(task.name)
    except InputError:  # It is the user's own name, or a group's.
        return set()
    own = {name for name, column in usual.data.fields.items() if task.data.fields.get(name) == column}
    withheld = used & {*own, *(usual.data.join.fields if usual.data.join else ())} - {"id"}
    for variant in (None, *(usual.variants or ())):
        if withheld and (prompt := builtin_task(task.name, variant).prompt if variant else usual.prompt):
            withheld -= _used(prompt)
    return withheld


def _reveals_gold(task: Task, field: str, pairs: Sequence[tuple[Example, str]]) -> bool:
    is_source = plain_name(field) in map(plain_name, variables(task.answer.gold))
    if labels := task.answer.labels:
        # The field is a code for the label, such as 0 and 1.
        codes = {(text, row.gold) for row, text in pairs}
        is_code = len(codes) == len({text for text, _ in codes}) == len({gold for _, gold in codes})
        if is_code and (is_source or (len(codes) > 1 and len(pairs) >= _FEWEST_ROWS * len(codes) / 2)):
            return True

    def reveals(row: Example, text: str) -> bool:
        words = _words(text)
        if not labels:
            gold = _words(row.gold)
            is_little_else = len(words.split()) <= len(gold.split()) + _EXTRA_WORDS
            return gold in words and (is_source or is_little_else or len(gold.split()) >= _SENTENCE_WORDS)
        options = dict(zip(labels, option_texts(task, row), strict=False))
        if words == _words(options.get(row.gold, row.gold)) or words == _words(row.gold):
            return True
        named = [label for label in labels if _words(label) in words]
        return len(pairs) >= _FEWEST_ROWS and named == [row.gold]

    revealed = [row.gold for row, text in pairs if reveals(row, text)]
    # Where all rows have one gold, the field may be the first of several options.
    return len(revealed) >= _NEARLY_ALL * len(pairs) and (is_source or len(set(revealed)) > 1)


def _words(text: str) -> str:
    """With spaces around, so that `in` finds whole words."""
    words = re.findall(r"\w+(?:[.,]\d+)*", text.casefold())
    return f" {' '.join(words) or text.strip()} "


def _shows(prompt: Prompting, row: Example, keys: Keys, text: str) -> bool:
    """Whether the prompt changes with the field, other than to hide it, as a gap in a sentence does."""
    template = _all_shown(prompt)
    try:
        real = render(template, row)
        without = render(template, replace(row, fields=merge(row.fields, under(keys, "\0"))))
    except InputError:  # It needs the value, as an index does.
        return True
    if real.count(text) != without.count(text):
        return real.count(text) > without.count(text)
    is_mostly_gold = len(_words(text).split()) <= len(_words(row.gold).split()) + _EXTRA_WORDS
    return real != without and is_mostly_gold
