"""A calculation program as a chain of thought: one clause for each operator, children first."""

from collections.abc import Iterator

from toolkit.data.values import same_number
from toolkit.numeval.programs import UNITS, Call, ProgramError, parse, result_of

# Operands keep their order in the words and in the equation: the calculator relies on it.
# Guillemets mark equations because Flan-T5's tokenizer has no "<".
WORDING = {
    "Copy": "copy {result} from the article",
    "Trans": 'read "{a}" as {result}',
    "Span": 'count "{a}" as {result}',
    "Paraphrase": "express {a} in {unit} «{a}/{b}={result}»",
    "Round": "round {a} to {b} decimals, giving {result}",
    "SRound": "cut {a} to {b} decimals, giving {result}",
    "Add": "add {a} and {b} «{a}+{b}={result}»",
    "Subtract": "reduce {a} by {b} «{a}-{b}={result}»",
    "Multiply": "multiply {a} by {b} «{a}*{b}={result}»",
    "Divide": "divide {a} by {b} «{a}/{b}={result}»",
}
_UNIT_NAMES = {"K": "thousands", "M": "millions", "B": "billions"}
_OPENERS = ("First", "Second", "Third", "Fourth", "Fifth", "Sixth", "Seventh", "Eighth", "Ninth", "Tenth")


def write_steps(program: str, answer: str | None = None) -> str:
    """The steps, or "" if the program is unusable or, given the answer, leads somewhere else."""
    try:
        call = parse(program)
        result = result_of(call)
    except ProgramError:
        return ""
    if answer is not None and result != answer.strip() and not same_number(result, answer):
        return ""
    return " ".join(
        f"{_OPENERS[place] if place < len(_OPENERS) else 'Next'}, {clause};"
        for place, clause in enumerate(_clauses(call))
    )


def _clauses(call: Call) -> Iterator[str]:
    for argument in call.arguments:
        if isinstance(argument, Call):
            yield from _clauses(argument)
    parts = dict(zip("ab", map(result_of, call.arguments), strict=False))
    if call.operator == "Paraphrase":
        unit = parts["b"].upper()
        parts |= {"b": str(UNITS[unit]), "unit": _UNIT_NAMES[unit]}
    yield WORDING[call.operator].format(result=result_of(call), **parts)
