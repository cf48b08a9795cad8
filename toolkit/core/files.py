"""Reading text, and writing files that are whole or absent."""

import codecs
import gzip
import io
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolkit.core.errors import InputError


def read_bytes(path: Path, *, limit: int) -> bytes:
    """The content of a user's file, unpacked if it is a .gz, of at most `limit` bytes."""
    try:
        refuse_over_limit(path, path.stat().st_size, limit)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as file:
            # Seeking unpacks without keeping anything, and the size that a file states may be false.
            if file.seek(limit + 1) > limit:
                raise InputError(f"{path}: it unpacks to more than the limit of {limit:,} bytes.")
            file.rewind()
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def refuse_over_limit(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {limit:,}.")


def read_text(path: Path, *, limit: int) -> str:
    """UTF-8, or UTF-16 with a byte-order mark, with any line ends as newlines."""
    content = read_bytes(path, limit=limit)
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text[:4]:  # UTF-16 without its mark is valid UTF-8.
        raise InputError(f"{path}, line 1: not UTF-8 text. Save the file as UTF-8.")
    return text


def format_suffix(path: Path) -> str:
    """The suffix that names a file's format: `.csv` for `a.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def split_part(path: str) -> tuple[str, str | None]:
    """`book.xlsx#test` is a file and one of its sheets, and `all.json#data.test` a file and a key."""
    match = re.fullmatch(r"(.+?\.(?:xlsx|json)(?:\.gz)?)#([^/]+)", path, re.IGNORECASE)
    return (match[1], match[2]) if match else (path, None)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that takes the place of `path` once it is completely written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")
