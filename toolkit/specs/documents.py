"""Reading YAML: safely, within limits, and with `007`, `1.50` and `no` left as text."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from toolkit.core.errors import InputError
from toolkit.core.files import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 100_000


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keys are names, also where they look like numbers."""
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag, _pattern in {
    "null": r"null|~|",
    "bool": r"true|false|True|False",
    "int": r"0|-?[1-9]\d{0,17}(_\d{3})*",
    "float": r"-?(0|[1-9]\d*)\.(0|\d*[1-9])|-?\d(\.\d+)?e-?\d{1,2}",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


@dataclass(frozen=True)
class Document:
    path: Path
    content: dict[str, Any]
    lines: dict[tuple[str, ...], int]
    """Where each key stands, by its path of keys."""


def read_document(path: Path) -> Document:
    text = read_text(path, limit=MAX_BYTES)
    content = parse_yaml(text, str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected keys and values, such as 'description: ...'.")
    return Document(path, content, _key_lines(yaml.compose(text, _Loader), (), path))


def parse_yaml(text: str, origin: str) -> Any:
    try:
        _check_limits(text, origin)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = _line_of(error.problem_mark)
        hint = "Indent with spaces, and quote text that starts with '{{' or holds ': '."
        raise InputError(f"{origin}{line}: not valid YAML: {error.problem}. {hint}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{origin}: not valid YAML: {error}") from None


def _check_limits(text: str, origin: str) -> None:
    """Count on the stream of events, since building the values would recurse and expand aliases."""
    values = 0
    open_collections: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchored[event.anchor] = MAX_VALUES  # an alias inside its own anchor has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            anchored[anchor] = values - start
        values += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_collections) > MAX_DEPTH or values > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels of nesting or {MAX_VALUES:,} values"
            raise InputError(f"{origin}{_line_of(event.start_mark)}: over the limit of {limits}.")


def _line_of(mark: Any) -> str:
    return f", line {mark.line + 1}" if mark else ""


def _key_lines(node: yaml.Node | None, above: tuple[str, ...], path: Path) -> dict[tuple[str, ...], int]:
    lines: dict[tuple[str, ...], int] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else []:
        keys, line = (*above, str(key.value)), key.start_mark.line + 1
        if keys in lines:
            raise InputError(f"{path}, line {line}: '{key.value}' already stands on line {lines[keys]}.")
        lines |= {keys: line} | _key_lines(value, keys, path)
    return lines
