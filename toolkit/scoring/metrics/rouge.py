"""ROUGE as the NumHG organisers compute it, and as the YNU-HPCC paper does."""

import re
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

from toolkit.core.stemming import stem
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer

_TOKEN = re.compile(r"[a-z0-9]+")
# Where NLTK's tokeniser cuts a word, and where Punkt nearly always ends a sentence: no data to download.
_CONTRACTION = re.compile(
    r"(?<=[^' ])(?=n't(?![\w/-]))|\b(?=cannot\b|gonna\b|wanna\b|gotta\b|gimme\b|lemme\b)(...)"
)
_SENTENCE_END = re.compile(r"[?!]|\.(?=\s)")
_MOST_WORD_PAIRS = 25_000_000
"""ROUGE-L fills a table with a cell for each word of the reference and each of the prediction."""


class Rouge(Scorer):
    answer_types = ("text",)
    is_bounded = True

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
    rows = zip(foreign, inputs.texts(), strict=True)
    if pairs := sum(is_foreign or is_other_script(text) for is_foreign, text in rows):
        inputs.notes.append(f"{cause}. Pairs that it underrates for their non-Latin script: {pairs:,}.")


def is_other_script(text: str) -> bool:
    if text.isascii():
        return False
    letters = [character for character in text if character.isalpha()]
    return 2 * sum(map(str.isascii, letters)) < len(letters)


def score_pair(reference: str, prediction: str) -> tuple[float, ...]:
    """ROUGE-1, ROUGE-2 and ROUGE-L by the official rules, then by the paper's."""
    if len(_tokens(reference)) * len(_tokens(prediction)) > _MOST_WORD_PAIRS:
        raise MetricUnavailableError(
            f"The reference {reference!r:.60} and its prediction are too long for ROUGE-L: "
            f"their numbers of words, multiplied, are over the limit of {_MOST_WORD_PAIRS:,}."
        )
    official = paper = _scorer("rougeL").score(reference, prediction)
    # For single sentences without a contraction, as most headlines are, the two rules are one.
    split = {text: _sentence_lines(text) for text in (reference, prediction)}
    if any("\n" in lines or _tokens(lines) != _tokens(text) for text, lines in split.items()):
        official = _scorer("rougeLsum").score(split[reference], split[prediction])
    return tuple(score.fmeasure for score in (*official.values(), *paper.values()))


@cache
def _scorer(rouge_l: str) -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer(["rouge1", "rouge2", rouge_l], tokenizer=SimpleNamespace(tokenize=_tokens))


@lru_cache(maxsize=16)
def _tokens(text: str) -> list[str]:
    """As rouge-score's own, which stems a word again each time that it occurs."""
    return [stem(word) if len(word) > 3 else word for word in _TOKEN.findall(text.lower())]


def _sentence_lines(text: str) -> str:
    spaced = _CONTRACTION.sub(r"\1 ", text.lower()).replace("\n", " ")
    return "\n".join(filter(_TOKEN.search, _SENTENCE_END.split(spaced)))
