"""Results, on standard output."""

import json

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=str))
