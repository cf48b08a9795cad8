"""Guessing a sequence's next tokens from its earlier text, known as prompt lookup.

One pass of the model checks a whole draft. A token is kept only if the model chooses it too, so a draft saves
steps and changes no output.
"""

from itertools import cycle, islice

from toolkit.backends.decoding import Ids

LONGEST_DRAFT = 8
_LENGTHS = (LONGEST_DRAFT, 4, 2, 1)


def draft(ids: Ids, most: int) -> Ids:
    """What followed when the sequence last ended as it does now. A longer match earns a longer draft."""
    text = "".join(map(chr, ids))  # a string is the one sequence that Python searches quickly
    for length in _LENGTHS:
        ending = text[-2 * length :]
        if (start := text.rfind(ending, 0, -1)) >= 0:
            # A loop that is shorter than the draft goes round again.
            return list(islice(cycle(ids[start + len(ending) :]), min(length, most)))
    return []
