"""Finding a model's files, in a folder or on the hub, and saying exactly which they are."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.hashing import digest, digest_file
from toolkit.specs.text_models import TransformersModel

MODEL_CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"

_CONTENT = {".safetensors", ".bin", ".json", ".model", ".txt", ".jinja", ".py"}
_BOOKKEEPING = {"training_args.bin", "trainer_state.json"}


def weights_identity(reference: str, revision: str | None = None, config: str = MODEL_CONFIG) -> str:
    """A hub model's id and commit, or a hash of a folder's content. `config` is a file that it must have."""
    if commit := resolve_commit(reference, revision, config):
        return f"{reference}@{commit}"
    folder = Path(reference)
    paths = [*folder.iterdir(), *folder.glob("[0-9]_*/*")]  # sentence-transformers numbers its parts
    files = [path for path in paths if path.suffix in _CONTENT and path.name not in _BOOKKEEPING]
    return digest(
        {path.relative_to(folder).as_posix(): _content_hash(path) for path in files if path.is_file()}
    )


def resolve_commit(reference: str, revision: str | None, config: str = MODEL_CONFIG) -> str | None:
    """The commit that a hub reference stands for, from the cache if offline. None for a folder."""
    if Path(reference).is_dir():
        return None
    if reference.startswith((".", "/", "~")) or Path(reference).exists():
        raise InputError(f"{reference}: there is no such folder.")
    return _hub_commit(reference, revision, config)


def pretrained(loader: Any, spec: TransformersModel, **options: Any) -> Any:
    """`from_pretrained` at the resolved commit, running remote code only if the spec allows it."""
    commit = resolve_commit(spec.weights, spec.revision)
    if commit is None and not Path(spec.weights, MODEL_CONFIG).is_file():
        raise InputError(f"{spec.weights}: not a model's folder, as it has no {MODEL_CONFIG}.")
    with loading(spec.weights):
        return loader.from_pretrained(
            spec.weights, revision=commit or "main", trust_remote_code=spec.trust_remote_code, **options
        )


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
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{reference} cannot be loaded: {type(error).__name__}: {cause}") from None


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
def _hub_commit(reference: str, revision: str | None, config: str) -> str:
    from huggingface_hub import errors, hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(reference, config, revision=revision)).parent.name
    except errors.HFValidationError:
        cause = "it is neither a folder nor a hub id"
    except errors.GatedRepoError:
        cause = "it is gated. Accept its terms on huggingface.co, then run `hf auth login`"
    except errors.RevisionNotFoundError:
        cause = f"it has no revision '{revision}'"
    except errors.LocalEntryNotFoundError:
        cause = "it is not in the cache, and huggingface.co is out of reach or refuses it"
    except (errors.EntryNotFoundError, errors.RepositoryNotFoundError):
        cause = f"there is no such folder, and no such public repository with a {config} on huggingface.co"
    except OSError as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
    raise InputError(f"Cannot get {reference}: {cause}. A folder with its files can be named instead.")


def _content_hash(path: Path) -> str:
    status = path.stat()
    return _hash_once(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _hash_once(path: Path, *version: int) -> str:
    return digest_file(path)
