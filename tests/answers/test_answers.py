from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.answers.reading import read_answer
from toolkit.data.examples import load_dataset
from toolkit.specs.lookup import load_task


@cache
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
        ("46\n\nThe article says that 9 were recovered.", "46"),
        ("46, because the other 9 were recovered.", "46"),
        ("46 (the other 9 were recovered)", "46"),
        ("It is 7, not 5.", "7"),
        ("More than 40 were hurt.", "40"),
        ("The answer is approximately 17, from 12 and 5.", "17"),
        ("The missing number in the headline is 46. Only 9 were found.", "46"),
        ("**Step 1:** Find 12 and 5.\n**Step 2:** They make 17.", "17"),
        ("Answer:\n1. There are 12 and 5.\n2. They make 17.", "17"),
        ('{"answer": 46, "confidence": 0.9}', "46"),
        ("<answer>46</answer> of 55", "46"),
        (r"So $\boxed{1{,}500}$.", "1,500"),
        ("答案是-5", "-5"),
        ("答案應該是４６，另有9個尋回。", "46"),
        ("<think>The answer is 3</think>\n4", "4"),
        ("<think>The answer is 3", None),
        ("It is 5 or 6", None),
        ("1, 2, 3", None),
        ("seven", "7"),
        ("The answer is twenty-five, from 12 and 13.", "25"),
        ("No one knows.", None),
        ("The answer is 12 + 5", "17"),
        ("The answer is 12 adults + 5 children = 17 people.", "17"),
        ("The answer is 2x + 3", None),
        (r"There are 4 sides, so \boxed{2\pi}", None),
        (r"\boxed{\sqrt{2}}", None),
        (r"\boxed{\sqrt{16}}", "4"),
        (r"\boxed{2\frac{1}{2}}", "5/2"),
        ("The answer is 1 1/2 hours", "3/2"),
        (r"\boxed{\frac{1+2}{4}}", "3/4"),
        (r"\boxed{-\frac34}", "-3/4"),
        (r"\boxed{1.5 \times 10^{3}}", "1500"),
        (r"\boxed{9^{9^{9}}}", None),
        (r"\boxed{1/0}", "1/0"),
        (r"\boxed{x = 12}", "12"),
        (r"\boxed{45^\circ}", "45"),
        (r"\boxed{25\%}", "25"),
        (r"\boxed{18 \text{ dollars}}", "18"),
        (r"Of 5, \boxed{\text{none}}", None),
        (r"It is 9. As asked, it goes in \boxed{}.", "9"),
        (r"\boxed{5} or \boxed{6}", None),
        ("The answer is 5-6", "5-6"),
        ("The answer is 10:30", "10:30"),
        ("The answer is 2:00 pm", "2"),
        ("The answer is 3/4 or 0.75", "3/4"),
        ("The share is 7/10 = 0.7 or 70%.", "70"),
        ("The answer is 18. If tax were added, the answer would be 20.", "18"),
        ("**Final Answer:**\nJanet makes **$18** in 1 day.", "18"),
        ("#### 1. Eggs\n16 - 7 = 9\n#### 2. Money\n9 * 2 = 18", "18"),
        ("#### 3 boxes\nEach holds 4 pens, which makes 12.", "12"),
        ("We count.\n#### Three boxes\nEach holds 4, and 3 * 4 = 12", "12"),
        ("She sells 9 eggs.\n#### 18 dollars", "18"),
        ("Of 96, 10 broke.\n#### 86 glasses in 2 boxes", "86"),
        ("Total: **18**\nShe sells 9 eggs.", "18"),
        ("9 * 2 = 18\n#### 18 dollars\nShe sold 9 eggs.", "18"),
        ("Janet makes **$18** a day. She sells 9 eggs for $2 each.", "18"),
        ("**Janet makes $18.** She sells 9 eggs for $2 each.", "18"),
        ("**Total:** she makes **$18**.\nShe sells 9 eggs.", "18"),
        ("She has **16** eggs. 16 - 7 = 9 are left. She sells all 9.", "9"),
        ("She has **16** eggs and eats 7. So 9 are left.", "9"),
        ("She has **16** eggs and eats **7**. That leaves 9.", "9"),
        ("**Cost of 5 apples:** each costs 2.\nThat makes 10.", "10"),
        ("**Cost of 5 apples**\nEach costs 2.\nThat makes 10.", "10"),
        ("Answer: 16 - 7 = 9 eggs are left. They bring 9 * 2 = 18 dollars.", "18"),
        ("120 / 40 = 3. So she needs 3 hours to read 120 pages.", "3"),
        ("She reads 120 pages. That takes 3 hours for the 120 pages.", "3"),
        ("The total is 18.\nNote: 2 eggs broke.", "18"),
        ("Given: 16 eggs\nQuestion: how many after 7 go?\nSo 9 are left.", "9"),
        ("analysisPerhaps 5.assistantfinal8", "8"),
        ("", None),
    ],
)
def test_a_numeral_is_read_whole(output, answer):
    assert reader("numhg_reasoning")(output) == answer


