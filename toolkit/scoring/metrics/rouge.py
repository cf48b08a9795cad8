"""ROUGE as the NumHG organisers compute it, and as the YNU-HPCC paper does."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain, pairwise

from toolkit.core.stemming import stem
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer

Tokens = list[str]

_TOKEN = re.compile(r"[a-z0-9]+")
# Where NLTK's tokeniser cuts a word, and where Punkt nearly always ends a sentence: no data to download.
_CONTRACTION = re.compile(
    r"(?<=[^' ])(?=n't(?![\w/-]))|\b(?=cannot\b|gonna\b|wanna\b|gotta\b|gimme\b|lemme\b)(...)"
)
_SENTENCE_END = re.compile(r"[?!]|\.(?=\s)")


class Rouge(Scorer):
    answer_types = ("text",)

    def keys(self) -> tuple[str, ...]:
        return tuple(f"rouge{kind}{rule}" for rule in ("", "_paper") for kind in "12L")

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        references, predictions = inputs.golds(), inputs.texts()
        _check_scripts(inputs)
        rows = [score_pair(*pair) for pair in zip(references, predictions, strict=True)]
        return dict(zip(self.keys(), map(Statistic.mean, zip(*rows, strict=True)), strict=True))


def _check_scripts(inputs: Inputs) -> None:
    cause = "ROUGE reads only the letters a to z and digits"
    foreign = [is_other_script(reference) for reference in inputs.golds()]
    if 2 * sum(foreign) > len(foreign):
        raise MetricUnavailableError(f"{cause}, and most references are in a non-Latin script.")
    if any(foreign) and inputs.protocol != "official":
        raise MetricUnavailableError(
            f"{cause}, so it would misjudge the references in a non-Latin script: {sum(foreign):,}, such as "
            f"{inputs.golds()[foreign.index(True)]!r:.60}. --protocol official scores them all the same."
        )
    if pairs := sum(
        known or is_other_script(text) for known, text in zip(foreign, inputs.texts(), strict=True)
    ):
        inputs.notes.append(f"{cause}. Pairs that it underrates for their non-Latin script: {pairs:,}.")


def is_other_script(text: str) -> bool:
    if text.isascii():
        return False
    letters = [character for character in text if character.isalpha()]
    return 2 * sum(map(str.isascii, letters)) < len(letters)


def score_pair(reference: str, prediction: str) -> tuple[float, ...]:
    """ROUGE-1, ROUGE-2 and ROUGE-L by the official rules, then by the paper's."""
    plain = [_tokens(reference)], [_tokens(prediction)]
    split = _sentences(reference), _sentences(prediction)
    paper = _rouge(*plain)
    return (*(paper if split == plain else _rouge(*split)), *paper)


def _tokens(text: str) -> Tokens:
    return [stem(word) if len(word) > 3 else word for word in _TOKEN.findall(text.lower())]


def _sentences(text: str) -> list[Tokens]:
    spaced = _CONTRACTION.sub(r"\1 ", text.lower())
    return [tokens for sentence in _SENTENCE_END.split(spaced) if (tokens := _tokens(sentence))]


def _rouge(reference: list[Tokens], prediction: list[Tokens]) -> tuple[float, float, float]:
    """ROUGE-L is summary-level, which for one sentence on each side is the plain kind."""
    wanted, written = list(chain(*reference)), list(chain(*prediction))
    covered = [
        sentence[position]
        for sentence in reference
        for position in {place for other in prediction for place in _common_subsequence(sentence, other)}
    ]
    wanted_pairs, written_pairs = list(pairwise(wanted)), list(pairwise(written))
    return (
        _f1(_overlap(wanted, written), len(wanted) + len(written)),
        _f1(_overlap(wanted_pairs, written_pairs), len(wanted_pairs) + len(written_pairs)),
        _f1(_overlap(covered, written), len(wanted) + len(written)),
    )


def _overlap(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    return (Counter(first) & Counter(second)).total()


def _f1(hits: int, both_lengths: int) -> float:
    return 2 * hits / both_lengths if hits else 0.0


def _common_subsequence(reference: Tokens, prediction: Tokens) -> list[int]:
    """The reference positions of a longest common subsequence, ties broken as in the official scorer."""
    # Hyyrö's bit-parallel table: in a prediction prefix's column, a 0 bit marks a row that adds a match.
    places: dict[str, int] = {}
    for position, token in enumerate(reference):
        places[token] = places.get(token, 0) | 1 << position
    ones = (1 << len(reference)) - 1
    columns = [ones]
    for token in prediction:
        matches = columns[-1] & places.get(token, 0)
        columns.append(((columns[-1] + matches) | (columns[-1] - matches)) & ones)

    def length(row: int, column: int) -> int:
        return row - (columns[column] & ((1 << row) - 1)).bit_count()

    positions, row, column = [], len(reference), len(prediction)
    while row and column:
        if reference[row - 1] == prediction[column - 1]:
            row, column = row - 1, column - 1
            positions.append(row)
        elif length(row, column - 1) > length(row - 1, column):
            column -= 1
        else:
            row -= 1
    return positions
