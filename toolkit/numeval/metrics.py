"""NumEval's own metrics: accuracy by calculation, a headline's numeral, and the paper's rules for NQuAD."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from toolkit.answers.marks import Mark, MarkKind
from toolkit.numeval.numerals import NUMERAL, find_numerals
from toolkit.numeval.programs import is_complex, is_copy
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer
from toolkit.scoring.metrics.labels import Accuracy

_KINDS = ("", "_copy", "_reasoning")
_WRONG = MarkKind("wrong numeral", "The headline has this numeral in place of the gold's.")
_MISSING = MarkKind("missing numeral", "A numeral of the gold that the headline lacks.", "missing")
_EXTRA = MarkKind(
    "extra numeral", "The gold's numeral is there, but numeral_accuracy allows no other beside it."
)


class AccuracyByProgram(Accuracy):
    program_field: str = "program"
    """If the examples have this field, simple and complex calculations are also scored apart."""

    def keys(self) -> tuple[str, ...]:
        return ("accuracy", "accuracy_simple", "accuracy_complex")

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        measured = super().measure(inputs)
        if inputs.has_field(self.program_field):
            correct = measured["accuracy"].rows[:, 0]
            hard = np.array([is_complex(str(program)) for program in inputs.column(self.program_field)])
            measured["accuracy_simple"] = Statistic.mean(correct, ~hard)
            measured["accuracy_complex"] = Statistic.mean(correct, hard)
        return measured


class PaperOptionRules(Scorer):
    """An output of the form `B 300`, judged by its first character and by its last piece."""

    answer_types = ("label",)
    is_bounded = True

    numeral_field: str = "numeral"

    def keys(self) -> tuple[str, ...]:
        return ("option_accuracy_paper", "numeral_accuracy_paper")

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        outputs = [prediction.output.strip() for prediction in inputs.predictions]
        letters = zip(outputs, inputs.golds(), strict=True)
        numerals = zip(outputs, inputs.column(self.numeral_field), strict=True)
        return {
            "option_accuracy_paper": Statistic.mean([output[:1] == letter for output, letter in letters]),
            "numeral_accuracy_paper": Statistic.mean(
                [output.rpartition(" ")[2] == str(numeral).strip() for output, numeral in numerals]
            ),
        }


class NumeralAccuracy(Scorer):
    answer_types = ("text",)
    is_bounded = True

    numerals_field: str = "numerals"
    """The gold numerals of a headline: one, or a list."""
    programs_field: str = "programs"
    """The calculation behind each."""

    def keys(self) -> tuple[str, ...]:
        return tuple(f"numeral_accuracy{kind}{rule}" for rule in ("", "_paper") for kind in _KINDS)

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        golds = [_listed(value) for value in inputs.column(self.numerals_field)]
        programs = [_listed(value) for value in inputs.column(self.programs_field)]
        counts = np.array([len(numerals) for numerals in golds])
        if counts.tolist() != [len(listed) for listed in programs]:
            raise MetricUnavailableError("It needs one program for each gold numeral.")
        if excluded := int(np.sum(counts != 1)):
            inputs.notes.append(
                f"The official numeral accuracy leaves out {excluded:,} of {len(counts):,} headlines, "
                "which do not have exactly one gold numeral."
            )

        # From here on, one entry for each gold numeral.
        rows = np.repeat(np.arange(len(counts)), counts)
        written = [find_numerals(text) for text in inputs.texts()]
        found = [(numeral, written[row]) for row, numerals in enumerate(golds) for numeral in numerals]
        alone = np.array([list(seen) == [numeral] for numeral, seen in found], dtype=bool)
        present = np.array([numeral in seen for numeral, seen in found], dtype=bool)
        copied = np.array([is_copy(program) for listed in programs for program in listed], dtype=bool)
        every = np.ones_like(copied)

        statistics = [
            Statistic.ratio(
                *(
                    np.bincount(rows[mask], minlength=len(counts))
                    for mask in (right & scored & kind, scored & kind)
                )
            )
            for right, scored in ((alone, counts[rows] == 1), (present, every))
            for kind in (every, copied, ~copied)
        ]
        return dict(zip(self.keys(), statistics, strict=True))

    def marks(self, inputs: Inputs) -> list[list[Mark]]:
        rows = zip(inputs.texts(), inputs.golds(), inputs.column(self.numerals_field), strict=True)
        return [list(_numeral_marks(text, gold, _listed(numerals))) for text, gold, numerals in rows]


def _numeral_marks(headline: str, gold: str, wanted: Sequence[str]) -> Iterator[Mark]:
    written, seen = list(NUMERAL.finditer(headline)), find_numerals(headline)
    in_gold = {found[0]: found.span() for found in NUMERAL.finditer(gold)}
    if missing := [numeral for numeral in wanted if numeral not in seen]:
        # One that the gold headline has too, as in COVID-19, stands in place of nothing.
        right = {*wanted, *in_gold}
        yield from (Mark(_WRONG, found.span()) for found in written if found[0] not in right)
        yield from (Mark(_MISSING, in_gold=in_gold.get(numeral)) for numeral in missing)
    elif len(wanted) == 1:
        del written[seen.index(wanted[0])]
        yield from (Mark(_EXTRA, found.span()) for found in written)


def _listed(value: Any) -> list[str]:
    return [str(item).strip() for item in (value if isinstance(value, list | tuple) else [value])]
