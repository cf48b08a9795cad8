"""Answers that are free text."""

import re
from functools import cache

from toolkit.answers.interface import AnswerType
from toolkit.core.records import Example
from toolkit.data.templates import variables

_AROUND_MARKED = re.compile(r"\A(?:\*\*\s*+)++|\*\*\Z")
"""What Markdown's bold leaves after the marker, as in "**Answer:** Paris"."""


class TextAnswer(AnswerType):
    format_request = "Reply with only what is asked for, without an introduction or an explanation."

    def find(self, example: Example, text: str) -> str | None:
        text, task = self.after_marker(text), self.task
        if self.is_official:
            return text.strip()
        if task.answer.marker:
            text = _AROUND_MARKED.sub("", text.strip())
        headings = _heading(task.answer.gold, task.prompt.template if task.prompt else "").findall(text)
        return headings[-1].rstrip("* \t\r").strip() if headings else text.strip()


@cache
def _heading(gold: str, template: str) -> re.Pattern[str]:
    """One that names what is asked for: by the gold's field, or by the word that ends the prompt."""
    asked = {
        name.casefold() for name in ("answer", *variables(gold), *re.findall(r"(\w+):\s*\Z", template[-80:]))
    }
    names = "|".join(sorted(asked | {"headline", "title"} if asked & {"headline", "title"} else asked))
    return re.compile(
        rf"^[ \t*#]*+(?:{names}|(?:sure\W{{1,3}})?here\b[^:\n]{{0,60}}\bheadline\b[^:\n]{{0,60}}(?=:\s*\n))"
        r"[ \t*]*+:[\s*]*+(.+)",
        re.IGNORECASE | re.MULTILINE,
    )
