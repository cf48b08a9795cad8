"""Random programs, each with its value as Python computes it."""

import math
import operator
from fractions import Fraction

from hypothesis import strategies as st

# Small numbers make results collide with unrelated operands, which is what trips a calculator.
_numbers = (st.integers(1, 6) | st.integers(1, 50_000)).map(lambda n: (f"{n:,}", Fraction(n)))
_leaves = _numbers.map(lambda n: (f"Copy({n[0]})", n[1])) | st.sampled_from(
    [("Trans(two)", Fraction(2)), ("Trans(a dozen)", Fraction(12)), ("Span(3 kings)", Fraction(1))]
)


def _calls(operands):
    def binary(name, function, seconds=operands):
        return st.builds(lambda a, b: (f"{name}({a[0]}, {b[0]})", function(a[1], b[1])), operands, seconds)

    decimals = st.integers(0, 2).map(lambda n: (str(n), 10**n))
    return st.one_of(
        binary("Add", operator.add),
        binary("Subtract", operator.sub),
        binary("Multiply", operator.mul),
        binary("Divide", operator.truediv, _numbers),
        binary("Paraphrase", operator.truediv, st.just(("K", 1000))),
        binary("Round", lambda x, scale: Fraction(math.floor(x * scale + Fraction(1, 2)), scale), decimals),
        binary("SRound", lambda x, scale: Fraction(int(x * scale), scale), decimals),
    )


_operands = _numbers | _leaves
programs = _leaves | _calls(_operands | _calls(_operands | _calls(_operands)))
