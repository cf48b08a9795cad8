import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.data.loading import load_dataset
from toolkit.prompting.answers import read_answer
from toolkit.specs.loading import load_task


def reader(name, variant=None, protocol="default", **changes):
    task = load_task(name, variant, changes)
    example = load_dataset(task, "sample").examples[0]
    return lambda output: read_answer(task, example, output, protocol)


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        (" 09 ", "09"),
        ("1,234.56", "1,234.56"),
        ("9/11", "9/11"),
        ("The answer is 25.", "25"),
        ("The answer is -5.", "-5"),
        ("It is .5", ".5"),
        ("A top-5 list", "5"),
        ("The answer is **17**, since 12 and 5 were hurt.", "17"),
        ("The answer is 12 + 5 = 17.", "17"),
        ("Answer: 3. Wait, no. The final answer is 4", "4"),
        ("The blank should be filled with **46**, as 9 were recovered.", "46"),
        ("12 adults and 5 children make 17.", "17"),
        (r"So \boxed{17} of 20", "17"),
        ("<think>The answer is 3</think>\n4", "4"),
        ("<think>The answer is 3", None),
        ("It is 5 or 6", None),
        ("1, 2, 3", None),
        ("seven", None),
        ("", None),
    ],
)
def test_a_numeral_is_read_whole(output, answer):
    assert reader("numhg_reasoning")(output) == answer


@pytest.mark.parametrize(
    ("variant", "output", "answer"),
    [
        ("cot", "The answer is unclear. The answer is 5. The answer is 6", "5"),
        ("cot", "First, copy 5 from the article;", None),
        ("cot", "5", "5"),
        ("cot", "First, add 2 and 3 «2+3=6»; The answer is 6", "6"),
        ("cot_calculator", "First, add 2 and 3 «2+3=6»; The answer is 6", "5"),
        ("operator", "Program: Add(2,3); Answer: 5", "5"),
    ],
)
def test_a_marked_answer_follows_the_first_marker_that_has_one(variant, output, answer):
    assert reader("numhg_reasoning", variant)(output) == answer


@pytest.mark.parametrize(
    ("task", "output", "answer"),
    [
        ("qnli_rte", "Entailment.", "entailment"),
        ("qnli_rte", "Neutral. It is no contradiction, though entailment is tempting.", "neutral"),
        ("qnli_rte", "This is a contradiction, not entailment.", "contradiction"),
        ("qnli_rte", "One might say neutral. The answer is: **entailment** (hardly neutral)", "entailment"),
        ("qnli_rte", "entailment or neutral", None),
        ("qnli_rte", "not entailment", None),
        ("qnli_rte", "yes", None),
        ("qp_comment", "03", "3"),
        ("qp_comment", "25", None),
        ("qp_comment", "2.5", None),
        ("qp_comment", "-2", None),
        ("qp_comment", "About 350 then, so the magnitude is 3.", "3"),
        ("qqa", "Option 2: the ice", "Option 2"),
        ("qqa", "the concrete", "Option 2"),
        ("qqa", "I would pick option 1.", "Option 1"),
        ("qqa", "Option 12", None),
        ("nquad", "C 12", "C"),
        ("nquad", "8.4", "B"),
        ("nquad", "(A) 5; (B) 8.4; (C) 12; (D) 30; 正確的選項是: (C) 12", "C"),
        ("nquad", "(A) 5; (B) 8.4; (C) 12; (D) 30; so I take B", "B"),
        ("nquad", "(A) 5; (B) 8.4; (C) 12; (D) 30", None),
        ("nquad", "答案是D。", "D"),
        ("nquad", "A careful reading gives B.", "B"),
    ],
)
def test_a_label_is_the_one_finally_chosen(task, output, answer):
    assert reader(task)(output) == answer


def test_the_official_protocol_reads_no_prose():
    assert reader("numhg_reasoning", protocol="official")("5 people") == "5 people"
    assert reader("qnli_rte", protocol="official")("It is neutral") is None
    assert reader("qqa", protocol="official")("Option 2: the ice") == "Option 2"


def test_text_is_read_past_a_heading_or_by_pattern():
    assert reader("numhg_headline")("Sure!\n**Headline:** Ship Loses 46\nHope it helps") == "Ship Loses 46"
    assert reader("numhg_headline")("Police: 3 Dead") == "Police: 3 Dead"
    assert reader("numhg_headline", **{"answer.pattern": "<b>(.*?)</b>"})("<b>a</b> <b>c</b>") == "c"


@settings(derandomize=True, deadline=None)
@given(
    st.from_regex(r"-?[0-9]{1,3}(,[0-9]{3})?(\.[0-9]{1,2})?", fullmatch=True), st.text("ab .,\n", max_size=9)
)
def test_any_numeral_survives_prose(numeral, prose):
    assert reader("numhg_reasoning")(f"{prose} 77 {prose} the answer is {numeral}. {prose}") == numeral
