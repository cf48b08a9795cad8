"""Refusing two values for an option that takes one. Left alone, the parser keeps the last."""

from copy import copy
from typing import Any

from typer.core import TyperGroup, TyperOption

from toolkit.core.errors import InputError


class SingleValueGroup(TyperGroup):
    """As the root group, it checks every command, at any depth."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if not ctx.resilient_parsing:
            _refuse_repeats(command, ctx, rest)
        return name, command, rest


def _refuse_repeats(command: Any, parent: Any, arguments: list[str]) -> None:
    lenient = copy(command)
    lenient.params = [copy(each) for each in command.params]
    options = [each for each in lenient.params if isinstance(each, TyperOption)]
    single = [option for option in options if not (option.multiple or option.is_flag)]
    for option in single:
        option.multiple = True
    # Other mistakes are left for the real parser to explain.
    context = command.context_class(lenient, parent, resilient_parsing=True)
    given, rest, _ = lenient.make_parser(context).parse_args(list(arguments))
    for option in single:
        if len(values := dict.fromkeys(given.get(option.name) or ())) > 1:
            # As after any other mistake, `check` must first remove its earlier reports, which it does here.
            command.parse_args(context, list(arguments))
            raise InputError(f"{option.opts[0]} takes one value, and was given {' and '.join(values)}.")
    if isinstance(command, TyperGroup) and rest and (inner := command.get_command(context, rest[0])):
        _refuse_repeats(inner, context, rest[1:])
