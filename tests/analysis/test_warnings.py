"""A reason to doubt a score goes wherever the score does."""

import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import toolkit
from tests.boards import edit_json
from tests.files import write, write_jsonl
from toolkit.data.examples import load_dataset
from toolkit.prompting.leaks import leaking_fields
from toolkit.specs.lookup import builtin_task, load_group, spec_names

BOARD = "--leaderboard", "leaderboard"


def kinds(warnings):
    return {warning["kind"] for warning in warnings}


def as_released(run, **changes):
    """The run as release 0.1.0 would have stored it."""

    def strip(record):
        del record["warnings"], record["hashes"]
        for score in record["scores"]["metrics"].values():
            del score["n"]
        record.update(changes)

    edit_json(run / "run.json", strip)
    (run / "checksums.txt").unlink()
    return run


@pytest.fixture
def served(scripted_server):
    scripted_server.script = lambda request: "Option 1"
    for name in ("one", "two"):
        write(f"models/{name}.yaml", f"kind: openai\nmodel: {name}\nbase_url: {scripted_server.url}")
    return "eval", "--task", "qqa", "--split", "sample", "--limit", 2, "--model", "one"


@pytest.mark.parametrize("more", [(), ("--model", "two")])
def test_every_format_of_eval_says_that_a_run_is_limited(cli, served, more):
    for style in ("table", "markdown", "latex"):
        shown = cli(*served, *more, "--format", style).out.splitlines()
        assert any("limited to the first 2 of 6" in line and not line.startswith("%") for line in shown)
    rows = list(csv.DictReader(io.StringIO(cli(*served, *more, "--format", "csv").out)))
    assert rows and all("[limited]" in row["warnings"] for row in rows)
    document = cli(*served, *more, "--json").json
    for run in document.get("runs", [document]):
        assert kinds(run["warnings"]) == {"limited", "sample_split"}
        assert json.loads(Path(run["folder"], "run.json").read_text())["warnings"] == run["warnings"]


OTHER_PROMPT = {"model": "tuned", "base": "b", "task": "numhg_reasoning", "variant": "answer", "fold": None}
OTHER_PROMPT |= {"precision": "float32", "data_fingerprint": "f", "rows": 8, "budget": "8 rows"}


def test_warnings_reach_every_comparison_report_and_page(cli, workshop):
    sound = workshop.run("sound", range(9))
    run = toolkit.evaluate("numhg_reasoning", lambda prompt: "I cannot", out="run").folder
    as_released(
        run,
        counts={"capped_outputs": 195, "cut_prompts": 101},
        training=[OTHER_PROMPT | {"prompt_fingerprint": "x"}],
    )
    expected = {"other_prompt", "capped", "cut_prompts", "unreadable", "unofficial_data"}

    (comparison,) = cli("compare", sound, run, "--json").json["comparisons"]
    assert kinds(comparison["run"]["warnings"]) == expected
    assert kinds(comparison["baseline"]["warnings"]) == {"unofficial_data"}
    verdict = cli("check", run, "--baseline", sound, "--json", status=1).json
    assert kinds(each for each in verdict["warnings"] if each["side"] == "run") == expected
    names = {each.get("name") for each in ElementTree.parse(run / "check.xml").iter("property")}
    assert {f"run.warning.{kind}" for kind in expected} <= names

    entry = Path(cli("submit", run, "--name", "doubtful").out.strip())
    assert kinds(json.loads((entry / "submission.json").read_text())["warnings"]) == expected
    assert kinds(cli("leaderboard", "show", *BOARD, "--json").json["rows"][0]["warnings"]) == expected
    texts = [cli("compare", sound, "doubtful").out, cli("leaderboard", "verify", "--no-download").out]
    for style in ("table", "markdown", "csv", "latex"):
        texts += [cli("compare", sound, run, "--format", style).out]
        texts += [cli("leaderboard", "show", *BOARD, "--format", style).out]
    pages = run / "check.md", cli("report", run).out.strip(), cli("leaderboard", "build", *BOARD).out.strip()
    for text in [*texts, *(Path(page).read_text() for page in pages)]:
        shown = "".join(line for line in text.splitlines() if not line.startswith("%"))
        assert all(words in shown for words in ("another prompt", "length cap", "no readable answer")), text
    marked = cli("compare", sound, run, "--format", "markdown").out
    assert "| 95.50 |" in marked and "| 0.00 † |" in marked

    edit_json(entry / "submission.json", lambda record: record.pop("warnings"))
    assert "was edited" in cli("leaderboard", "verify", "--no-download", status=1).out


@pytest.mark.parametrize("shown", ["gold", "answer", "program"])
def test_a_prompt_that_shows_the_gold_cannot_be_submitted(cli, workshop, shown):
    sets = [f"prompt.template='{{{{ news }}}} {{{{ {shown} }}}}'"]
    run = toolkit.evaluate("numhg_reasoning", str, sets=sets, out="run").folder
    assert f"'{shown}'" in cli("submit", run, "--name", "x", status=2).err
    again = "score", "--task", "numhg_reasoning", "--predictions", run / "predictions.jsonl", "--out", "again"
    assert "gold_in_prompt" in kinds(cli(*again, "--json").json["warnings"])
    cli("submit", "again", "--name", "x", status=2)
    cli("submit", as_released(run), "--name", "x", status=2)
    assert not Path("leaderboard").exists()


