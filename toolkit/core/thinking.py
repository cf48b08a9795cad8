"""How reasoning models mark their thinking. Backends and the answer reader share it."""

import re
from collections.abc import Sequence

MARKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
"""Each opening mark, and the one after which the answer begins."""

# gpt-oss, decoded without its special tokens.
_BARE_CHANNELS = re.compile(r"\Aanalysis.*assistantfinal", re.DOTALL)


def answer_start(output: str) -> int | None:
    """Where the thinking has ended, or None if the output ends inside it.

    A closing mark is enough: a chat template may have written the opening one.
    """
    ends = [output.rindex(closing) + len(closing) for closing in MARKS.values() if closing in output]
    if bare := _BARE_CHANNELS.match(output):
        ends.append(bare.end())
    start = max(ends, default=0)
    return None if any(output.find(opening, start) >= 0 for opening in MARKS) else start


def first_stop(output: str, stops: Sequence[str]) -> int | None:
    """Where a stop string ends the answer. None counts in the thinking, or in the blank lines after it."""
    if not stops or (start := answer_start(output)) is None:
        return None
    if start:
        start = len(output) - len(output[start:].lstrip())
    return min((place for stop in stops if (place := output.find(stop, start)) >= 0), default=None)
