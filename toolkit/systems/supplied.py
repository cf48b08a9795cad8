"""Models that a Python caller hands over: a function, or weights already in memory."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from toolkit.backends.interface import Backend
from toolkit.backends.opening import wrap_model
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.specs.model import TextModel
from toolkit.systems.functions import FunctionBackend, FunctionModel

Function = Callable[[str], str] | FunctionModel
"""From a prompt to an output."""
InMemory = tuple[Any, Any]
"""A transformers or peft model, and its tokenizer."""


class SuppliedModel(TextModel):
    kind: str = "supplied"
    backend: Any = Field(exclude=True)

    backend_factory = "toolkit.systems.supplied:supplied_backend"


def supplied_backend(model: SuppliedModel, runtime: Runtime) -> Backend:
    return model.backend


def supply(model: Function | InMemory) -> SuppliedModel:
    if isinstance(model, tuple):
        name = getattr(model[0], "name_or_path", "").rstrip("/").rpartition("/")[2] or type(model[0]).__name__
        return SuppliedModel(name=name, backend=wrap_model(*model, name=name))
    if not isinstance(model, FunctionModel):
        model = _plain(model)
    name = model.name or _name_of(model.function)
    return SuppliedModel(name=name, backend=FunctionBackend(model))


def _plain(function: Callable[[str], str]) -> FunctionModel:
    if hasattr(function, "generate") or not callable(function):
        raise InputError("A model is a name, a path, a function of the prompt, or a pair (model, tokenizer).")
    # It gets the prompt alone, even if it has a parameter such as `seed`.
    return FunctionModel(lambda prompt: function(prompt), name=_name_of(function))


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")
