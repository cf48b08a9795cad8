import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit
from tests.files import review_task, write
from toolkit.specs.documents import parse_yaml


def test_every_built_in_spec_is_valid(cli):
    out = cli("validate").out
    assert "numhg_reasoning (cot_calculator): rendered 8 of 8 sample rows" in out
    assert "flan-t5-xxl-lora: a valid transformers model" in out


def test_tasks_and_models_list_and_show(cli):
    review_task()
    assert {"reviews", "quantitative101", "nquad"} <= {
        row["name"] for row in cli("tasks", "--json").json["tasks"]
    }
    assert "Review: Lovely soup, and quick Good or bad?" in cli("tasks", "reviews").out
    assert "flan-t5-small" in cli("models").out
    assert cli("models", "hf:some/model@abc", "--json").json["revision"] == "abc"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (
            "generation:\n  max_new_token: 4",
            "line 10: generation.max_new_token: unknown key. Did you mean 'max_new_tokens'?",
        ),
        ("generation: {num_beams: many}", "line 9: generation.num_beams: should be a valid integer"),
        ("variants:\n  short:\n    promt: {}", "line 11: promt: unknown key. Did you mean 'prompt'?"),
        ("answer: {}", "line 9: 'answer' already stands on line 6"),
        ("slices:\n\ta: b", "line 10: not valid YAML"),
        ("slices: {a: '{{ txet }}'}", "uses 'txet', which is not a field. Did you mean 'text'?"),
        ("slices: {a: '{{ text.__class__.__mro__ }}'}", "unsafe"),
        ("main_metric: acuracy", "Did you mean 'accuracy'?"),
        ("metrics: [roug]", "Did you mean 'rouge'?"),
        ("description: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("extends: qqq", "line 9: extends: There is no task 'qqq'. Did you mean 'qqa'?"),
        ("description: " + "[" * 500 + "]" * 500, "over the limit of 32 levels"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "100,000 values",
        ),
        ("metrics: accuracy", "line 9: metrics: expected a list"),
        ("metrics: [accuracy, steps]", "line 9: metrics: steps cannot be computed"),
    ],
    ids=range(15),
)
def test_a_mistake_names_its_file_and_cause(cli, extra, message):
    path = review_task(extra=extra)
    error = cli("validate", path, status=2).err
    assert str(path) in error
    assert message in error


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("answer: {type: lable}", "answer.type: there is no answer type 'lable'. Did you mean 'label'"),
        ("prompt: {template: '{{ txet }}'}", "prompt.template: in row 0, .* Did you mean 'text'"),
        ("prompt: {template: '{{ text | uper }}'}", "prompt.template: .* Did you mean 'upper'"),
        ("prompt: {instruction: '{% if text %}'}", "prompt.instruction: line 1 of"),
        ("answer: {gold: '{{ verdikt }}'}", "answer.gold: .* Did you mean 'verdict'"),
        ("answer: {options: text}", "answer.options: expected a list"),
        ("data: {identity: [txet]}", "data.identity: .* Did you mean 'text'"),
        ("metrics: [acuracy]", "metrics: .* Did you mean 'accuracy'"),
    ],
)
def test_validate_and_eval_name_the_line_and_key_of_a_mistake(cli, change, message):
    review_task()
    write("tasks/mine.yaml", f"extends: reviews\n{change}")
    assert re.search(f"mine.yaml, line 2: {message}", cli("validate", "mine", status=2).err)
    with pytest.raises(toolkit.InputError, match=f"mine.yaml, line 2: {message}"):
        toolkit.evaluate("mine", lambda prompt: "It is good")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("{answer: {choose: likelihood}, prompt: {target: '{{ verdict }}'}}", "must use 'gold'"),
        ("prompt: {target: good or bad}", "no right answer can be read"),
        ("prompt: {demonstrations: {k: 1, select: similar, by: txet}}", "Did you mean 'text'?"),
        ("prompt: {demonstrations: {k: 1}}", "there is no split 'train'"),
        ("data: {splits: {test: absent.csv, sample: reviews.jsonl}}", "mine needs absent.csv"),
    ],
)
def test_validate_finds_what_would_stop_a_run(cli, change, message):
    review_task()
    write(
        "tasks/mine.yaml",
        f"<<: {change}\nextends: reviews" if change[0] == "{" else f"{change}\nextends: reviews",
    )
    assert message in cli("validate", "mine", status=2).err


