"""What `compare` shows a paper's author: a table of systems, and the answers that changed."""

import toolkit
from tests.files import write
from toolkit.scoring.registry import metric_keys
from toolkit.specs.builtin import builtin_files
from toolkit.specs.lookup import load_metric


def test_systems_stand_down_and_metrics_across_with_significance_marked(cli, workshop):
    runs = workshop.run("base"), workshop.run("near", {1}), workshop.run("far & wide", range(20))
    lines = cli("compare", *runs, "--format", "latex", "--metric", "accuracy").out.splitlines()
    assert lines[1:8] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"System & Accuracy \\",
        r"\midrule",
        r"base & 100.00 \\",
        r"near & 99.50 \\",
        r"far \& wide & 90.00\rlap{$^*$} \\",
    ]
    assert "Differs from base at p $<$ 0.05" in lines[-2] and "not the official" in lines[-3]


def test_a_users_metric_names_its_own_column(cli):
    write("misses.yaml", "implementation: accuracy\nhigher_is_better: false\nnames: {accuracy: Hits in 100%}")
    runs = [
        toolkit.score("qqa", [output] * 6, split="sample", metrics=["misses.yaml"], name=output).folder
        for output in ("Option 1", "Option 2")
    ]
    assert r"System & Hits in 100\% $\downarrow$ \\" in cli("compare", *runs, "--format", "latex").out


def test_every_builtin_key_has_a_name():
    for metric in map(load_metric, builtin_files("metrics").values()):
        assert set(metric.names) == set(metric_keys(metric))


def test_changed_examples_show_the_answers_that_were_read(cli):
    prose = "Let me think about this. " * 9
    runs = [
        toolkit.score("numhg_reasoning", [*outputs, *[""] * 6], split="sample", name=name).folder
        for name, outputs in {
            "a": [f"{prose}The answer is 9", "7"],
            "b": [f"{prose}It is 46", "Unsure"],
        }.items()
    ]
    shown = cli("compare", *runs, "--format", "markdown").out
    assert "| 0 | 46 | 9 | 46 |" in shown and "| 1 | 7 | 7 | (no answer) Unsure |" in shown


def test_official_figures_have_a_row_of_their_own(cli, workshop):
    with_commas = [f"{int(gold):,}" for gold in workshop.golds("numhg_reasoning")]
    mine = toolkit.score("numhg_reasoning", with_commas, name="mine").folder
    shown = cli("compare", workshop.run("base"), mine, "--format", "latex", "--metric", "accuracy").out
    assert shown.splitlines()[5:9] == [
        r"base & 100.00 \\",
        r"mine & 100.00 \\",
        r"(official) & 0.00 \\",
        r"\bottomrule",
    ]


def test_a_missing_metric_casts_no_doubt_on_the_others(cli):
    write("lost.yaml", "extends: bertscore\nparameters: {model: ./no-such-folder}")
    whole, lacking = (
        toolkit.score("numhg_headline", ["A headline"] * 8, split="sample", metrics=metrics, name=name).folder
        for name, metrics in {"whole": ["rouge"], "lacking": ["rouge", "lost.yaml"]}.items()
    )
    for command in ("compare", whole, lacking), ("check", lacking, "--baseline", whole):
        shown = cli(*command).out
        assert "†" not in shown and "lacking has no score for lost on numhg_headline." in shown
    assert "dagger" not in cli("compare", whole, lacking, "--format", "latex").out
    assert "[missing_metric]" in cli("compare", whole, lacking, "--format", "csv").out
