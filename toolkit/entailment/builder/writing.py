"""Turning a tree into a proof: a text model writes each conclusion from its premises."""

import re
from collections.abc import Iterable, Sequence

from toolkit.core.records import Prompt
from toolkit.entailment.proofs.language import Proof

_SYNTAX = re.compile(r"[;:$]|->|\[STEP\]|(?:sent|int)\d+")


def conclusion_prompt(premises: Iterable[str]) -> Prompt:
    return Prompt("".join(f"Premise: {text}. " for text in sorted(premises, key=len)) + "Conclusion:")


def gold_conclusions(proofs: Iterable[Proof]) -> list[tuple[Prompt, str]]:
    pairs = []
    for proof in proofs:
        texts = proof.texts()
        for step in proof.steps:
            pairs.append(
                (conclusion_prompt(texts[name] for name in step.premises), step.text or proof.hypothesis)
            )
    return pairs


def usable_conclusion(written: str, premises: Sequence[str], hypothesis: str) -> str:
    """Without the proof language's own signs. An empty text or the hypothesis gives way to the premises."""
    joined = " and ".join(premises)
    texts = (" ".join(_SYNTAX.sub(" ", text).split()) for text in (written, joined, f"so {joined}", "so far"))
    return next(text for text in texts if text and text != hypothesis)
