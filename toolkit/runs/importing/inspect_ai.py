"""The logs of Inspect, as .eval or .json."""

import io
import json
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.files import format_suffix, read_bytes, read_text, refuse_over_limit
from toolkit.data.grids import MAX_BYTES
from toolkit.data.tables import DataTable, Row
from toolkit.runs.importing.columns import LOG_OUTPUT, LOG_PROMPT, LOG_TARGET

_OPENING = re.compile(r'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
_LETTER = re.compile(r"\bANSWER\s*:[\s*($]*([A-Z])\b", re.IGNORECASE)


def read_inspect_log(path: Path, column: str | None, data_ids: Iterable[Any]) -> DataTable | None:
    """A row for each sample, in the data set's order, with an output for each epoch. None for another file.

    `column` names one epoch, as `epoch2`.
    """
    suffix = format_suffix(path)
    text = read_text(path, limit=MAX_BYTES) if suffix == ".json" else ""
    if suffix != ".eval" and not _OPENING.match(text):
        return None
    try:
        log = json.loads(text) if text else _unpack(path)
        if log["status"] != "success" or not log.get("samples"):
            raise InputError(f"{path}: the evaluation did not finish, or did not log its samples.")
        return _table(path, log, column, set(map(str, data_ids)))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: not a whole log of Inspect ({error!r:.80}).") from None


def _unpack(path: Path) -> Row:
    """An .eval file is a zip archive, compressed with Zstandard."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(read_bytes(path, limit=MAX_BYTES))) as archive:
            # A sample that was tried again is stored again, and the last one counts.
            samples = {
                each.filename: each for each in archive.infolist() if each.filename.startswith("samples/")
            }
            header = archive.getinfo("header.json")
            refuse_over_limit(path, sum(each.file_size for each in [header, *samples.values()]), MAX_BYTES)
            unpacked = (json.loads(archive.read(each)) for each in samples.values())
            return json.loads(archive.read(header)) | {
                "samples": [each | {"events": []} for each in unpacked]
            }
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(error) from None


def _table(path: Path, log: Row, column: str | None, data_ids: set[str]) -> DataTable:
    samples = sorted(log["samples"], key=lambda sample: sample["epoch"])
    epochs = list(dict.fromkeys(f"epoch{sample['epoch']}" for sample in samples))
    if column is not None and column not in epochs:
        raise InputError(
            f"{path}: in an Inspect log, --column names an epoch. {did_you_mean(column, epochs)}"
        )
    by_id = defaultdict(list)
    for sample in samples:
        if column in (None, f"epoch{sample['epoch']}"):
            if sample.get("error"):
                raise InputError(f"{path}: sample {sample['id']} failed. Mend it with `inspect eval-retry`.")
            by_id[sample["id"]].append(sample)
    dataset = log["eval"]["dataset"]
    ids = dataset["sample_ids"]
    if missing := [id for id in ids if id not in by_id]:
        raise InputError(f"{path}: sample {missing[0]} is missing.")
    # Numbers that were given before a shuffle undo it.
    if dataset.get("shuffled") and all(isinstance(id, int) for id in ids):
        ids = sorted(ids)
    is_choice = any(step["solver"].endswith("multiple_choice") for step in log["plan"]["steps"])
    has_data_ids = data_ids.issuperset(map(str, ids))
    rows = [
        {
            LOG_PROMPT: "\n".join(_texts(by_id[id][0]["input"])),
            LOG_TARGET: by_id[id][0]["target"],
            LOG_OUTPUT: [_output(sample, is_choice) for sample in by_id[id]],
            **({"id": str(id)} if has_data_ids else {}),
        }
        for id in ids
    ]
    return DataTable(path, rows, unit="sample", lines=range(1, len(rows) + 1))


def _output(sample: Row, is_choice: bool) -> str:
    replies = sample["output"].get("choices") or [{"message": ""}]
    output = "\n".join(_texts(replies[0]["message"]))
    if not is_choice:
        return output
    # The letters are Inspect's own, and it may have shuffled the choices.
    letter = (_LETTER.findall(output) or [output.strip()])[-1].upper()
    return {chr(ord("A") + at): choice for at, choice in enumerate(sample["choices"])}.get(letter, "")


def _texts(content: Any) -> Iterator[str]:
    """Of a message, or of a list of messages or of their parts. Reasoning and images are left out."""
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for part in content:
            yield from _texts(part)
    else:
        yield from _texts(content.get("content") or content.get("text") or [])
