"""`toolkit eval`, `score` and `export`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import toolkit
from toolkit.cli import options
from toolkit.cli.output import print_json, print_tables, print_text
from toolkit.core.console import console, one_line, say
from toolkit.core.errors import InputError, ToolkitError
from toolkit.display import Format

if TYPE_CHECKING:
    from toolkit.evaluation.evaluate import Results
    from toolkit.runs.folder import Run


def evaluate(
    task: options.TaskNames,
    model: options.ModelNames,
    split: options.Split = None,
    variants: Annotated[
        list[str] | None, typer.Option("--variant", metavar="NAME", help="One of the task's prompt variants.")
    ] = None,
    limit: options.Limit = None,
    samples: options.Samples = None,
    fold: options.Fold = None,
    seeds: Annotated[
        list[int] | None,
        typer.Option("--seed", metavar="N", help="For sampling, random demonstrations and --train."),
    ] = None,
    sets: options.Sets = None,
    metrics: options.Metrics = None,
    protocol: options.ProtocolName = "default",
    perturb: options.Perturb = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    engine: options.EngineName = None,
    data_dir: options.DataDir = None,
    train: Annotated[
        bool, typer.Option("--train", help="Train first, if the model has no weights yet.")
    ] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Spread the run over Ray workers.")] = None,
    ray_address: Annotated[str | None, typer.Option(help="The Ray cluster to run on.")] = None,
    refused_as_wrong: Annotated[
        bool, typer.Option("--refused-as-wrong", help="Count the rows that an API refuses as wrong.")
    ] = False,
    out: options.Out = None,
    style: options.TableFormat = "table",
    as_json: options.Json = False,
) -> None:
    """Run models on tasks and score them. --task, --model, --variant and --seed can be repeated."""
    from toolkit.specs.lookup import load_group
    from toolkit.specs.request import EvalRequest
    from toolkit.training.store import UntrainedTextModelError

    chosen = EvalRequest.options_in(locals())
    run = partial(toolkit.evaluate_all, task, model, seeds=seeds or [None], variants=variants or (), **chosen)
    try:
        results = run()
    except UntrainedTextModelError as error:
        from toolkit.cli.offer import offer_training

        # One answer must not start the trainings of other models or tasks, which it was not told about.
        may_ask = len(model) == len(task) == len(variants or [0]) == 1 and not (train or load_group(task[0]))
        offer_training(error, EvalRequest.of(chosen), seeds=len(seeds or [0]), may_ask=may_ask)
        results = run(train=True)
    if len(results.runs) == 1 and not results.groups:
        _show_run(results.runs[0], style, as_json)
    else:
        _show_results(results, style, as_json)
    if results.missing:
        raise ToolkitError(
            "\n".join([*results.missing.values(), "There is no overall score without every task."])
        )
    _exit_if_missing_metrics(results.runs)


def score(
    task: options.TaskName,
    predictions: Annotated[
        Path,
        typer.Option(
            help="One output a line; JSON, CSV, TSV, .xlsx or Parquet; or a log of lm-eval or Inspect."
        ),
    ],
    split: options.Split = None,
    variant: options.Variant = None,
    fold: options.Fold = None,
    column: Annotated[str | None, typer.Option(help="The column that holds the predictions.")] = None,
    labels: Annotated[str | None, typer.Option(metavar="A,B,C", help="What 0, 1, 2... stand for.")] = None,
    name: Annotated[str | None, typer.Option(help="The system's name. By default, the file's.")] = None,
    sets: options.Sets = None,
    metrics: options.Metrics = None,
    protocol: options.ProtocolName = "default",
    perturb: options.Perturb = None,
    device: options.Device = None,
    data_dir: options.DataDir = None,
    out: options.Out = None,
    style: options.TableFormat = "table",
    as_json: options.Json = False,
) -> None:
    """Score predictions that were made elsewhere."""
    from toolkit.specs.request import ScoreRequest

    chosen = ScoreRequest.options_in(locals()) | {"labels": labels.split(",") if labels else None}
    run = toolkit.score(task, predictions, **chosen)
    _show_run(run, style, as_json)
    _exit_if_missing_metrics([run])


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    out: Annotated[
        Path,
        typer.Option(help=".csv or .parquet. For the official scorer .txt or .json; proofs, .tsv or .jsonl."),
    ],
    every_eval_ever: Annotated[
        bool, typer.Option("--every-eval-ever", help="Write that schema's files, in the folder --out.")
    ] = False,
    model_id: Annotated[str | None, typer.Option(help="For Every Eval Ever: DEVELOPER/MODEL.")] = None,
    organization: Annotated[str | None, typer.Option(help="For Every Eval Ever: who ran it.")] = None,
) -> None:
    """Write a run's rows with their answers and scores, or its answers for the official scorer."""
    if every_eval_ever:
        say(f"Wrote {toolkit.export_every_eval_ever(run, out, model_id=model_id, organization=organization)}")
    elif model_id or organization:
        raise InputError("--model-id and --organization are for --every-eval-ever.")
    else:
        say(f"Wrote {toolkit.export(run, out)}")


def _show_run(run: "Run", style: Format, as_json: bool) -> None:
    from toolkit.analysis import summary

    if as_json:
        print_json(summary.run_document(run))
    else:
        print_tables([summary.score_table(run)], style)
        if style == "table":
            print_text(f"\n{summary.counts_line(run)}")
    for warning in () if _shows_footnotes(style, as_json) else run.warnings():
        say(one_line(warning.message), "yellow")
    say(f"The run is in {run.folder}")


def _show_results(results: "Results", style: Format, as_json: bool) -> None:
    from toolkit.analysis import summary

    for run in results.runs:
        say(f"{run.folder}: {summary.counts_line(run)}")
        for warning in () if _shows_footnotes(style, as_json) else run.warnings():
            say(f"  {one_line(warning.message)}", "yellow")
    if as_json:
        overall = summary.overall_scores(results.runs, results.groups)
        documents = [summary.run_document(run) for run in results.runs]
        print_json(
            {"runs": documents, **({"overall": overall} if overall else {}), "missing": results.missing}
        )
    else:
        print_tables([summary.overview_table(results.runs, results.groups)], style)


def _shows_footnotes(style: Format, as_json: bool) -> bool:
    """Whether the user already sees the warnings, under the table."""
    return console(stderr=False).is_terminal and style != "csv" and not as_json


def _exit_if_missing_metrics(runs: Sequence["Run"]) -> None:
    if any(run.record.scores.missing for run in runs):
        raise typer.Exit(ToolkitError.exit_status)