@pytest.mark.parametrize(
    ("variant", "output", "answer"),
    [
        ("cot", "The answer is 5. The answer is 6. The answer is unclear", "6"),
        ("cot", r"The answer is $\boxed{6}$", "6"),
        ("cot", "First, copy 5 from the article;", "5"),
        ("cot", "5", "5"),
        ("cot", "First, add 2 and 3 «2+3=6»; The answer is 6", "6"),
        ("cot_calculator", "First, add 2 and 3 «2+3=6»; The answer is 6", "5"),
        ("operator", "Program: Add(2,3); Answer: 5", "5"),
    ],
)
def test_every_variant_has_the_same_reader(variant, output, answer):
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
        ("qnli_rte", "It is neutral: there is no entailment or contradiction.", "neutral"),
        ("qnli_rte", "The relation is entailment. Some would call it neutral.", "entailment"),
        ("qnli_rte", "This is **neutral**. Were it 25, we would have a contradiction.", "neutral"),
        ("qnli_rte", "Entailment or neutral? I think neutral.", "neutral"),
        ("qnli_rte", "yes", None),
        ("qnli_rte", "The premise neither entails nor contradicts the hypothesis.", "neutral"),
        ("qnli_rte", "The relation is neither contradiction nor entailment.", "neutral"),
        ("qnli_rte", "It is neither entailment nor neutral.", None),
        ("qnli_rte", "Neutral: it neither supports nor contradicts it.", "neutral"),
        ("folio", "The conclusion is neither true nor false.", "Uncertain"),
        ("qp_comment", "The missing number is 5, so it has 1 digit.", "1"),
        ("qqa", "Option 1 is incorrect. Option 2 fits.", "Option 2"),
        ("qqa", "Option 1 is smooth, but Option 2 is correct.", "Option 2"),
        ("qqa", "I choose Option 1, since Option 2 is rough.", "Option 1"),
        ("qqa", "The answer is the concrete.", "Option 2"),
        ("nquad", "A is wrong and B is correct, while C is too high.", "B"),
        ("nquad", "我選B，因為C太大。", "B"),
        ("nquad", "答案應為選項C，D是門市數。", "C"),
        ("nquad", "A不正確，應是C，而非D。", "C"),
        ("nquad", "答案：（Ｃ）", "C"),
        ("nquad", "答案是12%。", "C"),
        ("nquad", r"So \boxed{\text{B}}, far from D", "B"),
        ("qp_comment", "03", "3"),
        ("qp_comment", "25", None),
        ("qp_comment", "2.5", None),
        ("qp_comment", "-2", None),
        ("qp_comment", "About 350 then, so the magnitude is 3.", "3"),
        ("qqa", "Option 2: the concrete", "Option 2"),
        ("qqa", "Option 1: the concrete", None),
        ("qqa", "So option 1 (the concrete) is the correct answer.", None),
        ("qqa", "Let us compare.\nFor the concrete:\n6 m times", None),
        ("qqa", "It slides less far on the concrete.", "Option 2"),
        ("qqa", "Option 1\nOption 2\nOption 1\nOption 2\nOption", "Option 1"),
        ("qqa", "Option 1\nAnswer: Option 2\nAnswer: Option 2", "Option 1"),
        ("qqa", "Option 1\n\nQuestion: Which is hotter?\nAnswer: Option 2", "Option 1"),
        ("qnli_rte", "The premise does not entail the hypothesis.", None),
        ("qnli_rte", "It is best classified as neutral.", "neutral"),
        ("qnli_rte", "- Entailment: No\n- Contradiction: Yes\n- Neutral: No", "contradiction"),
        ("qnli_rte", "We choose among entailment, contradiction, or neutral.", None),
        ("qnli_rte", "If 5 were 6 we would have entailment, so it is neutral.", "neutral"),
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
    assert reader("qqa", protocol="official")("Option 1: the concrete") == "Option 1"
    marked = reader("numhg_reasoning", "cot", "official")
    assert marked("The answer is unclear. The answer is 5. The answer is 6") == "5"
    assert marked("First, copy 5 from the article;") is None


def test_text_is_read_past_a_heading_or_by_pattern():
    assert reader("numhg_headline")("Sure!\n**Headline:** Ship Loses 46\nHope it helps") == "Ship Loses 46"
    assert reader("numhg_headline")("Sure! Here is a short headline:\n\nShip Loses 46") == "Ship Loses 46"
    assert reader("numhg_headline")("Police: 3 Dead") == "Police: 3 Dead"
    assert reader("numhg_headline", **{"answer.pattern": "<b>(.*?)</b>"})("<b>a</b> <b>c</b>") == "c"


@settings(derandomize=True, deadline=None)
@given(
    st.from_regex(r"-?[0-9]{1,3}(,[0-9]{3})?(\.[0-9]{1,2})?", fullmatch=True), st.text("ab .,\n", max_size=9)
)
def test_any_numeral_survives_prose(numeral, prose):
    assert reader("numhg_reasoning")(f"{prose} 77 {prose} the answer is {numeral}. {prose}") == numeral


@pytest.mark.parametrize("filler", ["**1", "*", "\n", "1 ", "1+", r"\boxed{", "the answer is ", "one "])
@pytest.mark.parametrize(
    ("task", "ending", "answer"),
    [
        ("numhg_reasoning", "\nThe answer is **7**", "7"),
        ("qp_comment", "\nLabel: 7", "7"),
        ("numhg_headline", "\nTitle: x", "x"),
    ],
)
def test_a_long_output_is_read(task, ending, answer, filler):
    """In quadratic time, some of these take minutes."""
    assert reader(task)(f"Title: a {filler * (40_000 // len(filler))} b{ending}") == answer
