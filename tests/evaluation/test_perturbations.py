"""`--perturb`: the new gold is right, and the run pairs with the plain one."""

import re
from random import Random

import pytest

import toolkit
from tests.files import review_task
from toolkit.answers.labels import option_texts
from toolkit.data.examples import load_dataset
from toolkit.data.perturbations import perturb
from toolkit.entailment.scoring.alignment import score_proof
from toolkit.numeval.numerals import find_numerals
from toolkit.numeval.perturbations import ReplaceNumber
from toolkit.numeval.programs import evaluate
from toolkit.specs.lookup import load_task

SWAPPED = {"split": "sample", "perturb": "swap_options"}


@pytest.fixture(params=["sample", "real"])
def pairs(request):
    """Each row of a task that a perturbation changed, before and after."""

    def changed(name, perturbation):
        task, is_real = load_task(name), request.param == "real"
        data_dir = request.getfixturevalue("corpus") / "data" if is_real else None
        plain = load_dataset(task, None if is_real else "sample", data_dir=data_dir, download=False)
        dataset, record = perturb(task, plain, perturbation)
        found = [(old, new) for old, new in zip(plain.whole, dataset.whole, strict=True) if old != new]
        assert len(found) == record.changed_rows > 0
        return found

    return changed


@pytest.mark.parametrize("name", ["qqa", "nquad"])
def test_the_gold_label_moves_with_its_option(pairs, name):
    task = load_task(name)
    for old, new in pairs(name, "swap_options"):
        before, after = (
            dict(zip(task.answer.labels, option_texts(task, e), strict=True)) for e in (old, new)
        )
        assert new.gold != old.gold and after[new.gold] == before[old.gold]
        assert sorted(after.values()) == sorted(before.values())


def test_the_program_reaches_the_new_number_and_the_article_has_only_that(pairs):
    for old, new in pairs("numhg_reasoning", "replace_number"):
        assert evaluate(new.fields["program"]) == new.gold != old.gold
        numbers = re.findall(r"\d+(?:[.,]\d+)*", new.fields["news"].partition(")")[2])
        assert new.gold in numbers and old.gold not in numbers
        assert new.fields["news"].replace(new.gold, old.gold) == old.fields["news"].replace(
            new.gold, old.gold
        )


def test_the_gold_headline_has_the_new_number(pairs):
    for old, new in pairs("numhg_headline", "replace_number"):
        (was,), (number,) = old.fields["numerals"], new.fields["numerals"]
        assert [number if each == was else each for each in find_numerals(old.gold)] == find_numerals(
            new.gold
        )
        assert number in new.fields["news"] and evaluate(*new.fields["programs"]) == number != was


@pytest.mark.parametrize(
    ("news", "headline", "number"),
    [
        ("(Mar 3, 2015) Three died.", "____ Dead", "3"),
        ("(x) 16 died, and sixteen names are known.", "____ Dead", "16"),
        ("(x) $16 billion, or $15.8 billion to be exact.", "$____B Lost", "16"),
        ("(x) After 25 years, a 25th anniversary.", "____ Years On", "25"),
        ("(x) It is 22 now.", "Her ____nd Year", "22"),
        ("(x) It ends on May 8.", "Until May ____", "8"),
        ("(x) At 8:30, 8 left.", "____ Leave", "8"),
        ("(x) He runs in 2012.", "____ Campaign", "2012"),
        ("(x) 5 won 5 each.", "____ Win $5", "5"),
    ],
)
def test_a_number_that_cannot_change_safely_stays(news, headline, number):
    fields = {"news": news, "headline": headline, "answer": number, "program": f"Copy({number})"}
    assert ReplaceNumber().change(fields, None, Random(0)) == {}


@pytest.mark.parametrize("number", [1, 2, 3])
def test_the_gold_proof_stands_on_the_same_sentences(pairs, number):
    def in_words(example):
        sentences = example.fields.get("gold_context", example.fields["context"])
        return re.sub(r"sent\d+", lambda id: sentences[id[0]], example.gold)

    for old, new in pairs(f"entailmentbank_task{number}", "renumber_sentences"):
        assert in_words(new) == in_words(old)
        assert sorted(new.fields["context"].values()) == sorted(old.fields["context"].values())
        proof = score_proof(new, new.gold, context=new.fields.get("gold_context"))
        # The official alignment fails a few gold proofs, in which two conclusions have the same leaves.
        plain = score_proof(old, old.gold, context=old.fields.get("gold_context"))
        assert proof.leaves.f1 == 1 and proof.steps == plain.steps


