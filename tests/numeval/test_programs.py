import json
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.numeval.strategies import programs
from toolkit.numeval.chains import write_steps
from toolkit.numeval.numerals import find_numerals, read_number, write_number
from toolkit.numeval.programs import (
    MAX_DEPTH,
    OPERATORS,
    ProgramError,
    evaluate,
    is_complex,
    is_copy,
    outer_operator,
    parse,
    tidy,
)

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def test_numerals_follow_the_official_rule():
    assert find_numerals("$1,234.56 on 9/11, -5 or ٣; 1,23") == ["1,234", "56", "9/11", "5", "٣", "1", "23"]


@pytest.mark.parametrize(
    ("program", "result"),
    [
        ("Copy( 09 )", "09"),
        ("Copy(1,500)", "1,500"),
        ("Span(a cat, a (small) one)", "1"),
        ("Paraphrase(12,500,k)", "12.5"),
        ("Paraphrase(Trans(half a billion),M)", "500"),
        ("Round(2.5,0)", "3"),
        ("Round(1.005,2)", "1.01"),
        ("SRound(7.99,1)", "7.9"),
        ("Add(0.1,0.2)", "0.3"),
        ("Add(1,000,500)", "1500"),
        ("Add( 1,200 , 300 )", "1500"),
        ("Add(1,200,Copy(3,000))", "4200"),
        ("Subtract(3,5)", "-2"),
        ("Multiply(Divide(1,3),3)", "1"),
        ("Divide(2,3)", "0.6667"),
        ("Trans(Eighty-One)", "81"),
        ("Trans(twenty-third)", "23"),
        ("Trans(three-quarters)", "0.75"),
        ("Trans(two thousand three hundred and five)", "2305"),
        ("Trans(six and a half)", "6.5"),
        ("Trans(Oct. 7)", "10/7"),
    ],
)
def test_programs_evaluate_exactly(program, result):
    assert evaluate(program) == result


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("Power(2,3)", "unknown operator"),
        ("Add(1)", "two arguments"),
        ("Add(1,200,300)", "several ways"),
        ("Copy(1),Copy(2)", "unbalanced"),
        ("Copy(1) and more", "not an operator"),
        ("Paraphrase(5,Q)", "unknown unit"),
        ("Divide(1,0)", "zero"),
        ("Round(1,99999999999)", "cannot round"),
        ("Trans(several)", "not a number"),
        ("Add(Copy(9/11),1)", "not a number"),
        (f"Multiply({'9' * 30},{'9' * 30})", "digits"),
        ("Add(" * (MAX_DEPTH + 1) + "1" + ",1)" * (MAX_DEPTH + 1), "deep"),
        ("Copy(" + "1" * 10**6 + ")", "longer"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_programs_are_refused_with_the_cause(program, cause):
    with pytest.raises(ProgramError, match=cause):
        evaluate(program)
    assert write_steps(program) == ""


def test_tidy_text_drops_padding_even_from_a_malformed_program():
    assert tidy(" Round( Paraphrase( 3,278 , K ) , 1 ) ") == "Round(Paraphrase(3,278, K), 1)"
    assert tidy("Subtract( May 5 , May 1 )") == "Subtract(May 5, May 1)"


def test_kinds_of_program():
    assert [is_complex(p) for p in ("Copy(1)", "Trans(two)", "Span(x)", "Add(1)")] == [0, 0, 1, 1]
    assert [is_copy(p) for p in (" Copy( 1 )", "Trans(two)", "Add(Copy(1),1)", "")] == [1, 0, 0, 0]
    assert outer_operator(" SRound(Add(1,2),0)") == "SRound"


@quick
@given(programs)
def test_a_program_survives_writing_and_padding(program):
    text, value = program
    padded = text.replace("(", " ( ").replace(")", " ) ").replace(", ", " , ")
    assert tidy(padded) == text
    assert evaluate(padded).replace(",", "") == write_number(value)


@quick
@given(
    st.lists(st.sampled_from([*OPERATORS, *"((()),,, .-K0", "12", "000", "half", "and", "a"])).map("".join)
)
def test_any_text_gives_a_result_or_a_program_error(text):
    try:
        result = evaluate(text)
    except ProgramError:
        assert write_steps(text) == ""
    else:
        assert result in write_steps(text)


@quick
@given(st.integers(0, 10**12), st.integers(0, 8), st.booleans())
def test_numbers_survive_writing(digits, decimals, grouped):
    value = Fraction(digits, 10**decimals)
    assert read_number(write_number(value, grouped=grouped)) == value


def test_dev_programs_evaluate_to_their_answers(corpus):
    rows = json.loads((corpus / "golden/numhg/calculations_dev.json").read_text())["programs"]
    reached = [bool(write_steps(row["calculation"], str(row["ans"]))) for row in rows]
    assert sum(reached) >= 2512
    for row, is_reached in zip(rows, reached, strict=True):
        program = row["calculation"]
        assert row["status"] == "needs_lexicon" or is_reached == (row["status"] == "match"), program
        assert (is_complex(program), not is_copy(program)) == (row["complex"], row["reasoning"])


def test_real_nested_programs_parse_or_are_refused(corpus):
    rows = json.loads((corpus / "golden/numhg/nested_programs.json").read_text())
    usable = [row["calculation"] for row in rows if write_steps(row["calculation"])]
    assert len(rows) == 705
    assert len(usable) >= 600
    assert all(parse(tidy(program)) == parse(program) for program in usable)
