"""Predicted and gold proofs as outlines to draw, with what is wrong in each marked."""

from collections.abc import Callable, Collection, Mapping, Sequence

from toolkit.answers.interface import OutlineLine, Outlines
from toolkit.answers.marks import MarkKind
from toolkit.entailment.retrieval.words import normalise_fact
from toolkit.entailment.scoring.alignment import ScoredProof, ScoredStep

_WRONG_LEAF = MarkKind("wrong leaf", "The proof uses a sentence that the gold does not.")
_WRONG_STEP = MarkKind("wrong step", "No gold step joins these premises to this conclusion.")
_MISSING_LEAF = MarkKind("missing leaf", "A sentence of the gold that the output lacks.", "missing")
_MISSING_STEP = MarkKind("missing step", "A step of the gold that the proof lacks.", "missing")
_UNDEFINED = MarkKind("undefined", "A premise that is no sentence, and that no earlier step concludes.")
_AS_ABOVE = MarkKind("as above", "A step that is used again. It is drawn only once.", "plain")
_FOUND = MarkKind("found", "A sentence of the gold that was retrieved.", "right")
_SPACING = MarkKind(
    "differs in spacing",
    "A gold sentence but for a space, as in “earth 's” and “earth's”. The scorer takes it for another one.",
    "missing",
)


def proof_outlines(found: ScoredProof) -> Outlines:
    predicted = _outline(found.predicted, found.context, found.wrong_leaves, _WRONG_LEAF, _WRONG_STEP)
    gold = _outline(found.gold, found.gold_context, found.missing_leaves, _MISSING_LEAF, _MISSING_STEP)
    return _with_near_misses(predicted, gold, _WRONG_LEAF, str.lower)


def fact_outlines(retrieved: Sequence[str], gold: Sequence[str]) -> Outlines:
    wanted, held = set(map(normalise_fact, gold)), set(map(normalise_fact, retrieved))
    predicted = [
        OutlineLine(0, f"{n}.", text, _FOUND if normalise_fact(text) in wanted else None)
        for n, text in enumerate(retrieved, 1)
    ]
    leaves = [
        OutlineLine(0, "", text, _FOUND if normalise_fact(text) in held else _MISSING_LEAF) for text in gold
    ]
    return _with_near_misses(predicted, leaves, None, normalise_fact)


def _with_near_misses(
    predicted: list[OutlineLine],
    gold: list[OutlineLine],
    unmatched: MarkKind | None,
    normalise: Callable[[str], str],
) -> Outlines:
    """A missing leaf that seems to be among the `unmatched` lines says why it does not count."""

    def unspaced(line: OutlineLine) -> str:
        return "".join(normalise(line.text).split())

    missing = {unspaced(line): at for at, line in enumerate(gold) if line.mark == _MISSING_LEAF}
    for position, line in enumerate(predicted):
        at = missing.get(unspaced(line)) if line.mark == unmatched else None
        if at is not None and normalise(line.text) != normalise(gold[at].text):
            note = f"Differs from {line.name.rstrip('.')} only in spacing, which the scorer does not forgive."
            gold[at] = gold[at]._replace(note=note)
            note = "A missing leaf of the gold, but for its spacing."
            predicted[position] = line._replace(mark=line.mark or _SPACING, note=note)
    return predicted, gold


def _outline(
    steps: Sequence[ScoredStep],
    context: Mapping[str, str],
    bad_leaves: Collection[str],
    leaf_mark: MarkKind,
    step_mark: MarkKind,
) -> list[OutlineLine]:
    """A step that is used twice is drawn once, so the outline stays as long as the proof."""
    latest: dict[str, int] = {}
    premises: list[list[int | str]] = []
    for position, step in enumerate(steps):
        premises.append([latest.get(premise, premise) for premise in step.premises])
        latest[step.conclusion] = position
    used = {premise for each in premises for premise in each}
    pending: list[tuple[int, int | str]] = [(0, root) for root in range(len(steps)) if root not in used]
    lines, drawn = [], set()
    while pending:
        level, part = pending.pop()
        if isinstance(part, str):
            mark = leaf_mark if part in bad_leaves else None if part in context else _UNDEFINED
            note = "The context has no such sentence." if mark == _WRONG_LEAF and part not in context else ""
            lines.append(OutlineLine(level, part, context.get(part, ""), mark, note))
        elif part in drawn:
            lines.append(OutlineLine(level, steps[part].conclusion, "", _AS_ABOVE))
        else:
            drawn.add(part)
            step = steps[part]
            lines.append(OutlineLine(level, step.conclusion, step.text, None if step.correct else step_mark))
            pending += [(level + 1, premise) for premise in reversed(premises[part])]
    return lines
