"""EntailmentBank's metrics."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from toolkit.core.records import Runtime
from toolkit.entailment.proofs.language import is_valid_proof
from toolkit.entailment.scoring.alignment import Match, ScoredProof, official_examples, score_proof
from toolkit.entailment.scoring.parsing import MAX_CHARACTERS, proof_text
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer
from toolkit.scoring.metrics.model_based import ModelScorer, Pair, ScorePairs
from toolkit.scoring.metrics.rouge import is_other_script

# The official judge sees only the characters of T5's vocabulary; any others become spaces.
_KEPT_SIGNS = re.escape("!\"#$%&'()*+,-./:;=>?@[]_|£«®°»ßàáâäçèéêîóôöùûüăşţșțавдеиклмнорсту–—‘’“”„•′€▁\xad")
_UNSEEN = re.compile(f"[^a-z0-9{_KEPT_SIGNS}]+")


def clean_for_judge(text: str) -> str:
    return _UNSEEN.sub(" ", text.lower())


def _scored_proofs(inputs: Inputs) -> list[ScoredProof]:
    inputs.require_fields("hypothesis", "context")
    if too_long := sum(len(text) > MAX_CHARACTERS for text in inputs.texts()):
        inputs.notes.append(f"Proofs of over {MAX_CHARACTERS:,} characters, scored as empty: {too_long:,}.")
    examples = inputs.examples
    if inputs.protocol == "official":
        examples = official_examples(examples, inputs.whole)
    rows = zip(examples, inputs.answers, inputs.predictions, strict=True)
    proofs = [
        score_proof(row, answer, context=each.context, protocol=inputs.protocol) for row, answer, each in rows
    ]
    for example, proof in zip(examples, proofs, strict=True):
        # Nothing is missed and nothing is found only if there is nothing to find.
        if not (proof.missing_leaves or proof.leaves.recall):
            raise MetricUnavailableError(
                f"No proof can match the gold {example.gold!r:.60}, which has no leaf. "
                "A step is written as sent1 & sent2 -> hypothesis, and a leaf's id starts with sent."
            )
    return proofs


def _f1_and_all_correct(matches: Sequence[Match]) -> list[Statistic]:
    return [Statistic.mean([m.f1 for m in matches]), Statistic.mean([m.all_correct for m in matches])]


class _TreeScorer(Scorer):
    version = 2
    answer_types = ("proof",)
    is_bounded = True
    depends_on_protocol: ClassVar[bool] = True

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        return dict(zip(self.keys(), self.compare(_scored_proofs(inputs), inputs), strict=True))

    def compare(self, proofs: Sequence[ScoredProof], inputs: Inputs) -> list[Statistic]:
        raise NotImplementedError


class Leaves(_TreeScorer):
    def keys(self) -> tuple[str, ...]:
        return ("leaves_f1", "leaves_all_correct")

    def compare(self, proofs: Sequence[ScoredProof], inputs: Inputs) -> list[Statistic]:
        return _f1_and_all_correct([proof.leaves for proof in proofs])


class Steps(_TreeScorer):
    def keys(self) -> tuple[str, ...]:
        return ("steps_f1", "steps_all_correct")

    def compare(self, proofs: Sequence[ScoredProof], inputs: Inputs) -> list[Statistic]:
        return _f1_and_all_correct([proof.steps for proof in proofs])


class _Intermediates(_TreeScorer):
    threshold: float
    """The judge's lowest passing score."""

    def judge(self, pairs: Sequence[Pair], inputs: Inputs) -> Sequence[float]:
        raise NotImplementedError

    def compare(self, proofs: Sequence[ScoredProof], inputs: Inputs) -> list[Statistic]:
        # A conclusion without a gold text fails whatever its score, so the judge is spared those.
        pairs = [
            (gold, predicted) for proof in proofs for predicted, gold in proof.conclusions.items() if gold
        ]
        if unread := [s.text for proof in proofs for s in proof.gold if is_other_script(s.text)]:
            raise MetricUnavailableError(f"The judge reads only Latin script, and so not {unread[0]!r:.60}.")
        cleaned = [Pair(clean_for_judge(gold), clean_for_judge(predicted)) for gold, predicted in pairs]
        scores = dict(zip(pairs, self.judge(cleaned, inputs), strict=True))
        matches = [proof.intermediates(lambda *pair: scores[pair] >= self.threshold) for proof in proofs]
        overall = [
            proof.leaves.all_correct and proof.steps.all_correct and match.all_correct
            for proof, match in zip(proofs, matches, strict=True)
        ]
        return [*_f1_and_all_correct(matches), Statistic.mean(overall)]


class BleurtIntermediates(_Intermediates, ModelScorer):
    def keys(self) -> tuple[str, ...]:
        return ("intermediates_f1", "intermediates_all_correct", "overall_all_correct")

    def load(self, pairs: Sequence[Pair], runtime: Runtime) -> ScorePairs:
        from toolkit.scoring.metrics.networks import PairRater

        rater = self.network(PairRater, "BLEURT", runtime)
        return lambda chunk: [[score] for score in rater.rate(chunk)]

    def judge(self, pairs: Sequence[Pair], inputs: Inputs) -> Sequence[float]:
        try:
            return [score for (score,) in self.cached_scores(pairs, inputs.runtime)]
        except MetricUnavailableError as error:
            raise MetricUnavailableError(
                f"{str(error).rstrip('.')}. Without BLEURT, Overall is lost too. Leaves and Steps need "
                "no model, and --metric intermediates_jaccard gives Intermediates and Overall by word "
                "overlap, which are not comparable with published figures."
            ) from None


class JaccardIntermediates(_Intermediates):
    def keys(self) -> tuple[str, ...]:
        return (
            "intermediates_jaccard_f1",
            "intermediates_jaccard_all_correct",
            "overall_jaccard_all_correct",
        )

    def judge(self, pairs: Sequence[Pair], inputs: Inputs) -> Sequence[float]:
        words = [(set(reference.split()), set(candidate.split())) for reference, candidate in pairs]
        return [len(first & second) / max(len(first | second), 1) for first, second in words]


class Validity(Scorer):
    answer_types = ("proof",)
    is_bounded = True

    def keys(self) -> tuple[str, ...]:
        return ("valid_proofs",)

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        rows = zip(inputs.texts(), inputs.column("hypothesis"), contexts(inputs), strict=True)
        valid = [is_valid_proof(proof_text(text), hypothesis, context) for text, hypothesis, context in rows]
        return {"valid_proofs": Statistic.mean(valid)}


def contexts(inputs: Inputs) -> list[Mapping[str, str]]:
    """The sentences that each proof was written from."""
    rows = zip(inputs.column("context"), inputs.predictions, strict=True)
    return [own if prediction.context is None else prediction.context for own, prediction in rows]
