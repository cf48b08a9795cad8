"""The commands that make a submission's outputs again: what `submit` records, and what the site shows."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from toolkit.core.nested import texts
from toolkit.core.redaction import HIDDEN, public, public_command
from toolkit.leaderboard.submission import Link, Provenance
from toolkit.runs.folder import PREDICTIONS
from toolkit.runs.record import RunRecord, option_values
from toolkit.specs.builtin import PREFIX, builtin_files, is_hidden
from toolkit.specs.model import recorded_kind

_MODEL_FILE = re.compile(r"(models/)?\w[\w.+-]*\.ya?ml")
_LOCAL_WEIGHTS = re.compile(r"(?:model\.)?(?:adapter|weights)=([^/]+)")
_ORIGIN_FOLDER = "runs/outputs"


def how_to_reproduce(record: RunRecord) -> dict[str, Any]:
    """The keys of a submission's provenance that tell it."""
    if record.origin:
        return _then_scored(how_to_reproduce(record.origin), record)
    trainings = dict.fromkeys(command for part in record.training for command in part.get("commands", ()))
    commands = [shlex.split(command) for command in (*trainings, public_command(record.command))]
    # The default precision depends on the hardware, and a hub model's revision on the day.
    precisions = {part["precision"] for part in record.training}
    for words in commands[:-1] if len(precisions) == 1 else ():
        _add_precision(words, *precisions)
    _add_precision(commands[-1], record.model.get("dtype"))
    commits = dict(name.split("@") for name in hub_weights(record.model, record.training))
    pinned = {f"hf:{name}": f"hf:{name}@{commit}" for name, commit in commits.items()}
    for words in commands:
        words[:] = [pinned.get(word, word) for word in words]
    for earlier, later in pairwise(commands):
        if "--out" not in earlier and (folders := _local_weights(later) - _local_weights(earlier)):
            earlier += ["--out", min(folders)]

    content = _model_file(record, commits)
    text = yaml.safe_dump(public(content), sort_keys=False, allow_unicode=True)
    files = dict.fromkeys(_model_paths(record, commands) if content else (), text)
    withheld = _withheld(content) if files else []
    missing = ", ".join(dict.fromkeys([*_unpublished(record, commands, files), *withheld]))
    return {
        "files": files,
        "preparation": [shlex.join(words) for words in commands[:-1]],
        "command": shlex.join(commands[-1]),
        "prerequisites": f"They need the submitter's own {missing}." if missing else "",
    }


def _then_scored(told: dict[str, Any], record: RunRecord) -> dict[str, Any]:
    """Those of an `eval` run, followed by the `score` command that read its outputs."""
    scoring = shlex.split(public_command(record.command))
    scoring[scoring.index("--predictions") + 1] = f"{_ORIGIN_FOLDER}/{PREDICTIONS}"
    preparation = [*told["preparation"], f"{told['command']} --out {_ORIGIN_FOLDER}"]
    return told | {"preparation": preparation, "command": shlex.join(scoring)}


def hub_weights(model: Any, training: Sequence[dict[str, Any]]) -> list[str]:
    """Each model from the hub in a system's identity and under its trainings, as ID@COMMIT."""
    bases = [f"{part['base']}@{part.get('base_revision')}" for part in training]
    named = [*values_under(model, ("weights", "adapter", "demonstration_encoder")), *bases]
    return [name for name in dict.fromkeys(named) if re.fullmatch(r"[^@]+@[0-9a-f]{40}", name)]