def test_compare_tells_memory_from_reasoning(cli):
    rows = [example.fields for example in load_dataset(load_task("qqa"), "sample").examples]

    def remember(prompt):
        return next(row["label"] for row in rows if row["question"] in prompt)

    def reason(prompt):
        row = next(row for row in rows if row["question"] in prompt)
        return row["first" if row["label"] == "Option 1" else "second"]

    for model, change in ((reason, 0), (remember, -100)):
        plain, swapped = (
            toolkit.evaluate("qqa", model, split="sample"),
            toolkit.evaluate("qqa", model, **SWAPPED),
        )
        assert toolkit.compare(plain, swapped)[0].changes["micro_f1"].delta == change
    shown = cli("compare", plain.folder, swapped.folder, "--format", "markdown").out
    assert "| 0 | Option 1, then Option 2 | Option 1 | Option 1 |" in shown
    assert "† remember (swap_options): Perturbed: swap_options changed 6 of 6 rows" in shown


def test_a_perturbed_baseline_passes_no_run_on_other_rows():
    def first(_):
        return "Option 1"

    plain, swapped = (toolkit.evaluate("qqa", first, **rows) for rows in ({"split": "sample"}, SWAPPED))
    with pytest.raises(toolkit.InputError, match="--perturb swap_options"):
        toolkit.check(plain, swapped)
    with pytest.raises(toolkit.InputError, match="--perturb swap_options"):
        toolkit.check(task="qqa", model=first, baseline=swapped, split="sample")
    assert toolkit.check(task="qqa", model=first, baseline=swapped, **SWAPPED).passed
    assert toolkit.check(swapped, plain, tolerance=100).passed


def test_listing_a_perturbation_changes_no_plain_runs_identity():
    runs = [
        toolkit.score("qqa", [""] * 6, split="sample", sets=sets) for sets in ([], ["perturbations=null"])
    ]
    assert runs[0].record.identity == runs[1].record.identity


def test_the_draw_depends_on_its_own_seed_alone():
    def first_row(**options):
        run = toolkit.evaluate(
            "numhg_reasoning", lambda _: "", split="sample", perturb="replace_number", **options
        )
        return run.examples()[0]

    assert (
        first_row() == first_row(seed=7, limit=1) != first_row(sets=["perturbations.replace_number.seed=1"])
    )


def test_perturbed_outputs_never_meet_the_plain_gold(cli, corpus):
    data = "--data-dir", corpus / "data"
    run = toolkit.evaluate("qqa", lambda _: "Option 1", perturb="swap_options", data_dir=data[1])
    score = "score", "--task", "qqa", "--predictions", run.folder / "predictions.jsonl", *data
    assert "--perturb swap_options" in cli(*score, status=2).err
    cli(*score, "--perturb", "swap_options", "--out", "again")
    assert toolkit.load_run("again").metrics == run.metrics
    for folder in (run.folder, "again"):
        assert "cannot be submitted (perturbed)" in cli("submit", folder, "--name", "x", status=2).err
    assert "is perturbed" in cli("export", run.folder, "--out", "answers.txt", status=2).err

    plain = toolkit.evaluate("qqa", lambda _: "Option 1", data_dir=data[1])
    toolkit.submit(plain, "First")
    assert "plain run" in cli("compare", "First", run.folder, status=2).err
    entry = toolkit.compare("First", run, plain)[1].changes["micro_f1"]
    assert entry.baseline == entry.value


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "lists none"),
        ("swap_option: {}", "Did you mean 'swap_option'"),
        ("swap_options: {options: text}", "perturbations.swap_options: answer: this key is required"),
        ("swap_options: {options: [text, txt], answer: verdict}", "row 0 has no field 'txt'"),
        ("swap_options: {options: text, answer: verdict}", "expected 2 to 2 options"),
        ("swap_options: {options: [text, text], answer: verdict, codes: [0, 1]}", "not among the codes"),
    ],
)
def test_a_mistake_in_the_task_is_named(settings, cause):
    review_task(extra=f"perturbations: {{{settings}}}")
    with pytest.raises(toolkit.InputError, match=cause):
        toolkit.evaluate("reviews", lambda _: "good", perturb="swap_options")


def test_validate_finds_a_misspelt_perturbation(cli):
    task = review_task(extra="perturbations: {swap_option: {}}")
    assert "Did you mean 'swap_options'" in cli("validate", task, status=2).err
