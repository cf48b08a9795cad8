"""Finding specs by name or path, and resolving `extends`, variants and overrides."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, TypeVar

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.files import read_text
from toolkit.core.nested import merge, nest, texts, under
from toolkit.core.places import BUILTIN
from toolkit.specs.api_models import shutdown_advice
from toolkit.specs.base import Spec
from toolkit.specs.builtin import PREFIX, SUFFIXES, is_builtin_folder, spec_files, with_builtin_metrics
from toolkit.specs.documents import MAX_BYTES, MAX_DEPTH, Document, read_document
from toolkit.specs.metric import METRICS, Metric
from toolkit.specs.model import MODEL_KINDS, Model
from toolkit.specs.task import Group, ModelStyle, Task
from toolkit.specs.validation import Layer, merged, place, validate

Kind = Literal["tasks", "models", "metrics"]
KINDS: tuple[Kind, ...] = ("tasks", "models", "metrics")
AnySpec = TypeVar("AnySpec", bound=Spec)
_NONE: Mapping[str, Any] = MappingProxyType({})
_NO_ADDRESS = {"url": None, "hub": None, "sha256": None, "git_blob": None, "hint": ""}


def spec_names(kind: Kind) -> list[str]:
    """Built-in names and the user's own. Files that start with `_` are only there to be extended."""
    files = (file for folder in _folders(kind) for file in spec_files(folder))
    return sorted({file.stem for file in files if not file.name.startswith("_")})


def find_spec(kind: Kind, reference: str | Path) -> Path:
    return _find(kind, str(reference), _folders(kind), Path())


def load_task(
    reference: str | Path,
    variant: str | None = None,
    overrides: Mapping[str, Any] = _NONE,
    *,
    style: ModelStyle | None = None,
    beneath: Mapping[str, Any] = _NONE,
) -> Task:
    """With a `style`, each file and variant is followed by its `defaults_for`, all over `beneath`."""
    documents = _lineage("tasks", find_spec("tasks", reference))
    layers = _layers(documents)
    content = merged(layers)
    if "tasks" in content:
        raise InputError(f"'{reference}' is a group. Name one of its tasks: {content['tasks']}.")
    variants = content.get("variants") or {}
    usual = str(content.get("variant", "default"))
    chosen = str(variant or overrides.get("variant") or usual)
    if isinstance(variants, dict):
        if chosen not in (names := [*variants] if "variant" in content and variants else [usual, *variants]):
            raise InputError(f"{documents[-1].path} has no variant '{chosen}'. {did_you_mean(chosen, names)}")
        layers += [_inner_layer(layer, "variants", chosen) for layer in layers]
    if style:
        layers = [Layer(f"the defaults for {style} models", beneath), *_with_defaults(layers, style)]
    layers.append(Layer("--set", nest({**overrides, "variant": chosen})))
    task = _build(Task, documents, [_with_own_sources(layer) for layer in layers])
    task.remember_origin(partial(place, layers=layers))
    return task


def builtin_task(name: str, variant: str | None = None) -> Task:
    """A task as it is shipped, whatever files the user has."""
    shipped = {file.stem: file for file in spec_files(BUILTIN / "tasks")}
    if name not in shipped:
        raise InputError(f"There is no built-in task '{name}'. {did_you_mean(name, shipped)}")
    return load_task(shipped[name], variant)


def load_group(reference: str | Path) -> Group | None:
    """The group of this name, or None if it names a single task."""
    documents = _lineage("tasks", find_spec("tasks", reference))
    layers = _layers(documents)
    if "tasks" not in merged(layers):
        return None
    group = _build(Group, documents, layers)
    group.remember_origin(partial(place, layers=layers))
    if not group.tasks:
        raise group.mistake("tasks", "a group needs at least one.")
    # A member's name may also be that of a folder of data beside the group's file.
    members = tuple(Path(each).name if Path(each).is_dir() else each for each in group.tasks)
    return group.model_copy(update={"tasks": members})


def load_tasks(reference: str | Path) -> list[Task]:
    """A group's tasks, or the one task."""
    group = load_group(reference)
    return [load_task(member) for member in (group.tasks if group else [reference])]


def load_metric(reference: str | Path) -> Metric:
    """A YAML file, or else a registered implementation with its default parameters."""
    if (name := str(reference)) not in spec_names("metrics") and name in METRICS:
        return Metric(name=name, implementation=name)
    documents = _lineage("metrics", find_spec("metrics", reference))
    return _build(Metric, documents, _layers(documents))


def load_model(reference: str | Path, overrides: Mapping[str, Any] = _NONE) -> Model:
    """A registered name, a YAML file, a folder of weights, `hf:<hub id>` or `openai:<name>`."""
    if unregistered := _unregistered_model(reference):
        documents, layers = [], [Layer(str(reference), unregistered)]
    else:
        documents = _lineage("models", find_spec("models", reference))
        layers = _layers(documents)
    kind = str(merged(layers).get("kind", "transformers"))
    if kind not in MODEL_KINDS:
        raise InputError(
            f"{place(('kind',), layers)}: unknown kind '{kind}'. {did_you_mean(kind, MODEL_KINDS)}"
        )
    model = _build(MODEL_KINDS[kind], documents, [*layers, Layer("--set", nest(overrides))])
    if model.is_builtin or str(reference).startswith("hf:"):
        _refuse_hidden_hub_ids(reference, merged(layers), nest(overrides))
    return model


def with_parts(reference: str | Path, model: Model) -> Iterator[tuple[str | Path, Model]]:
    """A model, then the models that it is made of, each with what names it."""
    yield reference, model
    for part in model.named("models"):
        yield from with_parts(part, load_model(part))


