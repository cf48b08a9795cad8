"""Sandboxed Jinja over an example's fields."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import Example
from toolkit.core.registry import Registry

_environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
# Jinja's own names, such as `range`, would hide fields of the same name.
_FUNCTIONS, _environment.globals = dict(_environment.globals), {}
FILTERS: Registry[Callable[..., Any]] = Registry("toolkit.filters", "template filter")
_environment.filters = ChainMap(_environment.filters, FILTERS)  # type: ignore[assignment,arg-type]
_compile, _compile_expression = cache(_environment.from_string), cache(_environment.compile_expression)


def squeeze(text: str) -> str:
    return " ".join(text.split())


def substitute(text: str, pattern: str, new: str, count: int = 0) -> str:
    return re.sub(pattern, new, text, count=count)


@lru_cache(maxsize=4096)
def plain_name(column: str) -> str:
    """A column's name without regard to case or spacing: `Masked Headline` is masked_headline."""
    return re.sub(r"[\W_]+", "_", column.casefold()).strip("_")


def render(template: str, example: Example) -> str:
    return render_fields(template, {**example.fields, "gold": example.gold})


def render_fields(template: str, fields: Mapping[str, Any]) -> str:
    return str(_apply(template, fields, lambda values: _compile(template).render(values))).strip()


def evaluate(expression: str, example: Example) -> Any:
    template = f"{{{{ {expression} }}}}"
    return _apply(template, example.fields, lambda values: _compile_expression(expression)(values))


@cache
def variables(template: str) -> tuple[str, ...]:
    try:
        return tuple(sorted(meta.find_undeclared_variables(_environment.parse(template))))
    except TemplateSyntaxError as error:
        unknown = re.match(r"No filter named '(.*)'", str(error.message))
        hint = f" {did_you_mean(unknown[1], _environment.filters)}" if unknown else ""
        raise InputError(f"line {error.lineno} of {template!r:.80}: {error.message}{hint}") from None
    except RecursionError:
        raise InputError(f"the template {template!r:.80} is nested too deeply.") from None


@cache
def optional_variables(template: str) -> frozenset[str]:
    """Those that a template can do without: it tests them, or gives them a default."""
    tree = _environment.parse(template)
    guards = [node.test for node in tree.find_all((nodes.If, nodes.CondExpr))]  # type: ignore[attr-defined]
    guards += [node.left for node in tree.find_all(nodes.Or)]
    guards += [node for node in tree.find_all(nodes.Filter) if node.name in ("default", "d")]
    return frozenset(path[0] for guard in guards for path in _paths(guard))


@cache
def variable_paths(*templates: str) -> tuple[tuple[str, ...], ...]:
    """Each variable with the keys that are read inside it, such as ("doc", "text"), in order of name."""
    paths = {
        path for each in templates for path in _paths(_environment.parse(each)) if path[0] in variables(each)
    }
    return tuple(sorted(paths, key=lambda path: (plain_name(path[0]), path)))


def _paths(node: nodes.Node, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    match node:
        case nodes.Name(name=name):
            yield (name, *keys)
        case nodes.Call(node=nodes.Getattr(node=owner)):  # `text.strip()` reads `text`.
            for child in (owner, *node.iter_child_nodes(exclude=("node",))):
                yield from _paths(child)
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key))):
            yield from _paths(node.node, (key, *keys))
        case _:
            for child in node.iter_child_nodes():
                yield from _paths(child)


def _apply(template: str, fields: Mapping[str, Any], run: Callable[[dict[str, Any]], Any]) -> Any:
    """Call `run` with the values of the template's variables."""
    values = {}
    for name in variables(template):
        if (field := name if name in fields else plain_name(name)) in fields:
            values[name] = fields[field]
        elif name in _FUNCTIONS:
            values[name] = _FUNCTIONS[name]
        else:
            hint = did_you_mean(name, fields)
            raise InputError(f"the template {template!r:.80} uses '{name}', which is not a field. {hint}")
    try:
        return run(values)
    except Exception as error:  # A template is a user's program, and can fail in any way.
        raise InputError(f"the template {template!r:.80} failed: {error}") from None
