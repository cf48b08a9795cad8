"""Results, on standard output."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from toolkit.core.console import console, printable
from toolkit.display import Format

if TYPE_CHECKING:
    from toolkit.display.tables import Table


def print_text(text: str, style: str = "") -> None:
    console(stderr=False).print(printable(text), style=style, soft_wrap=True)


def print_tables(tables: Iterable["Table"], style: Format = "table") -> None:
    for position, table in enumerate(tables):
        print(end="\n" if position else "")
        table.print(console(stderr=False), style)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=str))
