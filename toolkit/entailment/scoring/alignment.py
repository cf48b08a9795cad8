"""One predicted proof set against its gold proof."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from toolkit.core.records import Example, ScoringProtocol
from toolkit.entailment.proofs.language import HYPOTHESIS, Step
from toolkit.entailment.scoring import parsing

# The official scorer's own words: a proof that happens to use them meets the same fate in both.
_NO_MATCH = "NO_MATCH"
_NULL = "NULL"

_StepKey = tuple[tuple[str, ...], str]


@dataclass(frozen=True, slots=True)
class Match:
    precision: float
    recall: float

    @classmethod
    def of(cls, common: int, predicted: int, gold: int) -> Self:
        return cls(common / max(predicted, 1), common / max(gold, 1))

    @property
    def f1(self) -> float:
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0

    @property
    def all_correct(self) -> bool:
        return self.f1 == 1


@dataclass(frozen=True, slots=True, kw_only=True)
class ScoredStep(Step):
    correct: bool
    """Whether the other proof has this step."""


@dataclass(frozen=True, slots=True)
class ScoredProof:
    predicted: tuple[ScoredStep, ...]
    gold: tuple[ScoredStep, ...]
    context: Mapping[str, str]
    """The sentences that the predicted steps refer to."""
    gold_context: Mapping[str, str]
    alignment: Mapping[str, str | None]
    """The gold conclusion's id for each predicted one. None if they share no leaf."""
    wrong_leaves: frozenset[str]
    """Ids in `context`, or unknown ones."""
    missing_leaves: frozenset[str]
    """Ids in `gold_context`."""
    leaves: Match
    steps: Match
    conclusions: Mapping[str, str]
    """Each predicted conclusion's text and the aligned gold text, which is empty if there is none."""

    def intermediates(self, agree: Callable[[str, str], bool]) -> Match:
        """`agree` is the judge's verdict on a gold text and a predicted one."""
        passed = [gold for predicted, gold in self.conclusions.items() if gold and agree(gold, predicted)]
        gold_ids = {step.conclusion for step in self.gold}
        return Match(len(passed) / max(len(self.alignment), 1), len(set(passed)) / max(len(gold_ids), 1))


@dataclass(frozen=True, slots=True)
class _WrittenProof:
    steps: Sequence[parsing.WrittenStep]
    leaves: Mapping[str, str]
    """What each leaf is compared by: its id or, in a retrieved context, its text."""
    texts: Mapping[str, str]

    @classmethod
    def read(cls, proof: str, hypothesis: str, context: Mapping[str, str], by_text: bool) -> Self:
        steps = parsing.read_steps(proof, hypothesis, by_text=by_text)
        ids = (premise for step in steps for premise in step.premises if "sent" in premise)
        leaves = {leaf: context.get(leaf, _NULL) if by_text else leaf for leaf in ids}
        return cls(steps, leaves, {step.conclusion: step.text for step in steps})

    def leaf_sets(self, bits: dict[str, int]) -> Iterator[int]:
        """The leaves under each step, as a bit mask. `bits` numbers the leaves of both proofs."""
        under: dict[str, int] = {}
        for step in self.steps:
            mask = 0
            for premise in step.premises:
                if premise in self.leaves:
                    mask |= 1 << bits.setdefault(self.leaves[premise], len(bits))
                else:
                    mask |= under.get(premise, 0)
            under[step.conclusion] = mask
            yield mask

    def leaves_absent_from(self, other: "_WrittenProof") -> frozenset[str]:
        present = set(other.leaves.values())
        return frozenset(leaf for leaf, identity in self.leaves.items() if identity not in present)


def official_examples(examples: Sequence[Example], whole: Sequence[Example]) -> list[Example]:
    """The official scorer looks gold and context up by id, and of rows that share one the last wins."""
    last = {example.fields.get("id", example.index): example for example in whole}
    return [replace(last.get(e.fields.get("id", e.index), e), index=e.index) for e in examples]


