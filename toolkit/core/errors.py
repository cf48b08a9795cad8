"""Errors that are shown as a message, each with the command's exit status."""

from collections.abc import Iterable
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
    names = sorted(valid)
    if nearest := get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f"{purpose} needs the '{extra}' extra. In a checkout: pip install '.[{extra}]'")