@pytest.mark.parametrize(
    ("template", "answer", "leaks"),
    [
        ("{{ text }} {{ copy }}", "{gold: '{{ n }}'}", True),
        ("{{ text }} {{ hint }}", "{gold: '{{ n }}'}", True),
        ("{{ text }} {{ meta.result }}", "{gold: '{{ n }}'}", True),
        ("{{ text }}", "{gold: '{{ text.split()[-2] }}'}", True),
        ("{{ text }}", "{gold: '{{ title }}'}", True),
        ("{{ text }} {{ code }}", "{gold: '{{ parity }}', labels: [odd, even]}", True),
        ("{{ remark }}", "{gold: '{{ parity }}', labels: [odd, even]}", True),
        ("{{ 'Yes' if parity == 'odd' else 'No' }}", "{gold: '{{ parity }}', labels: [odd, even]}", True),
        ("{{ text }}", "{gold: '{{ n }}'}", False),
        ("{{ text }} {{ meta.source }}", "{gold: '{{ n }}'}", False),
        ("{{ text | replace(n, '__') }}", "{gold: '{{ n }}'}", False),
        ("{{ text.rsplit(' ', 2)[0] }}", "{gold: '{{ text.split()[-2] }}'}", False),
        ("{{ options | join(' or ') }}", "{gold: '{{ n }}'}", False),
        ("{{ a }} or {{ b }}", "{gold: '{{ n }}'}", False),
        ("{{ n }}: odd or even?", "{gold: '{{ parity }}', labels: [odd, even]}", False),
    ],
)
def test_the_gold_is_found_by_content(cli, template, answer, leaks):
    def row(n):
        parity, options = ("even", "odd")[n % 2], [n, n + 1] if n % 2 else [n + 1, n]
        fields = {"n": n, "text": f"At dawn the harbour counted {n} pelicans", "copy": n, "code": n % 2}
        fields |= {"hint": f"Answer: {n}.", "meta": {"result": n, "source": "log"}, "parity": parity}
        fields |= {"title": f"The Harbour Counted {n}", "remark": f"Visit {n} was plainly {parity}"}
        return fields | {"options": options, "a": options[0], "b": options[1]}

    write_jsonl("rows.jsonl", map(row, range(100, 130)))
    prompt = json.dumps({"template": template})
    write("own.yaml", f"data: {{splits: {{test: rows.jsonl}}}}\nprompt: {prompt}\nanswer: {answer}")
    assert ("the gold answer" in cli("validate", "own.yaml").out) == leaks


def test_no_built_in_prompt_is_taken_to_show_the_gold():
    for name in filter(lambda name: not load_group(name), spec_names("tasks")):
        examples = load_dataset(usual := builtin_task(name), "sample").examples
        for task in [builtin_task(name, variant) for variant in usual.variants or ()] or [usual]:
            for rows in (examples[:1], examples[:2], examples, [*examples] * 5):
                assert not leaking_fields(task, rows), (name, task.variant)


def test_a_changed_built_in_task_says_so(cli):
    score = "score", "--task", "qqa", "--split", "sample", "--predictions", write("p.txt", "Option 1\n" * 6)
    assert "changed_rules" in kinds(cli(*score, "--set", "answer.pattern=.+", "--json").json["warnings"])
    write("tasks/qqa.yaml", "extends: qqa")
    assert "own_task" in kinds(cli(*score, "--out", "run", "--json").json["warnings"])
    Path("tasks/qqa.yaml").unlink()
    assert 'data-kind="own_task"' in Path(cli("report", as_released(Path("run"))).out.strip()).read_text()


def test_a_metrics_note_reaches_a_comparison(cli):
    for name in ("first", "second"):
        toolkit.score("numhg_headline", ["港口有鵜鶘"] * 8, split="sample", metrics=["rouge"], out=name)
    assert "non-Latin script" in cli("compare", "first", "second", "--format", "csv").out


def test_a_score_on_fewer_rows_says_on_how_many(cli, workshop):
    write("mine.py", "def kind(answer, gold):\n    return 1 if answer == gold else None\n")
    options = {"metrics": [str(write("mine.yaml", "implementation: mine.py:kind"))]}
    first, same = workshop.run("first", range(50), **options), workshop.run("same", range(50), **options)
    score = "score", "--task", "numhg_reasoning", "--predictions", first / "predictions.jsonl"
    shown = cli(*score, "--column", "output", "--metric", "mine.yaml", "--format", "csv").out
    assert next(csv.DictReader(io.StringIO(shown)))["rows"] == "150"
    assert "mine (n=150)" in cli("check", same, "--baseline", first).out
    assert "mine (n=150)" in cli("compare", first, same, "--format", "latex").out
    assert "on 150 rows" in Path(cli("report", first).out.strip()).read_text()
    fewer, others = (
        workshop.run("fewer", range(90), **options),
        workshop.run("others", range(9, 59), **options),
    )
    assert "has 110" in cli("check", fewer, "--baseline", first, status=2).err
    assert "same examples" in cli("check", others, "--baseline", first, status=2).err
