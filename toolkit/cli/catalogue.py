"""`toolkit tasks`, `models`, `data`, `validate` and `schema`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from toolkit.cli import options
from toolkit.cli.output import print_json, print_tables, print_text
from toolkit.core.console import say
from toolkit.core.errors import InputError, MissingDataError, ToolkitError

if TYPE_CHECKING:
    from toolkit.specs.base import Spec
    from toolkit.specs.lookup import Kind


def tasks(
    name: options.TaskArgument = None,
    variant: options.Variant = None,
    split: options.Split = None,
    sets: options.Sets = None,
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """List the tasks, or show one with a rendered prompt."""
    from toolkit.specs.lookup import load_group, load_task
    from toolkit.specs.overrides import Overrides

    def describe(name: str) -> dict[str, Any]:
        try:
            task = load_task(name)  # Asking first whether it is a group would read every file twice.
        except InputError:
            if not (group := load_group(name)):
                raise
            return {"split": None, "main_metric": "overall", "variants": [], "description": group.description}
        facts = {"split": task.data.default_split, "main_metric": task.main_metric}
        return facts | {"variants": list(task.variants or ()), "description": task.description}

    if name is None:
        _list("tasks", describe, as_json)
    elif group := load_group(name):
        _show(group, {}, as_json)
    else:
        from toolkit.evaluation.validating import try_task

        task = load_task(name, variant, Overrides.parse(sets or ()).only_task())
        trial = try_task(task, split, data_dir, rows=50)
        extras = {"variants": ", ".join(task.variants or ()), "rendered_prompt": trial.prompt}
        _show(task, extras | {"rendered_target": trial.target}, as_json)


def models(name: options.ModelArgument = None, as_json: options.Json = False) -> None:
    """List the registered models, or show one."""
    from toolkit.specs.lookup import load_model

    def describe(name: str) -> dict[str, Any]:
        model = load_model(name)
        return {"kind": model.kind, "description": model.description}

    if name is None:
        _list("models", describe, as_json)
    else:
        _show(load_model(name), {}, as_json)


def data(
    task: Annotated[list[str] | None, typer.Option(help="Only these tasks or groups.")] = None,
    split: Annotated[str | None, typer.Option(help="Only this split.")] = None,
    fetch: Annotated[bool, typer.Option("--fetch", help="Download what is missing.")] = False,
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """Show which data files are at hand, and with --fetch get the rest."""
    from toolkit.data.examples import real_sources
    from toolkit.data.sources import find_file, obtain_file
    from toolkit.specs.lookup import load_tasks, spec_names

    files, failures = [], []
    specs = {each.name: each for name in task or spec_names("tasks") for each in load_tasks(name)}
    for spec in specs.values():
        for part, source in real_sources(spec).items():
            if split not in (None, part):
                continue
            path, can_fetch = find_file(spec, source, data_dir), source.has_address
            if fetch and not path and can_fetch:
                try:
                    path = obtain_file(spec, source, data_dir)
                except MissingDataError as error:
                    failures.append(str(error))
            status = "present" if path else "to fetch" if can_fetch else "to supply"
            files.append(
                {"task": spec.name, "split": part, "status": status, "file": str(path or source.path)}
            )
    _print_rows("files", files, as_json)
    if failures:
        raise ToolkitError("\n".join(failures))
    if any(file["status"] != "present" for file in files):
        say("--fetch downloads the files to fetch. Put those to supply under --data-dir, at the path shown.")


def validate(
    specs: Annotated[
        list[str] | None, typer.Argument(help="Names or YAML files. By default, all specs.")
    ] = None,
    task: Annotated[list[str] | None, typer.Option(help="A task to check.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="A model to check.")] = None,
    variant: options.Variant = None,
    split: options.Split = None,
    sets: options.Sets = None,
    data_dir: options.DataDir = None,
) -> None:
    """Check specs against their schemas, and render real rows through each task's variants."""
    from toolkit.evaluation.validating import kinds_of, validate_spec
    from toolkit.specs.lookup import KINDS, spec_names
    from toolkit.specs.overrides import Overrides

    wanted: list[tuple[Kind, str]] = [(kind, name) for name in specs or () for kind in kinds_of(name)]
    wanted += [("tasks", name) for name in task or ()]
    wanted += [("models", name) for name in model or ()]
    changes, faults = Overrides.parse(sets or ()).only_task(), 0
    wanted = wanted or [(kind, name) for kind in KINDS for name in spec_names(kind)]
    for kind, name in wanted:
        try:
            for line in validate_spec(kind, name, variant, changes, split, data_dir):
                print_text(line)
        except InputError as error:
            say(str(error), "red")
            faults += 1
    if faults:
        raise InputError(f"{faults} spec{'s are' if faults > 1 else ' is'} not valid.")


def schema(kind: Literal["task", "group", "model", "metric"]) -> None:
    """Print the JSON Schema of a kind of YAML file."""
    from toolkit.specs.schemas import json_schema

    print_json(json_schema(kind))


def _list(kind: "Kind", describe: Callable[[str], dict[str, Any]], as_json: bool) -> None:
    from toolkit.specs.lookup import spec_names

    rows = []
    for name in spec_names(kind):
        try:
            rows.append({"name": name, **describe(name)})
        except InputError as error:
            say(f"{name} is left out. {error}", "yellow")
    _print_rows(kind, rows, as_json)


def _print_rows(name: str, rows: Sequence[dict[str, Any]], as_json: bool) -> None:
    from toolkit.display.tables import Table

    if as_json:
        print_json({name: rows})
    elif rows:
        cells = [
            [", ".join(cell) if isinstance(cell, list) else cell for cell in row.values()] for row in rows
        ]
        print_tables([Table([key.replace("_", " ") for key in rows[0]], cells)])


def _show(spec: "Spec", extras: dict[str, str | None], as_json: bool) -> None:
    import yaml

    content = spec.model_dump(mode="json", exclude_defaults=not as_json)
    if as_json:
        print_json(content | extras)
        return
    print_text(yaml.safe_dump(content, allow_unicode=True, sort_keys=False, width=110))
    for name, text in extras.items():
        if text:
            print_text(f"{name.replace('_', ' ').capitalize()}:", style="bold")
            print_text(f"{text}\n")