def score_proof(
    example: Example,
    answer: str | None,
    *,
    context: Mapping[str, str] | None = None,
    protocol: ScoringProtocol = "default",
) -> ScoredProof:
    """`context`, if given, is what the proof was written from, in place of the example's own."""

    def compared(texts: Mapping[str, str]) -> Mapping[str, str]:
        """To the official scorer, a capitalised fact is another fact."""
        if by_text and protocol != "official":
            return {name: text.lower() for name, text in texts.items()}
        return texts

    fields = example.fields
    hypothesis, by_text = fields["hypothesis"], "gold_context" in fields
    context = fields["context"] if context is None else context
    gold_context = fields["gold_context" if by_text else "context"]
    proof = parsing.proof_text(answer) if answer and len(answer) <= parsing.MAX_CHARACTERS else ""
    predicted = _WrittenProof.read(proof, hypothesis, compared(context), by_text)
    gold = _WrittenProof.read(example.gold, hypothesis, compared(gold_context), by_text)

    matches = list(_align(predicted, gold))
    mapping = dict(matches)
    gold_names = compared({**gold_context, **gold.texts})
    texts = {**context, **predicted.texts, HYPOTHESIS: hypothesis, **fields.get("intermediates", gold.texts)}
    names = {**compared(texts), _NO_MATCH: _NULL}

    def keys_of(written: str) -> list[_StepKey]:
        """Of predicted steps, with each conclusion renamed to the gold one that it is aligned with."""
        keys = []
        for step in parsing.read_inferences(written, by_text=by_text):
            *premises, conclusion = (mapping.get(name, name) for name in (*step.premises, step.conclusion))
            keys.append(_key(Step(tuple(premises), conclusion), names if by_text else None))
        return keys

    predicted_keys = keys_of(proof)
    gold_keys = [_key(step, gold_names if by_text else None) for step in gold.steps]
    common = set(predicted_keys) & set(gold_keys)
    found_leaves, gold_leaves = set(predicted.leaves.values()), set(gold.leaves.values())
    return ScoredProof(
        predicted=tuple(
            _scored(step, not common.isdisjoint(keys_of(step.source))) for step in predicted.steps
        ),
        gold=tuple(_scored(step, key in common) for step, key in zip(gold.steps, gold_keys, strict=True)),
        context=context,
        gold_context=gold_context,
        alignment={own: None if match == _NO_MATCH else match for own, match in mapping.items()},
        wrong_leaves=predicted.leaves_absent_from(gold),
        missing_leaves=gold.leaves_absent_from(predicted),
        leaves=Match.of(len(found_leaves & gold_leaves), len(found_leaves), len(gold_leaves)),
        steps=Match.of(len(common), len(predicted_keys), len(gold_keys)),
        conclusions={predicted.texts[own]: gold.texts.get(match, "") for own, match in matches},
    )


def _align(predicted: _WrittenProof, gold: _WrittenProof) -> Iterator[tuple[str, str]]:
    """Each predicted conclusion, with the first gold one whose leaves are most like its own."""
    bits: dict[str, int] = {}
    candidates = list(zip(gold.steps, gold.leaf_sets(bits), strict=True))
    for step, leaves in zip(predicted.steps, predicted.leaf_sets(bits), strict=True):
        best, match = 0.0, _NO_MATCH
        for candidate, others in candidates:
            similarity = (leaves & others).bit_count() / max((leaves | others).bit_count(), 1)
            if similarity > best:
                best, match = similarity, candidate.conclusion
        yield step.conclusion, match


def _key(step: Step, names: Mapping[str, str] | None) -> _StepKey:
    if names is None:
        return tuple(sorted(step.premises)), step.conclusion
    premises = sorted(names.get(premise, _NULL) for premise in step.premises)
    return tuple(premises), names.get(step.conclusion.strip(), _NULL)


def _scored(step: Step, correct: bool) -> ScoredStep:
    return ScoredStep(step.premises, step.conclusion, step.text, correct=correct)
