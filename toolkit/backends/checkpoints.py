"""Finding a model's files, in a folder or on the hub, and saying exactly which they are."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, ToolkitError, first_line
from toolkit.core.hashing import digest, digest_file
from toolkit.specs.local_models import TransformersModel

MODEL_CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
NO_HUB_KERNELS = {"use_kernels": False}
"""Otherwise, on a GPU, transformers fetches compiled layers at no fixed commit, and fails if offline."""

_SMALL_FILES = ("*.json", "*.model", "*.txt", "*.jinja", "*.py", "*.tiktoken", "*.spm", "*.codes")
WEIGHT_FILES = {
    MODEL_CONFIG: ("model.safetensors", "pytorch_model.bin"),
    ADAPTER_CONFIG: ("adapter_model.safetensors", "adapter_model.bin"),
}
_CONTENT = {".safetensors", ".bin", ".json", ".model", ".txt", ".jinja", ".py"}
_RARE_VOCABULARIES = {".tiktoken", ".spm", ".codes"}
"""Not hashed beside a base model, whose hash stored trainings have recorded without them."""
_BOOKKEEPING = {"training_args.bin", "trainer_state.json"}


def weights_identity(reference: str, revision: str | None = None, config: str = MODEL_CONFIG) -> str:
    """A hub model's id and commit, or a hash of a folder's content. `config` is a file that it must have."""
    if commit := resolve_commit(reference, revision, config):
        return f"{reference}@{commit}"
    folder = Path(reference)
    # sentence-transformers keeps its parts in numbered folders.
    paths = filter(Path.is_file, [*folder.iterdir(), *folder.glob("[0-9]_*/*")])
    suffixes = _CONTENT | (_RARE_VOCABULARIES if config == ADAPTER_CONFIG else set())
    files = [path for path in paths if path.suffix in suffixes and path.name not in _BOOKKEEPING]
    return digest({path.relative_to(folder).as_posix(): _content_hash(path) for path in files})


def resolve_commit(reference: str, revision: str | None, config: str = MODEL_CONFIG) -> str | None:
    """The commit that a hub reference stands for, from the cache if offline. None for a folder."""
    if Path(reference).is_dir():
        return None
    if reference.startswith((".", "/", "~")) or Path(reference).exists():
        raise InputError(f"{reference}: there is no such folder.")
    return _download(reference, revision, config).name


def checkpoint_folder(
    reference: str, revision: str | None, *, weights: bool, config: str = MODEL_CONFIG
) -> Path:
    """A folder with the configuration and the tokenizer, and the weights if asked.

    The libraries are given this folder: given a hub id, they spend minutes on retries when offline.
    """
    commit = resolve_commit(reference, revision, config)
    folder = _download(reference, commit, *_SMALL_FILES) if commit else Path(reference)
    if not (folder / config).is_file():
        raise InputError(f"{reference}: it has no {config}.")
    if commit and weights:
        for whole in WEIGHT_FILES[config]:
            names = set(shards(folder, whole).values()) or {whole}
            _download(reference, commit, *names)
            if all((folder / name).is_file() for name in names):
                break
    return folder


def adapter_folder(spec: TransformersModel, *, weights: bool) -> Path:
    return checkpoint_folder(str(spec.adapter), spec.adapter_revision, weights=weights, config=ADAPTER_CONFIG)


def shards(folder: Path, whole: str) -> dict[str, str]:
    """The file that holds each tensor, if the file `whole` was split."""
    index = folder / f"{whole}.index.json"
    return json.loads(index.read_bytes())["weight_map"] if index.is_file() else {}


def pretrained(loader: Any, spec: TransformersModel, **options: Any) -> Any:
    """`from_pretrained` at the resolved commit, running remote code only if the spec allows it."""
    weights = not loader.__name__.endswith(("Config", "Tokenizer"))
    folder = checkpoint_folder(spec.weights, spec.revision, weights=weights)
    if (folder / ADAPTER_CONFIG).is_file():  # transformers would attach it, unchecked and unmerged
        raise InputError(f"{spec.weights} holds an adapter. Name it as `adapter`, and its base as `weights`.")
    options |= NO_HUB_KERNELS if weights else {}
    with loading(spec.weights):
        return loader.from_pretrained(str(folder), trust_remote_code=spec.trust_remote_code, **options)


def load_network(loader: Any, spec: TransformersModel, needs_pooler: bool = True, **options: Any) -> Any:
    """In evaluation mode, and whole: transformers would fill any gap with random numbers."""
    network, report = pretrained(
        loader, spec, output_loading_info=True, ignore_mismatched_sizes=True, **options
    )
    gaps = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if absent := sorted(key for key in gaps if needs_pooler or "pooler" not in key):
        raise InputError(
            f"{spec.weights} is not a whole {type(network).__name__}: "
            f"{len(absent)} tensors are missing or of another shape, such as {absent[0]}."
        )
    if unmerged := sorted(key for key in report["unexpected_keys"] if "lora_" in key):
        raise InputError(f"{spec.weights} holds LoRA tensors that were never merged, such as {unmerged[0]}.")
    return network.eval()


@contextmanager
def loading(reference: str) -> Iterator[None]:
    """Keeps the libraries quiet, and turns their complaints about a checkpoint into one message."""
    from toolkit.backends.devices import is_out_of_memory

    try:
        with quiet_libraries():
            yield
    except ToolkitError:
        raise
    except Exception as error:  # their readers raise anything from KeyError to a bare Exception
        if is_out_of_memory(error):
            raise ToolkitError(f"Out of memory while loading {reference}. Is the device in use?") from None
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{reference} needs to run its own Python code. If you trust that code, "
                "put `trust_remote_code: true` in the model's YAML file."
            ) from None
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise InputError(f"{reference} cannot be loaded: {cause}") from None


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """No advice, warnings or loading bars. Downloads still show their progress."""
    from transformers.utils import logging as transformers_logging

    for library in ("huggingface_hub", "bitsandbytes"):
        logging.getLogger(library).setLevel(logging.ERROR)
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    hook = transformers_logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        transformers_logging.set_tqdm_hook(hook)
        transformers_logging.set_verbosity(verbosity)


@cache
def _download(reference: str, revision: str | None, *patterns: str) -> Path:
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class TransientBar(tqdm):
        """Shown only on a terminal, and only while it runs."""

        def __init__(self, *arguments: Any, disable: bool | None = None, **options: Any) -> None:
            super().__init__(*arguments, disable=disable or None, **options | {"leave": False})

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    wanted: dict[str, Any] = {"allow_patterns": list(patterns), "ignore_patterns": "*/*"}
    try:
        return Path(snapshot_download(reference, revision=revision, tqdm_class=TransientBar, **wanted))
    except errors.HFValidationError:
        cause = "it is neither a folder nor a hub id"
    except errors.GatedRepoError:
        cause = "it is gated. Accept its terms on huggingface.co, then run `hf auth login`"
    except errors.RevisionNotFoundError:
        cause = f"it has no revision '{revision}'"
    except errors.LocalEntryNotFoundError:
        cause = "it is not in the cache, and huggingface.co is out of reach or refuses it"
    except errors.RepositoryNotFoundError:
        cause = "there is no such folder, and no such public model on huggingface.co"
    except Exception as error:  # the HTTP client's errors share no base with the hub's
        cause = first_line(error).rstrip(".")
    raise InputError(f"Cannot get {reference}: {cause}. A folder with its files can be named instead.")


def _content_hash(path: Path) -> str:
    status = path.stat()
    return _hash_once(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _hash_once(path: Path, *version: int) -> str:
    return digest_file(path)
