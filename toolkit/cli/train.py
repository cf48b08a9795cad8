"""`toolkit train`."""

from pathlib import Path
from typing import Annotated

import typer

import toolkit
from toolkit.cli.options import DataDir, Device, Dtype, Fold, Json, ModelName, Sets, TaskName, Variant
from toolkit.cli.output import print_json, print_text


def train(
    task: TaskName,
    model: ModelName,
    variant: Variant = None,
    recipe: Annotated[
        str | None, typer.Option(help="A recipe of the task or the model, such as paper.", metavar="NAME")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(help="Use only the first N training rows.", metavar="N")
    ] = None,
    sets: Sets = None,
    split: Annotated[
        str | None,
        typer.Option(help="The split that will be scored. With sample, train on the rows in the package."),
    ] = None,
    fold: Fold = None,
    seed: Annotated[int, typer.Option(help="Decides the held-out rows, their order and new weights.")] = 42,
    device: Device = None,
    dtype: Dtype = None,
    data_dir: DataDir = None,
    out: Annotated[Path | None, typer.Option(help="Also copy the weights here.", metavar="DIR")] = None,
    as_json: Json = False,
) -> None:
    """Train a model on a task, for `eval` to find. Run it again to resume."""
    from accelerate import PartialState

    from toolkit.specs.request import TrainRequest

    results = toolkit.train(task, model, **TrainRequest.options_in(locals()))
    if not PartialState().is_main_process:
        return
    if as_json:
        records = [
            {"folder": str(result.folder), **result.record.model_dump(exclude={"example_keys"})}
            for result in results
        ]
        print_json({"trained": records})
        return
    for result in results:
        record = result.record
        what = f"{record.task}, {record.variant}" + (f", fold {record.fold}" if record.fold else "")
        print_text(f"{record.model} ({what}): {record.budget}\n  {result.folder}")