def calls_api(model: Model) -> bool:
    return any(each.calls_api for _, each in with_parts(model.name, model))


def own_model_files(reference: str | Path) -> list[Path]:
    """Those of a model's file and all that it extends that are not built in."""
    documents = [] if _unregistered_model(reference) else _lineage("models", find_spec("models", reference))
    return [document.path for document in documents if not is_builtin_folder(document.path.parent)]


def _refuse_hidden_hub_ids(
    reference: str | Path, content: Mapping[str, Any], changes: Mapping[str, Any]
) -> None:
    """A folder of the same name, such as a trainer's output, would be loaded in place of the hub's model."""
    changed = dict(texts(changes))
    for keys, name in texts(content):
        is_hub_id = keys[-1] in ("weights", "tokenizer") and not name.startswith((".", "/", "~"))
        if is_hub_id and keys not in changed and Path(name).is_dir():
            raise InputError(
                f"{reference} names {name} on huggingface.co, but a folder here has that name. Rename the "
                f"folder or, to use it, add --set {'.'.join(keys)}=./{name}"
            )


def _unregistered_model(reference: str | Path) -> dict[str, Any] | None:
    scheme, _, name = str(reference).partition(":")
    if scheme == "hf":
        weights, _, revision = name.partition("@")
        return {"name": weights, "weights": weights, "revision": revision or None}
    if scheme == "openai":
        return {"name": name, "kind": "openai", "model": name}
    folder = Path(reference).expanduser().resolve()
    # A Path drops the ./ that would tell a folder from a registered name.
    if (isinstance(reference, str) and reference in spec_names("models")) or not folder.is_dir():
        return None
    # Ten-fold training leaves one subfolder for each fold.
    for adapter in (*folder.glob("adapter_config.json"), *folder.glob("fold-*/adapter_config.json")):
        try:
            config = json.loads(read_text(adapter, limit=MAX_BYTES))
            base = {"weights": config["base_model_name_or_path"], "revision": config.get("revision")}
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{adapter}: it does not name the base model.") from None
        return {"name": folder.name, "adapter": str(folder), **base}
    return {"name": folder.name, "weights": str(folder)}


def _folders(kind: Kind) -> list[Path]:
    return [Path(kind), BUILTIN / kind]


def _find(kind: Kind, reference: str, folders: Sequence[Path], start: Path, skip: Path | None = None) -> Path:
    if Path(reference).suffix.lower() in SUFFIXES:
        if not (path := start / Path(reference).expanduser()).is_file():
            raise InputError(f"{path}: no such file.")
        return path
    if reference.startswith(PREFIX):
        reference, folders = reference.removeprefix(PREFIX), [BUILTIN / kind]
    for folder in folders:
        for file in spec_files(folder):
            if file.stem == reference and file.resolve() != skip:
                return file
    hint = did_you_mean(reference, spec_names(kind))
    if kind == "models" and "/" in reference:
        hint = f"There is no such folder either. For a model on the hub, write hf:{reference}"
    if kind == "models":
        hint = shutdown_advice(reference) or hint
    raise InputError(f"There is no {kind[:-1]} '{reference}'. {hint}")


def _lineage(kind: Kind, path: Path) -> list[Document]:
    """A file after all that it extends."""
    documents = [read_document(path)]
    while parent := (child := documents[0]).content.get("extends"):
        where = f"{child.path}, line {child.lines.get(('extends',), 1)}: extends"
        if len(documents) > MAX_DEPTH:
            raise InputError(f"{where}: the files extend each other in a circle.")
        folder = child.path.parent
        try:
            found = _find(kind, str(parent), [folder, *_folders(kind)], folder, skip=child.path.resolve())
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        documents.insert(0, read_document(found))
    return documents


def _layers(documents: Sequence[Document]) -> list[Layer]:
    layers = []
    for document in documents:
        content = {"name": document.path.stem, **document.content}
        content.pop("extends", None)
        if is_builtin_folder(document.path.parent):
            content = with_builtin_metrics(content)
        layers.append(Layer(str(document.path), content, document.lines))
    return layers


def _inner_layer(layer: Layer, key: str, name: str) -> Layer:
    """The changes that a layer holds under a name, such as a variant's."""
    named = layer.content.get(key)
    changes = named.get(name) if isinstance(named, dict) else None
    lines = {keys[2:]: line for keys, line in layer.lines.items() if keys[:2] == (key, name)}
    return Layer(layer.origin, changes if isinstance(changes, dict) else {}, lines)


def _with_defaults(layers: Sequence[Layer], style: ModelStyle) -> Iterator[Layer]:
    """Those for thinking come last: no cap that was chosen for an answer has room for it."""
    for layer in layers:
        yield layer
        yield _inner_layer(layer, "defaults_for", "base" if style == "base" else "chat")
    if style == "thinking":
        yield from (_inner_layer(layer, "defaults_for", style) for layer in layers)


def _with_own_sources(layer: Layer) -> Layer:
    """A source with a new path forgets the old one's address, or a missing file would fetch other data."""
    content = layer.content
    for keys, _ in texts(layer.content):
        match keys:
            case ("data", "splits", _, "path") | ("data", "corpus" | "sample_corpus", "path"):
                content = merge(under(keys[:-1], _NO_ADDRESS), content)
    return replace(layer, content=content)


def _build(schema: type[AnySpec], documents: Sequence[Document], layers: Sequence[Layer]) -> AnySpec:
    folders = tuple(dict.fromkeys(document.path.resolve().parent for document in reversed(documents)))
    return validate(schema, [*layers, Layer("", {"folders": folders})], folders)
