"""Finding a source's file, and fetching it once if it is not at hand."""

import hashlib
import os
from pathlib import Path

from filelock import FileLock

from toolkit.core.console import say
from toolkit.core.errors import InputError, MissingDataError
from toolkit.core.files import replacing
from toolkit.core.hashing import digest, digest_file
from toolkit.core.places import cache_dir
from toolkit.specs.task import HubSource, Source, Task

_CONNECT_AND_READ_SECONDS = (5, 30)


def data_folder(data_dir: Path | None) -> Path | None:
    if not (chosen := data_dir or os.environ.get("TOOLKIT_DATA_DIR")):
        return None
    if not (folder := Path(chosen).expanduser()).is_dir():
        raise InputError(f"{folder}: the data folder (--data-dir or TOOLKIT_DATA_DIR) does not exist.")
    return folder


def find_file(task: Task, source: Source, data_dir: Path | None) -> Path | None:
    """The source's file, if it is at hand."""
    if (folder := data_folder(data_dir)) and (folder / source.path).is_file():
        return folder / source.path
    if (beside := task.locate(source.path)) and beside.is_file():
        return beside
    if not source.has_address:
        return Path(source.path) if Path(source.path).is_file() else None
    downloaded = _cached(source)
    return downloaded if downloaded.is_file() and is_intact(downloaded, source) else None


def obtain_file(task: Task, source: Source, data_dir: Path | None, *, download: bool = True) -> Path:
    if found := find_file(task, source, data_dir):
        return found
    cause = source.hint
    if download and source.has_address:
        target = _cached(source)
        with FileLock(f"{target.parent}.lock"):
            try:
                return find_file(task, source, data_dir) or _download(source, target)
            except OSError as error:
                cause = f"It could not be fetched from {origin(source)} ({_reason(error)})."
    folder = data_folder(data_dir)
    where = f"{folder / source.path}" if folder else f"DIR/{source.path} and pass --data-dir DIR"
    if not (source.has_address or source.hint) and task.folders:
        where = f"{task.folders[0] / source.path}"
    raise MissingDataError(
        f"{task.name} needs {Path(source.path).name}. {cause}".strip() + f" Put it at {where}"
    )


def origin(source: Source) -> str:
    if hub := source.hub:
        return f"the Hugging Face data set {hub.repository}, {hub.file or hub.split}"
    return source.url or ""


def _reason(error: OSError) -> str:
    """In a few words. The HTTP library's own message runs to several nested lines."""
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    if hasattr(error, "request") or isinstance(error, ConnectionError | TimeoutError):
        return "the connection failed"
    return error.strerror or str(error).strip().split("\n")[0][:120]


def _cached(source: Source) -> Path:
    pin = digest(source.model_dump(include={"url", "sha256", "git_blob", "hub"}))
    return cache_dir("data") / pin / Path(source.path).name


def _download(source: Source, target: Path) -> Path:
    say(f"Fetching {origin(source)}")
    with replacing(target) as partial:
        if hub := source.hub:
            try:
                (_save_hub_file if hub.file else _save_hub_split)(hub, partial)
            except ValueError as error:
                raise InputError(f"The data set {hub.repository}: {error}") from None
        else:
            _save_url(str(source.url), partial)
        if not is_intact(partial, source):
            raise OSError("what arrived does not have the pinned checksum")
    return target


def _save_url(url: str, partial: Path) -> None:
    import pooch

    pooch.HTTPDownloader(progressbar=True, timeout=_CONNECT_AND_READ_SECONDS)(url, partial, None)


def _save_hub_file(hub: HubSource, partial: Path) -> None:
    import httpx2
    import huggingface_hub

    if huggingface_hub.is_offline_mode():
        raise OSError("HF_HUB_OFFLINE is set")
    try:
        fetched = huggingface_hub.hf_hub_download(
            hub.repository,
            str(hub.file),
            repo_type="dataset",
            revision=hub.revision,
            local_dir=partial.with_name(".hub"),
        )
    except (httpx2.TransportError, huggingface_hub.errors.LocalEntryNotFoundError) as error:
        raise ConnectionError from error
    Path(fetched).replace(partial)


def _save_hub_split(hub: HubSource, partial: Path) -> None:
    import datasets

    rows = datasets.load_dataset(hub.repository, hub.config, split=hub.split, revision=hub.revision)
    rows.to_parquet(partial)


def is_intact(path: Path, source: Source) -> bool:
    if source.git_blob:
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == source.git_blob
    return not source.sha256 or digest_file(path) == source.sha256
