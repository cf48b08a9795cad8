"""Adapting a task to a base, chat or thinking model that was not trained on it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolkit.core.nested import nest
from toolkit.specs.lookup import load_task
from toolkit.specs.task import ANSWER_TYPES, Answer, ModelStyle, Prompting, Task

_CHAT_TOKENS = 512
_THINKING_TOKENS = 8192
_CONTEXT_SHARE = 4
"""A default cap takes at most a quarter of the context, which leaves the rest to the prompt."""
_HEADING = re.compile(r"[^{]*?[:：=]|[^{ ]+ [^{ ]+ [^{]*[^{ ]")
"""Fixed words at the start of a line: up to a colon, or at least three."""


def adapted_task(
    reference: str | Path,
    task: Task,
    changes: Mapping[str, Any],
    style: ModelStyle,
    context: int | None = None,
) -> Task:
    """`task` again, with the defaults for this style beneath `changes`, which the user or the model gave."""
    if task.prompt is None:
        return task
    is_base = style == "base"
    general = {"stop": _next_example(task.prompt)} if is_base else {"max_new_tokens": _CHAT_TOKENS}
    defaults: dict[str, Any] = {"adapted_to": style}

    def load(style: ModelStyle) -> Task:
        above = {**defaults, **changes}
        return load_task(reference, task.variant, above, style=style, beneath={"generation": general})

    declared = load(style)
    cap, prompt = declared.generation.max_new_tokens, declared.prompt or task.prompt
    if style == "thinking" and cap == load("chat").generation.max_new_tokens:
        cap += _THINKING_TOKENS
    if context:
        cap = min(cap, max(context // _CONTEXT_SHARE, task.generation.max_new_tokens))
    defaults["generation.max_new_tokens"] = cap

    if "template" in nest(changes).get("prompt", {}):
        defaults["prompt.answer_format"] = task.prompt.answer_format
    elif not is_base and "answer_format" not in prompt.model_fields_set:
        # In the instruction, it leaves the last word to what the task's own template asks for.
        request = _literal(_answer_format(task.answer))
        defaults["prompt.instruction"] = f"{prompt.instruction} {request}".strip()
    return load(style)


def _literal(text: str) -> str:
    """Labels and markers may look like Jinja."""
    return f"{{% raw %}}{text}{{% endraw %}}" if "{" in text else text


def _answer_format(answer: Answer) -> str:
    if answer.pattern:  # The task's prompt asks for a form of its own.
        return ""
    labels = f"one of: {', '.join(answer.labels)}" if answer.labels else ""
    if answer.marker:
        return f'End your reply with "{answer.marker}" and {labels or "your answer"}.'
    return f"Answer with {labels}." if labels else ANSWER_TYPES[answer.type].format_request


def _next_example(prompt: Prompting) -> list[str]:
    """What a model would write to begin another example: a heading down to that of the first field."""
    stops: list[str] = []
    template, has_field = prompt.template.strip(), False
    for line in template.splitlines():
        if heading := _HEADING.match(line):
            stops.append(f"\n{heading[0]}")
        has_field |= "{{" in line
        if stops and has_field:
            break
    # An example without a heading follows an empty line. An answer after a colon starts with none.
    answers_at_once = prompt.demonstrations.k or (template.endswith(":") and not prompt.answer_format)
    if template.startswith("{{") and answers_at_once:
        stops.append("\n\n")
    return stops
