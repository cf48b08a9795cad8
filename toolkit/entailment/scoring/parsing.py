"""The official scorer's two readings of a proof.

They disagree on untidy text, and published scores depend on how, so neither is tidied here.
`toolkit.entailment.proofs.language` has the strict grammar.
"""

import re
from dataclasses import dataclass

from toolkit.entailment.proofs.language import HYPOTHESIS, Step

MAX_CHARACTERS = 200_000

MARKER = "$proof$"
_ANY_MARKER = re.compile(r"\$\w+\$")
_ARROW = " -> "


@dataclass(frozen=True, slots=True, kw_only=True)
class WrittenStep(Step):
    source: str


def proof_text(output: str) -> str:
    """What follows `$proof$ =`, which may be left out, up to any further marker and less one final `;`."""
    _, marker, rest = output.partition(MARKER)
    slot = _ANY_MARKER.split(rest if marker else output, maxsplit=1)[0]
    return slot.strip().removeprefix("=").removesuffix(";").strip()


def proof_line(slot: str) -> str:
    """The line that scores as this `slots.proof` of a JSON Lines file does, which is trimmed differently."""
    pieces = slot.strip(";").split("; ")
    while pieces and not pieces[-1].strip():
        pieces.pop()
    return f"{MARKER} = {'; '.join(pieces)};"


def read_steps(proof: str, hypothesis: str, *, by_text: bool) -> list[WrittenStep]:
    """The first reading, of prediction and gold alike. It decides leaves, alignment and conclusions."""
    steps = []
    for piece in _pieces(proof, ";"):
        head, *texts = piece.split(":")
        if len(sides := head.split(_ARROW)) != 2:
            continue
        left, conclusion = sides[0], sides[1].strip() if by_text else sides[1]
        text = hypothesis if conclusion == HYPOTHESIS else texts[0].strip() if len(texts) == 1 else ""
        premises = tuple(premise.strip() for premise in left.split("&" if "&" in left else ","))
        steps.append(WrittenStep(premises, conclusion, text if by_text else _normalise(text), source=piece))
    return steps


def read_inferences(proof: str, *, by_text: bool) -> list[Step]:
    """The second reading, of the prediction alone. It decides which steps are right."""
    inferences = []
    for piece in _pieces(proof, "; "):
        if len(sides := piece.partition(":")[0].split(_ARROW)) == 2:
            premises = sides[0].split(" & " if " & " in sides[0] else ", ")
            inferences.append(Step(tuple(map(str.strip, premises) if by_text else premises), sides[1]))
    return inferences


def _pieces(proof: str, separator: str) -> list[str]:
    return [piece.strip() for piece in proof.split("[STEP] " if "[STEP]" in proof else separator)]


def _normalise(text: str) -> str:
    text = text.replace("  ", " ")
    for dropped in (".", "\n", "( ", " )"):
        text = text.replace(dropped, "")
    return text.lower().strip()
