import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.numeval.strategies import programs
from toolkit.numeval.calculator import correct_equations
from toolkit.numeval.chains import write_steps
from toolkit.numeval.programs import evaluate

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def chain(program):
    return f"{write_steps(program)} The answer is {evaluate(program)}"


def test_steps_go_children_first():
    assert write_steps("Add( Subtract( 9 , 4 ) , Trans( six ) )") == (
        'First, reduce 9 by 4 «9-4=5»; Second, read "six" as 6; Third, add 5 and 6 «5+6=11»;'
    )


def test_steps_that_miss_the_answer_are_not_taught():
    assert write_steps("Trans(two)", "47") == ""
    assert write_steps("Subtract(2009,2000)", "09") != ""


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("«9-4=6» so 6 and 1 «6+1=7». It is 7.", "«9-4=5» so 5 and 1 «5+1=6». It is 6."),
        ("« 9 - 4 = 6 » ; 6", "« 9 - 4 = 5 » ; 5"),
        ("«9-4=6»«10 -6=4»4", "«9-4=5»«10 -5=5»5"),
        ("<<(1+2)x3=7>> 7", "<<(1+2)x3=9>> 9"),
        ("«3-5=2» «2*-2=-4» -4", "«3-5=-2» «-2*-2=4» 4"),
        ("«9-4=6» 16, 6.5, 6,000, 6/11, -6, 6", "«9-4=5» 16, 6.5, 6,000, 6/11, -6, 5"),
        ("«900+600=1,400» 1,400 or 1400", "«900+600=1,500» 1,500 or 1500"),
        ("«1/3=0.5» «0.5*3=1.5» 1.5", "«1/3=0.3333» «0.3333*3=1» 1"),
        ("«2/3=0» 0", "«2/3=0.6667» 0.6667"),
        # A right answer after a wrong equation, and a slip that a later one undoes.
        ("«9-4=6» The answer is 5", "«9-4=5» The answer is 5"),
        ("«9-4=6» «6+1=6» The answer is 6", "«9-4=5» «5+1=6» The answer is 6"),
        # Numbers that only happen to equal the wrong result.
        (
            "«5-3=3»; copy 3 from the article; add 3 and 3 «3+3=6»; 6",
            "«5-3=2»; copy 3 from the article; add 2 and 3 «2+3=5»; 5",
        ),
        (
            "«1,260/1000=1»; round 1 to 1 decimals, giving 1; 1",
            "«1,260/1000=1.26»; round 1.26 to 1 decimals, giving 1.3; 1.3",
        ),
    ],
)
def test_a_wrong_equation_and_what_follows_are_corrected(wrong, right):
    assert correct_equations(wrong) == right


@pytest.mark.parametrize(
    "text",
    [
        "«2009-2000=09» The answer is 09",
        "«10/3=3.33» «3.33*3=9.99» 9.99",
        "«2/3=0.66» 0.66",
        "«5/2=2.50» 2.50",
        "«1/0=7» 7",
        "«two+2=5» «2 2=5» «2+=5» «2**9=5» «2+2=5 5",
        "round 113.66 to 0 decimals, giving 113; 113",
        f"«{'(' * 50}1{')' * 50}=2»",
        f"«{'9' * 30}*{'9' * 30}=1»",
        "«1+" * 20_000,
    ],
    ids=lambda text: text[:20],
)
def test_right_and_unreadable_equations_are_left_alone(text):
    assert correct_equations(text) == text


@quick
@given(programs)
def test_right_steps_never_change(program):
    text = chain(program[0])
    assert correct_equations(text) == text


@quick
@given(programs)
def test_wrong_results_are_corrected_through_to_the_answer(program):
    inner = f"Add({program[0]}, 1)"
    right = chain(f"Round(Multiply({inner}, 7), 1)")
    steps = right.split("; ")
    wrong_sum = re.sub(r"=[^=]*»$", "=987654»", steps[-4])
    product = f"{steps[-3].split(',')[0]}, multiply 987654 by 7 «987654*7=4»"
    rounding = f"{steps[-2].split(',')[0]}, round 4 to 1 decimals, giving 4"
    wrong = "; ".join([*steps[:-4], wrong_sum, product, rounding, "The answer is 4"])
    assert correct_equations(wrong) == right


@quick
@given(st.lists(st.sampled_from([*"««»»==+-*/(). ,;0123", "round 1 to 2 decimals, giving "])).map("".join))
def test_nothing_but_numbers_ever_changes(text):
    assert re.sub(r"[-0-9.,]", "", correct_equations(text)) == re.sub(r"[-0-9.,]", "", text)


def test_flan_t5_can_write_every_dev_chain(corpus):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-small")
    rows = json.loads((corpus / "data/numhg/Dev_Numerical_Reasoning.json").read_text())
    usable = [row["calculation"] for row in rows if write_steps(row["calculation"])]
    chains = [chain(program) for program in [*usable, "SRound(Divide(Subtract(1,Paraphrase(5,B)),3),2)"]]
    decoded = tokenizer.batch_decode(tokenizer(chains).input_ids, skip_special_tokens=True)
    assert [text for text, back in zip(chains, decoded, strict=True) if text != back] == []
    assert [correct_equations(text) for text in decoded] == chains
