"""Split-hypothesis retrieval: some facts for the whole hypothesis, and some for each of its parts."""

from itertools import islice, pairwise

import numpy as np

from toolkit.backends.encoders import TextEncoder
from toolkit.entailment.retrieval.searches import CorpusSearch

_FEWEST_WORDS = 3
"""In a part cut by meaning. A stray "the" would be least like anything."""
_MOST_CUTS_TRIED = 32


def split_by_words(text: str, parts: int) -> list[str]:
    words = text.split()
    ends = [len(words) * part // parts for part in range(parts + 1)]
    return [" ".join(words[start:end]) for start, end in pairwise(ends)]


def split_by_meaning(text: str, parts: int, encoder: TextEncoder) -> list[str]:
    """Cut the longest piece in two until there are enough, each time where the sides are least alike."""
    pieces = [text.split()]
    while len(pieces) < parts:
        place, words = max(enumerate(pieces), key=lambda piece: len(piece[1]))
        if len(words) < 2:
            break
        margin = min(_FEWEST_WORDS, len(words) // 2)
        cuts = range(margin, len(words) - margin + 1, len(words) // _MOST_CUTS_TRIED + 1)
        left = encoder.encode([" ".join(words[:cut]) for cut in cuts], alone=True)
        right = encoder.encode([" ".join(words[cut:]) for cut in cuts], alone=True)
        cut = cuts[int(np.argmin((left * right).sum(axis=1)))]
        pieces[place : place + 1] = [words[:cut], words[cut:]]
    return [" ".join(piece) for piece in pieces]


def retrieve_in_parts(
    search: CorpusSearch, query: str, parts: list[str], facts: int, per_part: int
) -> list[int]:
    """Each part adds positions that are not yet chosen. An empty part leaves its places to the whole."""
    parts = [part for part in parts if part]
    chosen = search.rank(query)[: facts - per_part * len(parts)].tolist()
    for part in parts:
        new = (position for position in search.rank(part).tolist() if position not in chosen)
        chosen += list(islice(new, per_part))
    return chosen
