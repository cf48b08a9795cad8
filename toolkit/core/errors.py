"""Errors that are shown as a message, each with the command's exit status."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class ToolkitError(Exception):
    """The work could not be finished, through no mistake in the input."""

    exit_status = 3


class InputError(ToolkitError):
    """Bad input or usage. The message names the file, the place and the cause."""

    exit_status = 2


class MissingDataError(InputError):
    """A data file is neither at hand nor to be fetched."""


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or all of them if none is near."""
    names = sorted(map(str, valid))
    by_lower_case = {each.lower(): each for each in names}
    if nearest := get_close_matches(name[:200].lower(), by_lower_case, n=1, cutoff=0.5):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {listed(names, 100)}." if names else "There are none."


def listed(items: Sequence[object], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(f"{item!s:.80}" for item in items[:most]) + more


def first_line(error: BaseException) -> str:
    """Libraries follow the cause with pages of advice."""
    return str(error).strip().partition("\n")[0]


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f"{purpose} needs the '{extra}' extra. In a checkout: pip install '.[{extra}]'")
