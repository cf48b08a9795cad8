"""Answers that are free text."""

import re

from toolkit.answers.interface import AnswerType
from toolkit.core.records import Example

_HEADING = re.compile(
    r"^[ \t*#]*+(?:headline|title|answer|(?:sure\W+)?here\b[^:\n]{0,60}\bheadline\b[^:\n]{0,60}(?=:\s*\n))"
    r"[ \t*]*+:[\s*]*+(.+)",
    re.IGNORECASE | re.MULTILINE,
)


class TextAnswer(AnswerType):
    def find(self, example: Example, text: str) -> str | None:
        text = self.after_marker(text)
        headings = [] if self.is_official else _HEADING.findall(text)
        return headings[-1].rstrip("* \t\r").strip() if headings else text.strip()
