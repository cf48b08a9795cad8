"""Reading YAML: safely, within limits, and with every value still known as it was written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import yaml

from toolkit.core.errors import InputError
from toolkit.core.files import read_text
from toolkit.core.nested import Keys

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 100_000
_YAML_TAG = "tag:yaml.org,2002:"
_LOST_VALUE = re.compile(r" +#+ *$")
_LOST_TEMPLATE = re.compile(r" +#+(?: ?\{\{|[^ #].*\{\{)")


class _Written:
    """A number such as `1e3` or `1_000`, which a key that takes text gets as it was written."""

    text: str

    def __str__(self) -> str:
        return self.text


class _WrittenInt(_Written, int):
    pass


class _WrittenFloat(_Written, float):
    pass


class WrittenList(list[Any]):
    """Plain values, among which `True` or `null` may be meant as text."""

    texts: list[str]


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keys are names, also where they look like numbers."""
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else []:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                key.tag = f"{_YAML_TAG}str"
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

    def construct_number(self, node: yaml.ScalarNode) -> float:
        is_int = node.tag.endswith("int")
        number = self.construct_yaml_int(node) if is_int else self.construct_yaml_float(node)
        if str(number) == node.value:
            return number
        written = _WrittenInt(number) if is_int else _WrittenFloat(number)
        written.text = node.value
        return written

    def construct_list(self, node: yaml.SequenceNode) -> list[Any]:
        values = self.construct_sequence(node, deep=True)
        has_words = any(value is None or isinstance(value, bool) for value in values)
        if not (has_words and all(isinstance(item, yaml.ScalarNode) for item in node.value)):
            return values
        written = WrittenList(values)
        written.texts = [item.value for item in node.value]
        return written


_Loader.add_constructor(f"{_YAML_TAG}int", _Loader.construct_number)
_Loader.add_constructor(f"{_YAML_TAG}float", _Loader.construct_number)
_Loader.add_constructor(f"{_YAML_TAG}seq", _Loader.construct_list)
for _tag, _pattern in {
    "null": r"null|~|",
    "bool": r"true|false|True|False",
    "int": r"0|-?[1-9]\d{0,17}(_\d{3})*",
    "float": r"-?(0|[1-9]\d*)\.(0|\d*[1-9])|-?\d(\.\d+)?e-?\d{1,2}",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_YAML_TAG + _tag, re.compile(f"(?:{_pattern})$"), None)


@dataclass(frozen=True)
class Document:
    path: Path
    content: Mapping[str, Any]
    lines: Mapping[Keys, int]
    """Where each key stands, by its path of keys."""


def read_document(path: Path) -> Document:
    return _parse_document(read_text(path, limit=MAX_BYTES), path)


@lru_cache(maxsize=256)
def _parse_document(text: str, path: Path) -> Document:
    """A command reads a task's files again for each variant, style, seed and submission."""
    content = parse_yaml(text, str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected keys and values, such as 'description: ...'.")
    _refuse_commented_text(text, path)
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


def _refuse_commented_text(text: str, path: Path) -> None:
    """To YAML, `marker: ####` has no value, and `template: Task #{{ n }}` ends before its `#`."""
    lines = text.split("\n")
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent) and not event.style and (end := event.end_mark):
            lost = _LOST_TEMPLATE if event.value else _LOST_VALUE
            if end.line < len(lines) and lost.match(lines[end.line], end.column):
                raise InputError(f"{path}{_line_of(end)}: '#' starts a comment. Put the value in quotes.")


def _line_of(mark: Any) -> str:
    return f", line {mark.line + 1}" if mark else ""


def _key_lines(node: yaml.Node | None, above: Keys, path: Path) -> dict[Keys, int]:
    lines: dict[Keys, int] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else []:
        keys, line = (*above, str(key.value)), key.start_mark.line + 1
        if keys in lines:
            raise InputError(f"{path}, line {line}: '{key.value}' already stands on line {lines[keys]}.")
        lines |= {keys: line} | _key_lines(value, keys, path)
    return lines
