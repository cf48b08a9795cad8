"""Tables and HTML pages, in which text stays text."""

from typing import Literal

Format = Literal["table", "markdown", "csv", "latex"]
