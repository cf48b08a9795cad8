"""What a prover reads and writes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import SequenceMatcher

from toolkit.entailment.proofs.language import HYPOTHESIS, Proof, Step, find_steps
from toolkit.entailment.provers.specs import ProverFormat

_ALL = "all"
"""In the `quoting` format, the premises of a step that takes all that is left."""
_WORD = re.compile(r"\w+")


def write_query(proof: Proof, form: ProverFormat, keep: Iterable[str] = ()) -> str:
    """The prover's input. In the `quoting` format, the ids in `keep` are shown even if they are used."""
    shown = _remaining(proof, keep) if form == "quoting" else proof.context
    context = " ".join(f"{name}: {text}" for name, text in shown.items())
    query = f"$hypothesis$ = {proof.hypothesis} ; $context$ = {context}"
    return f"{query} ; $proof$ = {proof}" if form == "stepwise" else query


def write_target(step: Step, proof: Proof, form: ProverFormat) -> str:
    """What the prover should write for a next step. It does not number its conclusions."""
    if step.conclusion != HYPOTHESIS:
        step = replace(step, conclusion="int")
    if form == "quoting":
        shown = _remaining(proof, step.premises)
        quotes = tuple(shown[premise] for premise in step.premises)
        step = replace(step, premises=(_ALL,) if len(quotes) == len(shown) else quotes)
    return str(step)


def unquote(output: str, proof: Proof) -> str:
    """An output in the `quoting` format, with each quotation as the id of the text that is most like it.

    Small provers often quote one sentence twice. The second quotation then stands for the next most like it.
    """
    quotes, arrow, conclusion = output.rpartition(" -> ")
    shown = _remaining(proof)
    if quotes.strip() == _ALL:
        return " & ".join(shown) + arrow + conclusion
    names: list[str] = []
    for quote in quotes.split(" & "):
        if not (ranked := _most_like(quote, shown)):
            return ""
        names += [name for name in ranked if name not in names][:1]
    return " & ".join(names) + arrow + conclusion


def _remaining(proof: Proof, keep: Iterable[str] = ()) -> dict[str, str]:
    visible = {*proof.unused(), *keep}
    return {name: text for name, text in proof.texts().items() if name in visible}


def _most_like(quote: str, texts: Mapping[str, str]) -> list[str]:
    """The ids in order of likeness, or none if no text shares half its words with the quotation."""
    words = _WORD.findall(quote)
    likeness = {
        name: SequenceMatcher(None, words, _WORD.findall(text)).ratio() for name, text in texts.items()
    }
    ranked = sorted(likeness, key=lambda name: -likeness[name])
    return ranked if ranked and likeness[ranked[0]] >= 0.5 else []


def read_step(output: str, proof: Proof, *, capped: bool = False) -> Step | None:
    """The step that an output proposes for `proof`, numbered but not yet checked.

    A chat model may repeat the steps so far, in its own punctuation, before it adds one. A step that the
    output cap cut short has no closing semicolon, and is discarded.
    """
    finished = output.rpartition(";")[0] if capped else output
    taken = set(map(_content, proof.steps))
    steps = find_steps(finished)
    if not steps:
        return None
    step = next((step for step in steps if _content(step) not in taken), steps[0])
    if step.conclusion == HYPOTHESIS:
        return step
    return replace(step, conclusion=proof.next_id()) if step.text else None


def _content(step: Step) -> tuple[frozenset[str], tuple[str, ...]]:
    return frozenset(step.premises), tuple(_WORD.findall(step.text.lower()))
