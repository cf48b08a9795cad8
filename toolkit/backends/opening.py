"""Opening the backend of a model. Importing this module does not import torch."""

import gc
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakSet

from toolkit.backends.checkpoints import weights_identity
from toolkit.backends.interface import Backend
from toolkit.core.hashing import digest
from toolkit.core.records import Runtime
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.model import TextModel

if TYPE_CHECKING:
    from toolkit.backends.local import LocalBackend


class Releasable(Protocol):
    def release(self) -> None:
        """Let go of the weights. They are loaded again if they are needed."""


_IN_PROCESS = "toolkit.backends.local:CheckpointBackend"
_VLLM = "toolkit.backends.vllm.backend:VllmBackend"

_open: dict[str, "LocalBackend"] = {}
_alive: WeakSet[Releasable] = WeakSet()
"""Also those released before: a planned run holds its backend, and may load it later."""
_servers: WeakSet[Releasable] = WeakSet()


def open_backend(model: TextModel, runtime: Runtime) -> Backend:
    return resolve_name(model.backend_factory)(model, runtime)


def open_local(model: TransformersModel, runtime: Runtime) -> Backend:
    """Equal local models share one backend, so that their weights are loaded once."""
    from toolkit.backends.devices import choose_device, choose_dtype

    device = choose_device(runtime.device)
    dtype = choose_dtype(runtime.dtype or model.dtype, device)
    # A folder may have been written anew since it was opened.
    folders = [
        weights_identity(part) for part in (model.weights, model.adapter) if part and Path(part).is_dir()
    ]
    settings = model.model_dump(mode="json", exclude={"generation", "recipes", "dtype"})
    key = digest([settings, folders, str(device), str(dtype)])
    if key not in _open:
        _open[key] = resolve_name(_VLLM if model.engine == "vllm" else _IN_PROCESS)(model, device, dtype)
        _alive.add(_open[key])
    if model.engine == "vllm":
        _servers.add(_open[key])
    # A server keeps nearly all of a GPU's memory, so an earlier call's gives way to any other model.
    for server in _servers - {_open[key]}:
        server.release()
    return _open[key]


def wrap_model(model: Any, tokenizer: Any, *, name: str = "", chat: bool | None = None) -> Backend:
    """A backend for a transformers or peft model that is already in memory."""
    from toolkit.backends.local import InMemoryBackend

    return InMemoryBackend(model, tokenizer, name=name or type(model).__name__, chat=chat)


def release_with_backends(holder: Releasable) -> None:
    _alive.add(holder)


def release_backends() -> None:
    """Free the memory of all local models."""
    if not _alive:
        return
    import torch

    for backend in _alive:
        backend.release()
    _open.clear()
    gc.collect()
    torch.cuda.empty_cache()
