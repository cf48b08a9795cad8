"""Predicted and gold proofs as outlines to draw, with what is wrong in each marked."""

from collections.abc import Collection, Mapping, Sequence

from toolkit.answers.interface import OutlineLine, Outlines
from toolkit.entailment.retrieval.words import normalise_fact
from toolkit.entailment.scoring.alignment import ScoredProof, ScoredStep


def proof_outlines(found: ScoredProof) -> Outlines:
    return (
        _outline(found.predicted, found.context, found.wrong_leaves, "wrong leaf", "wrong step"),
        _outline(found.gold, found.gold_context, found.missing_leaves, "missing leaf", "missing step"),
    )


def fact_outlines(retrieved: Sequence[str], gold: Sequence[str]) -> Outlines:
    wanted, held = set(map(normalise_fact, gold)), set(map(normalise_fact, retrieved))
    return (
        [
            OutlineLine(0, f"{n}.", text, "found" if normalise_fact(text) in wanted else "")
            for n, text in enumerate(retrieved, 1)
        ],
        [
            OutlineLine(0, "", text, "found" if normalise_fact(text) in held else "missing leaf")
            for text in gold
        ],
    )


def _outline(
    steps: Sequence[ScoredStep],
    context: Mapping[str, str],
    bad_leaves: Collection[str],
    leaf_mark: str,
    step_mark: str,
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
            mark = leaf_mark if part in bad_leaves else "" if part in context else "undefined"
            lines.append(OutlineLine(level, part, context.get(part, ""), mark))
        elif part in drawn:
            lines.append(OutlineLine(level, steps[part].conclusion, "", "as above"))
        else:
            drawn.add(part)
            step = steps[part]
            lines.append(OutlineLine(level, step.conclusion, step.text, "" if step.correct else step_mark))
            pending += [(level + 1, premise) for premise in reversed(premises[part])]
    return lines
