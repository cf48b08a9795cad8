"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from toolkit.core.records import Engine, Precision, ScoringProtocol
from toolkit.display import Format


def _complete_task() -> list[str]:
    from toolkit.specs.lookup import spec_names

    return spec_names("tasks")


def _complete_model() -> list[str]:
    from toolkit.specs.lookup import spec_names

    return spec_names("models")


_TASK = typer.Option(
    "--task",
    metavar="TASK",
    help="A name from `toolkit tasks`, or a YAML file.",
    autocompletion=_complete_task,
)
_MODEL = typer.Option(
    "--model",
    metavar="MODEL",
    help="A name from `toolkit models`, a YAML file, a folder, hf:HUB_ID or openai:NAME.",
    autocompletion=_complete_model,
)

TaskName = Annotated[str, _TASK]
TaskNames = Annotated[list[str], _TASK]
ModelName = Annotated[str, _MODEL]
ModelNames = Annotated[list[str], _MODEL]
TaskArgument = Annotated[str | None, typer.Argument(help="The task to show.", autocompletion=_complete_task)]
ModelArgument = Annotated[
    str | None, typer.Argument(help="The model to show.", autocompletion=_complete_model)
]
Split = Annotated[str | None, typer.Option(help="By default, the task's own. `sample` needs no data.")]
Variant = Annotated[str | None, typer.Option(help="One of the task's prompt variants.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Use only the first rows.")]
Samples = Annotated[
    int | None, typer.Option(metavar="K", help="Sample K outputs a row: their mean, maj_at_K and pass_at_K.")
]
Fold = Annotated[int | None, typer.Option(help="One fold of a cross-validated task, from 1.")]
Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a spec's value, as in generation.max_new_tokens=8."
    ),
]
Metrics = Annotated[
    list[str] | None, typer.Option("--metric", metavar="NAME", help="Compute only these metrics.")
]
ProtocolName = Annotated[
    ScoringProtocol, typer.Option("--protocol", help="`official` keeps the official scorers' quirks.")
]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N. By default, a GPU if there is one.")]
Dtype = Annotated[Precision | None, typer.Option(help="By default, bfloat16 on CUDA and float32 on the CPU.")]
EngineName = Annotated[
    Engine | None, typer.Option("--engine", help="What runs a local model. By default, the model's `engine`.")
]
DataDir = Annotated[Path | None, typer.Option(help="Where to look for data first. Also TOOLKIT_DATA_DIR.")]
Out = Annotated[Path | None, typer.Option(help="The folder to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
TableFormat = Annotated[Format, typer.Option("--format", help="How to write the table.")]
Perturb = Annotated[
    str | None, typer.Option(metavar="NAME", help="Change the rows by one of the task's perturbations.")
]
