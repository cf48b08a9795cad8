"""Telling from the gold that predictions stand in other rows than their own.

A weak system fits the gold of a nearby row as seldom as its own. A good one that is shifted fits it at one
offset, row after row. The evidence for an offset is a log-likelihood ratio, summed over a stretch of rows.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from toolkit.answers.reading import OutputReader
from toolkit.core.errors import InputError
from toolkit.core.records import Dataset
from toolkit.data.tables import DataTable
from toolkit.specs.task import Task

_NEARBY = 4
"""Offsets up to this are always tried, and are each other's measure of chance."""
_FALSE_POSITIVE_RATE = 1e-3
"""A bound on how often answers that are drawn without regard to the row are refused."""
_LEAST_SIMILARITY = 0.2
_FEWEST_SHARED = 3
_MOST_LABELS = 8
_ADVICE = "If the rows are as you mean them, give each an 'index', from 0."
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")

Rows = NDArray[np.intp]
Values = NDArray[np.float64]


class GoldFit:
    """How well each output fits any row's gold: exactly if answers are short, or else by shared words."""

    def __init__(self, task: Task, dataset: Dataset, outputs: Sequence[str], reader: OutputReader) -> None:
        self._dataset, self._has_labels = dataset, bool(task.answer.labels)
        self._own = np.array([example.index for example in dataset.examples])
        golds = [example.gold for example in dataset.whole]
        self._is_exact = self._has_labels or np.mean([len(_WORD.findall(gold)) for gold in golds[:1000]]) < 2
        answers = [reader.read(*pair).answer or "" for pair in zip(dataset.examples, outputs, strict=True)]
        codes: dict[str, int] = {}
        self._answers, self._golds = (
            np.array([codes.setdefault(text, len(codes)) for text in texts]) for texts in (answers, golds)
        )
        self._features = [frozenset([text]) if self._is_exact else _words(text) for text in codes]

    def refuse_misalignment(self, table: DataTable, positions: Sequence[int]) -> None:
        """`table` has the outputs' rows in the examples' order, and `positions` are theirs in the file."""
        if list(positions) != sorted(positions) and self._prefers(positions):
            raise InputError(
                f"{table.path}: its rows fit the gold far better in their order than by their ids. "
                "Remove the ids, or give each row an 'index', from 0."
            )
        matches, possible = self._unique_matches()
        size = len(self._golds)
        fold_starts = {example.fold: example.index for example in reversed(self._dataset.whole)}.values()
        likely = [self._best_rotation()] if self._has_labels else [each for each, _ in matches.most_common(3)]
        distant = [*likely, *(start - int(self._own[0]) for start in fold_starts)]
        centres = dict.fromkeys([0, *(offset for offset in distant if abs(offset) > _NEARBY)])
        for centre in centres:
            # A distant offset was picked from among all.
            places = len(self._own) * (size if centre else min(size, 2 * _NEARBY))
            if found := self._shifted_stretch(centre, math.log(places / _FALSE_POSITIVE_RATE)):
                offset, first, last = found
                where = f"{abs(offset):,} row{'s' * (abs(offset) > 1)} {'later' if offset > 0 else 'earlier'}"
                raise InputError(
                    f"{table.place(first)}: the rows look shifted. From about here, {last - first + 1:,} "
                    f"predictions fit the gold {where} far better than their own. "
                    f"Look for a title, a stray or a missing line, or another fold's file. {_ADVICE}"
                )
        # Short answers that are drawn at random from the gold meet one in e of those that occur once.
        share, spread = (1 / math.e, 2) if self._is_exact else (0.05, 3)
        chance = share * possible + spread * math.sqrt(possible)
        if (elsewhere := matches.total() - matches[0]) > max(chance, 4 * matches[0]):
            raise InputError(
                f"{table.place(0)}: the rows look shuffled. {elsewhere:,} predictions fit the gold of just "
                f"one other row, and {matches[0]:,} just their own. Restore the data's order. {_ADVICE}"
            )

    def _prefers(self, positions: Sequence[int]) -> bool:
        """Whether the outputs fit far better if each goes to the example at its position here."""
        gains = self._fits(self._own[np.array(positions)]) - self._fits(self._own)
        wins, losses = int((gains > 0).sum()), int((gains < 0).sum())
        return wins > 2 * losses and wins - losses > 2 * math.sqrt(wins + losses)

    def _fits(self, rows: Rows) -> Values:
        golds = self._golds[rows % len(self._golds)]
        if self._is_exact:
            return (self._answers == golds).astype(float)
        return np.array([*map(self._similarity, self._answers.tolist(), golds.tolist())])

    def _similarity(self, answer: int, gold: int) -> float:
        first, second = self._features[answer], self._features[gold]
        cosine = len(first & second) / math.sqrt(len(first) * len(second) or 1)
        return cosine if cosine >= _LEAST_SIMILARITY else 0.0

    def _shifted_stretch(self, centre: int, threshold: float) -> tuple[int, int, int] | None:
        """An offset near `centre`, and the first and last position that it holds for."""
        nearby = sorted(range(centre - _NEARBY, centre + _NEARBY + 1), key=abs, reverse=True)
        offsets = [*{offset % len(self._golds): offset for offset in nearby}.values()]
        fits = np.array([self._fits(self._own + offset) for offset in offsets])
        is_best = fits == (best := fits.max(axis=0))
        # Half of a shifted file's rows are taken to fit best at the true offset, and the rest at any.
        if_best = np.log((1 + len(offsets) / is_best.sum(axis=0)) / 2)
        if not self._has_labels:  # Few systems that ignore the row hit an answer that occurs only once.
            is_rare = np.bincount(self._golds, minlength=len(self._features))[self._answers] == 1
            if_best *= 1 + (is_rare & (best == 1))
        own_fit = fits[offsets.index(0)] if 0 in offsets else self._fits(self._own)
        evidence = np.where(is_best, if_best, math.log(0.5)) - np.where(own_fit >= best, if_best, 0)
        for at, offset in enumerate(offsets):
            totals = np.concatenate([[0], evidence[at].cumsum()])
            end = int((totals - np.minimum.accumulate(totals)).argmax())
            start = end - int(totals[end::-1].argmin())
            strongest, *rivals = np.roll(evidence[:, start:end].sum(axis=1), -at)
            # Where the gold repeats in a pattern, a system that is often wrong fits at several offsets.
            if strongest > max(threshold, 2 * max(rivals, default=0)):
                return offset, start, end - 1
        return None

    def _best_rotation(self) -> int:
        """The offset at which the most labels match."""
        size = len(self._golds)
        answers = np.full(size, -1)
        answers[self._own] = self._answers
        spectrum = sum(
            np.fft.rfft(self._golds == label) * np.fft.rfft(answers == label).conj()
            for label in np.bincount(self._golds).argsort()[-_MOST_LABELS:]
        )
        return self._signed(int(np.fft.irfft(spectrum, size).round().argmax()))

    def _signed(self, offset: int) -> int:
        size = len(self._golds)
        return (offset + size // 2) % size - size // 2

    def _unique_matches(self) -> tuple[Counter[int], int]:
        """The offsets between an output and a gold that alone share something, and how many golds could."""
        if self._has_labels:
            return Counter(), 0
        in_gold, in_output = self._unique_features(self._golds), self._unique_features(self._answers)
        partners: dict[int, Counter[int]] = {}
        for feature in sorted(in_output.keys() & in_gold.keys()):
            partners.setdefault(in_output[feature], Counter())[in_gold[feature]] += 1
        pairs = [(position, *rows.most_common(1)[0]) for position, rows in partners.items()]
        offsets = Counter(
            self._signed(row - int(self._own[position]))
            for position, row, shared in pairs
            if self._is_exact
            or (shared >= _FEWEST_SHARED and self._similarity(self._answers[position], self._golds[row]))
        )
        return offsets, len(set(in_gold.values()))

    def _unique_features(self, codes: Rows) -> dict[str, int]:
        """The features that only one row has, each with its row."""
        rows: dict[str, int] = {}
        for row, code in enumerate(codes.tolist()):
            for feature in self._features[code]:
                rows[feature] = -1 if feature in rows else row
        return {feature: row for feature, row in rows.items() if row >= 0}


def _words(text: str) -> frozenset[str]:
    """Words, and pairs of words."""
    words = _WORD.findall(text.casefold())
    return frozenset([*words, *map(" ".join, pairwise(words))])
