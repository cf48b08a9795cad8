"""`compare`, `check` and `report`."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import toolkit
from toolkit.cli.evaluate import evaluate
from toolkit.cli.options import DataDir, Json, TableFormat, Variant
from toolkit.cli.output import print_json, print_tables, print_text
from toolkit.core.console import one_line, say

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Keys = Annotated[
    list[str] | None, typer.Option("--metric", metavar="KEY", help="Use only these metric keys.")
]
Examples = Annotated[int, typer.Option(min=0, help="How many changed examples to list.")]
Board = Annotated[
    Path | None,
    typer.Option(help="Use this leaderboard folder alone, not ./leaderboard laid over the packaged one."),
]
VERDICT = 1
_RUNS = Path("runs")
_REPORT_OPENING = re.compile(rb'## Regression check: |<\?xml[^>]*>\s*<testsuites name="toolkit check"')


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN", help="Run folders, folders of runs, or leaderboard entries."),
    ],
    metric: Keys = None,
    examples: Examples = 5,
    style: TableFormat = "table",
    as_json: Json = False,
    leaderboard: Board = None,
    data_dir: DataDir = None,
) -> None:
    """Compare runs with the first: paired differences, and the examples fixed or broken."""
    from toolkit.analysis.comparison_tables import comparison_tables

    comparisons = toolkit.compare(*runs, metrics=metric or (), leaderboard=leaderboard, data_dir=data_dir)
    if as_json:
        print_json({"comparisons": [each.as_json() for each in comparisons]})
    else:
        print_tables(comparison_tables(comparisons, style, examples), style)


class CheckCommand(TyperCommand):
    """Removes the reports of an earlier check first, so that CI never publishes them after a failure."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--help" not in args:
            for path in _report_paths(args):
                _remove_report(path)
        return super().parse_args(ctx, args)


def _report_paths(arguments: Sequence[str]) -> Iterator[Path]:
    """Read by hand, since the arguments may be too faulty to parse."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if "--task" in words and "--out" not in words:
        words.append(str(_RUNS))
    for previous, word in pairwise(["", *words]):
        if previous in ("--junit", "--summary"):
            yield Path(word)
        elif previous not in ("--baseline", "--leaderboard", "--data-dir", "--task", "--model"):
            folder = Path(word).parent if Path(word).name == "run.json" else Path(word)
            yield from (folder / "check.xml", folder / "check.md")


def _remove_report(path: Path) -> None:
    """Only a file that `check` wrote: a mistyped option may name any other."""
    is_report = False
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                is_report = bool(_REPORT_OPENING.match(file.read(200)))
    try:
        if is_report:
            path.unlink()
    except OSError as error:
        say(f"{path} is from an earlier check, and was not removed: {error.strerror}.", "yellow")


def _with_options_of_eval(command: Callable[..., None]) -> Callable[..., None]:
    """They arrive as its `**options`, so that an option which `eval` gains is one of `check` too."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    taken = {*signature.parameters, "variants", "seeds", "metrics", "style"}
    added = [each for name, each in inspect.signature(evaluate).parameters.items() if name not in taken]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in [*own, *added]]
    vars(command)["__signature__"] = signature.replace(parameters=parameters)
    return command


@_with_options_of_eval
def check(
    *,
    run: Annotated[
        Path | None, typer.Argument(metavar="RUN", help="A run folder, or a folder of runs.")
    ] = None,
    baseline: Annotated[str, typer.Option(help="A run folder, or a leaderboard entry's name or folder.")],
    task: Annotated[
        list[str] | None,
        typer.Option(
            "--task", metavar="TASK", help="In place of RUN: the task or group to evaluate. Can be repeated."
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(help="In place of RUN: the model to evaluate.")] = None,
    metric: Keys = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="POINTS", help="Fail if worse by more than this.")
    ] = None,
    alpha: Annotated[
        float | None,
        typer.Option(
            metavar="LEVEL", help="Fail if worse with a paired p below this. With --model, see above."
        ),
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="The JUnit XML file. By default, RUN/check.xml.")] = None,
    summary: Annotated[
        Path | None, typer.Option(help="The Markdown summary. By default, RUN/check.md.")
    ] = None,
    examples: Examples = 5,
    as_json: Json = False,
    leaderboard: Board = None,
    data_dir: DataDir = None,
    variant: Variant = None,
    seed: Annotated[int | None, typer.Option(help="As for eval. It also orders the rows.")] = None,
    **options: Any,
) -> None:
    """Exit 1 if the run has regressed from the baseline.

    By default: if its main metric is worse by more than 1 point, or worse at all with a paired p below 0.05.
    A given --tolerance or --alpha decides alone. Given both, either fails the run.

    With --task and --model, it evaluates rows in a random order, and stops once it knows whether the loss is
    beyond --tolerance (1). Then --alpha (0.05) is the chance of a wrong verdict from stopping early.
    """
    from toolkit.analysis import gate_reports

    usual = inspect.signature(evaluate).parameters
    given = {name: value for name, value in options.items() if value != usual[name].default}
    verdict = toolkit.check(
        run,
        baseline,
        task=task or None,
        model=model,
        metrics=metric or (),
        tolerance=tolerance,
        alpha=alpha,
        leaderboard=leaderboard,
        data_dir=data_dir,
        variant=variant,
        seed=seed,
        **given,
    )
    if run:
        folder = run if run.is_dir() else run.parent
    else:
        folder = options["out"] or _RUNS
        for comparison in verdict.comparisons:
            say(f"The run is in {comparison.run.path}")
    try:
        _write(junit, folder / "check.xml", gate_reports.junit_xml(verdict))
        _write(summary, folder / "check.md", gate_reports.markdown_summary(verdict))
    except BaseException:
        _remove_report(junit or folder / "check.xml")
        _remove_report(summary or folder / "check.md")
        raise
    if as_json:
        print_json(verdict.as_json())
    else:
        broken = gate_reports.broken_tables(verdict, examples) if examples else []
        print_tables([gate_reports.verdict_table(verdict), *broken])
        outcome = (
            f"Passed: no metric is {verdict.rule}."
            if verdict.passed
            else " ".join(["Failed.", *verdict.regressions])
        )
        print_text(f"\n{one_line(outcome)}", style="green" if verdict.passed else "red")
    if not verdict.passed:
        raise typer.Exit(VERDICT)


def report(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder, or with SECOND the baseline.")],
    second: Annotated[
        str | None,
        typer.Argument(
            metavar="SECOND", help="A run to compare with RUN. One of the two may be a leaderboard entry."
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--out", help="The HTML file. By default, RUN/report.html or SECOND/comparison.html."),
    ] = None,
    metric: Keys = None,
    leaderboard: Board = None,
    data_dir: DataDir = None,
) -> None:
    """Write one HTML file with the scores, errors and examples of a run, or of two side by side."""
    baseline, shown = (run, second) if second else (None, run)
    keys = metric or ()
    print(
        toolkit.report(
            shown, file, baseline=baseline, metrics=keys, leaderboard=leaderboard, data_dir=data_dir
        )
    )


def _write(chosen: Path | None, default: Path, text: str) -> None:
    """In place, because a CI server can name a file that it watches, or a device."""
    path = chosen or default
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        if chosen:
            raise
        say(f"{path} was not written: {error.strerror}.", "yellow")  # A read-only run still gets its verdict.