def values_under(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    """The texts under these keys, in a system and in its parts."""
    if isinstance(value, dict):
        yield from (value[key] for key in keys if isinstance(value.get(key), str))
        value = list(value.values())
    for inner in value if isinstance(value, list) else []:
        yield from values_under(inner, keys)


def shell_commands(made: Provenance, link: Link | None) -> list[str]:
    """To paste into a shell. Whatever a submission holds, they only write model files and run `toolkit`."""
    lines = []
    for path, text in made.files.items():
        if _MODEL_FILE.fullmatch(path):
            lines += ["mkdir -p models"] * path.startswith("models/")
            lines.append(f"printf %s {shlex.quote(text)} > {path}")
    for command in (*made.preparation, made.command):
        with suppress(ValueError):
            if (words := shlex.split(command))[:1] == ["toolkit"]:
                if link and "--predictions" in words[:-1]:
                    name = Path(link.path).name
                    words[words.index("--predictions") + 1] = f"{name}#{link.part}" if link.part else name
                    lines.append(shlex.join(["curl", "-fL", "-o", name, link.url]))
                lines.append(shlex.join(words))
    return lines


def gaps(made: Provenance, link: Link | None) -> list[str]:
    """Why the commands alone do not give the outputs."""
    withholds = any(f"={HIDDEN}" in command for command in (*made.preparation, made.command))
    causes = {
        made.prerequisites: True,
        f"A setting shown as {HIDDEN} was withheld, as it may be private.": withholds,
        "The commands of its training were not recorded.": made.training and not made.preparation,
        "Its outputs were made outside the toolkit, and only scored with it.": (
            made.source == "score" and not made.preparation and not link
        ),
    }
    return [cause for cause, holds in causes.items() if cause and holds]


def _add_precision(words: list[str], precision: object) -> None:
    if precision in ("float32", "bfloat16") and "--dtype" not in words:
        words += ["--dtype", str(precision)]


def _out_folders(commands: Sequence[list[str]]) -> set[str]:
    return {folder for words in commands for folder in option_values(words, "--out")}


def _local_weights(words: Sequence[str]) -> set[str]:
    return {
        found[1] for setting in option_values(words, "--set") if (found := _LOCAL_WEIGHTS.fullmatch(setting))
    }


def _own_models(commands: Sequence[list[str]]) -> list[str]:
    """What the commands name as `--model`, and a new installation does not know."""
    known = {name for name in builtin_files("models") if not is_hidden("models", name)}
    known |= _out_folders(commands)
    names = (name for words in commands for name in option_values(words, "--model"))
    return [name for name in names if name not in known and not name.startswith(("hf:", "openai:", PREFIX))]


def _model_file(record: RunRecord, commits: dict[str, str]) -> dict[str, Any]:
    """What the YAML file of the run's model has to say. A folder or a hub id has none."""
    spec, given = record.model_spec or {}, next(iter(record.given("--model")), "")
    if Path(given).name != given and not given.endswith((".yaml", ".yml")):
        return {}
    fields = recorded_kind(spec).model_fields
    defaults = {key: field.get_default(call_default_factory=True) for key, field in fields.items()}
    content = {key: value for key, value in spec.items() if key == "kind" or value != defaults.get(key)}
    content.pop("training_data", None)
    commit = commits.get(str(spec.get("weights")))
    return content | ({"revision": commit} if commit else {})


def _model_paths(record: RunRecord, commands: Sequence[list[str]]) -> list[str]:
    """Where the commands look for the run's model, if it is not built in."""
    own = {record.system, f"{record.system}.yaml", *option_values(commands[-1], "--model")}
    names = [name for name in _own_models(commands) if name in own]
    return [name if _MODEL_FILE.fullmatch(name) else f"models/{name}.yaml" for name in names]


def _withheld(content: dict[str, Any]) -> list[str]:
    published = dict(texts(public(content)))
    return [f"setting {'.'.join(keys)}" for keys, _ in texts(content) if keys not in published]


def _unpublished(record: RunRecord, commands: Sequence[list[str]], files: dict[str, str]) -> Iterator[str]:
    if record.source == "eval" and record.model_spec is None:
        yield f"function {record.system}"
        return
    for name in _own_models(commands):
        if name not in files and f"models/{name}.yaml" not in files:
            yield f"model {name}"
    spec, written = record.model_spec or {}, _out_folders(commands)
    references = recorded_kind(spec).references
    for keys, value in texts(spec):
        if references.get(keys[-1]) == "models" and value.removeprefix(PREFIX) not in builtin_files("models"):
            yield f"model {public(value)}"
        elif references.get(keys[-1]) == "files" and public(value) not in (value, *written):
            yield f"folder {public(value)}"