@pytest.mark.parametrize(
    ("template", "warning"), [("{text}", "uses no field"), ("{{ text }} {{ Verdict }}", "the gold answer")]
)
def test_a_prompt_that_measures_nothing_is_pointed_out(cli, template, warning):
    review_task()
    setting = f"prompt.template='{template}'"
    assert warning in cli("validate", "reviews", "--set", setting).out
    assert warning in toolkit.evaluate("reviews", str, sets=[setting]).record.scores.notes[0]


def test_a_field_may_be_named_like_a_function_of_jinja(cli):
    write("t.csv", "range,n\n5 to 9,7")
    write(
        "t.yaml",
        """
        data: {splits: {test: t.csv}}
        prompt: {template: "{{ range }} {{ dict(a=1).a }}"}
        answer: {gold: "{{ n }}"}
        """,
    )
    assert cli("tasks", "t.yaml", "--json").json["rendered_prompt"] == "5 to 9 1"


def test_a_file_that_shadows_a_built_in_task_says_so():
    assert not toolkit.score("qqa", ["Option 1"] * 6, split="sample").record.scores.notes
    write("tasks/qqa.yaml", "extends: qqa\ngeneration: {max_new_tokens: 3}")
    run = toolkit.score("qqa", ["Option 1"] * 6, split="sample")
    assert run.task().generation.max_new_tokens == 3
    assert "your own file" in run.record.scores.notes[0]


def test_extends_then_variant_then_set(cli):
    write("tasks/mine.yaml", "extends: numhg_reasoning\nvariants:\n  cot: {generation: {num_beams: 2}}")
    shown = cli(
        "tasks", "mine", "--variant", "cot", "--set", "prompt.template=Q: {{ headline }}", "--json"
    ).json
    assert (shown["name"], shown["generation"]["num_beams"], shown["generation"]["max_new_tokens"]) == (
        "mine",
        2,
        512,
    )
    assert shown["rendered_prompt"] == "Q: Ship Loses ____ Containers in Storm"


def test_files_that_extend_each_other_are_refused(cli):
    write("tasks/a.yaml", "extends: b")
    write("tasks/b.yaml", "extends: a")
    assert "circle" in cli("tasks", "a", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--task", "numhg_resoning"], "Did you mean 'numhg_reasoning'?"),
        (["--task", "qqa", "--variant", "digit"], "Did you mean 'digits'?"),
        (["--task", "qqa", "--split", "tset"], "Did you mean 'test'?"),
        (
            ["--task", "qqa", "--set", "generation.beams=2"],
            "--set: generation.beams: unknown key. Did you mean 'num_beams'?",
        ),
        (["--task", "qqa", "--set", "beams"], "expected KEY=VALUE"),
        (["--task", "qqa", "--model", "google/flan-t5-base"], "write hf:google/flan-t5-base"),
    ],
)
def test_a_mistake_on_the_command_line_offers_the_nearest_name(cli, arguments, message):
    model = [] if "--model" in arguments else ["--model", "flan-t5-small"]
    assert message in cli("eval", *arguments, *model, status=2).err


def test_yaml_keeps_text_as_written():
    assert parse_yaml("[007, 1.50, no, 1:30, 5e-5, 12, 0.25, true]", "") == [
        "007",
        "1.50",
        "no",
        "1:30",
        5e-5,
        12,
        0.25,
        True,
    ]


def test_yaml_with_a_byte_order_mark_and_crlf(cli):
    path = review_task()
    clean = cli("tasks", "reviews", "--json").json
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("tasks", "reviews", "--json").json == clean


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(alphabet="ab01:-[]{}&*!|>'\"#%<, \n\t\x00", max_size=30))
def test_any_text_is_yaml_or_an_input_error(text):
    try:
        parse_yaml(text, "origin")
    except toolkit.InputError as error:
        assert str(error).startswith("origin")
