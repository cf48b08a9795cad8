"""The proof language: `sent1 & sent3 -> int1: some conclusion; int1 & sent2 -> hypothesis;`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

HYPOTHESIS = "hypothesis"
INVALID_PROOF = "INVALID_PROOF"
MAX_STEPS = 200
"""A longer proof is not valid. The longest in EntailmentBank has 17 steps."""
MAX_PREMISES = 50
"""Of one step that is looked for in prose. The bound keeps the time linear in the length of the text."""

_ID = r"(?:sent|int)\d+"
_ANY_ID = re.compile(_ID)
_CONCLUSION = re.compile(r"(int\d+): (.+)")
_SENTENCE_END = re.compile(r'\."?(?:\s|$)')
_EMPHASIS = re.compile(r"[*`]+")
_STEP_IN_PROSE = re.compile(
    rf"(?<!& )\b(?P<premises>{_ID}(?:[ \t]*(?:[&,+]|and\b)[ \t]*{_ID}){{0,{MAX_PREMISES - 1}}})"
    r"[ \t]*(?:->|→|=>)[ \t]*(?:hypothesis\b|(?P<id>int\d*)[ \t]*:(?P<text>[^;\n]*;?))",
    re.IGNORECASE,
)
_PROSE_AFTER_ROOT = re.compile(r"-> hypothesis(?!\s*(?:;|$))")


class InvalidStepError(ValueError):
    """A step is malformed, or does not fit the proof so far."""


@dataclass(frozen=True, slots=True)
class Step:
    premises: tuple[str, ...]
    conclusion: str
    """`hypothesis`, or the id of an intermediate conclusion."""
    text: str = ""
    """Of an intermediate conclusion."""

    @classmethod
    def parse(cls, written: str) -> Self:
        if written.count(" -> ") != 1:
            raise InvalidStepError("a step has exactly one ' -> '")
        left, right = written.split(" -> ")
        premises = tuple(left.split(" & "))
        if right == HYPOTHESIS:
            return cls(premises, HYPOTHESIS)
        if not (match := _CONCLUSION.fullmatch(right)):
            raise InvalidStepError("a step concludes 'hypothesis' or 'intN: text'")
        return cls(premises, match[1], match[2])

    def __str__(self) -> str:
        conclusion = HYPOTHESIS if self.conclusion == HYPOTHESIS else f"{self.conclusion}: {self.text}"
        return f"{' & '.join(self.premises)} -> {conclusion};"


@dataclass(frozen=True, slots=True)
class Proof:
    """A hypothesis, the sentences to prove it from, and the steps so far."""

    hypothesis: str
    context: Mapping[str, str]
    steps: tuple[Step, ...] = ()

    @classmethod
    def parse(
        cls, written: str, hypothesis: str, context: Mapping[str, str], *, strict: bool = False
    ) -> Self:
        proof = cls(hypothesis, context)
        for piece in written.split(";"):
            if piece.strip():
                proof = proof.extended(Step.parse(piece.strip()), strict=strict)
        return proof

    @property
    def is_complete(self) -> bool:
        return bool(self.steps) and self.steps[-1].conclusion == HYPOTHESIS

    def texts(self) -> dict[str, str]:
        """What each id that a next step may use stands for."""
        concluded = {step.conclusion: step.text for step in self.steps if step.conclusion != HYPOTHESIS}
        return {**self.context, **concluded}

    def unused(self) -> list[str]:
        """The ids that no step has as a premise."""
        used = {premise for step in self.steps for premise in step.premises}
        return [name for name in self.texts() if name not in used]

    def next_id(self) -> str:
        taken = {step.conclusion for step in self.steps}
        return next(name for number in count(1) if (name := f"int{number}") not in taken)

    def check(self, step: Step, *, strict: bool = False) -> None:
        """Refuse a step that cannot come next. With `strict`, it must also conclude something new."""
        if self.is_complete or len(self.steps) >= MAX_STEPS:
            raise InvalidStepError(f"no step follows the hypothesis, or {MAX_STEPS} others")
        known = self.texts()
        if unknown := [premise for premise in step.premises if premise not in known]:
            raise InvalidStepError(f"the premise '{unknown[0]}' is not defined")
        if step.conclusion == HYPOTHESIS:
            return
        if step.conclusion in known:
            raise InvalidStepError(f"{step.conclusion} is concluded twice")
        if step.text == self.hypothesis or _ANY_ID.search(step.text):
            raise InvalidStepError(f"{step.conclusion} restates the hypothesis or mentions an id")
        if strict and step.text in known.values():
            raise InvalidStepError(f"{step.conclusion} restates a sentence or an earlier conclusion")

    def extended(self, step: Step, *, strict: bool = False) -> Self:
        self.check(step, strict=strict)
        return replace(self, steps=(*self.steps, step))

    def __str__(self) -> str:
        return write_steps(self.steps)


def write_steps(steps: Iterable[Step]) -> str:
    return " ".join(map(str, steps))


def is_valid_proof(text: str, hypothesis: str, context: Mapping[str, str]) -> bool:
    """Whether each step is well formed and uses only what is defined, and the last reaches the hypothesis."""
    try:
        return Proof.parse(text, hypothesis, context).is_complete
    except InvalidStepError:
        return False


def find_steps(output: str) -> list[Step]:
    """The steps in a reply, whatever prose or Markdown surrounds them. An `int:` may lack its number."""
    return [
        Step(
            tuple(_ANY_ID.findall(match["premises"].lower())),
            (match["id"] or HYPOTHESIS).lower(),
            _without_remarks(match["text"] or ""),
        )
        for match in _STEP_IN_PROSE.finditer(_EMPHASIS.sub("", output))
    ]


def _without_remarks(text: str) -> str:
    """A conclusion ends at its semicolon or, if it has none, with its sentence."""
    if text.endswith(";"):
        return text[:-1].strip()
    return _SENTENCE_END.split(text, maxsplit=1)[0].strip().strip('"')


def find_proof(output: str) -> str | None:
    """The proof in a model's output: of several attempts, the last that reaches the hypothesis.

    An output that is one line of steps, or one line in the official scorer's format, is returned as it is,
    faults and all, so that it gets the score that the official scorer gives it.
    """
    line = output.strip()
    if "\n" not in line and (line.startswith(("$proof$", "[STEP]")) or _is_plain(line)):
        return line
    attempts: list[list[Step]] = [[]]
    concluded: set[str] = set()
    for step in find_steps(output):
        if HYPOTHESIS in concluded and step.conclusion == HYPOTHESIS:
            continue  # a closing remark that quotes the last step
        if HYPOTHESIS in concluded or step.conclusion in concluded:
            attempts.append([])
            concluded = set()
        attempts[-1].append(step)
        concluded.add(step.conclusion)
    complete = [steps for steps in attempts if steps and steps[-1].conclusion == HYPOTHESIS]
    return write_steps((complete or attempts)[-1]) or None


def _is_plain(line: str) -> bool:
    return (
        bool(_ANY_ID.match(line)) and " -> " in line.partition(";")[0] and not _PROSE_AFTER_ROOT.search(line)
    )
