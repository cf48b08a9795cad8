"""Sentence encoders, whose vectors are kept on disk."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from functools import cache, cached_property
from typing import Any

import numpy as np

from toolkit.backends.checkpoints import weights_identity
from toolkit.backends.devices import choose_device, choose_dtype, dtype_name
from toolkit.backends.encoder_networks import Vectors, load_network
from toolkit.core.console import progress
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.hashing import digest
from toolkit.core.places import cache_dir
from toolkit.core.records import Runtime
from toolkit.specs.encoder import Encoder

_CACHE_FORMAT = 2
_BATCH_SIZE = 64
_SAVED_TOGETHER = 1024


class TextEncoder:
    """Turns texts into unit vectors. The weights are loaded only for a text that is not in the cache."""

    def __init__(self, spec: Encoder, runtime: Runtime) -> None:
        self._spec = spec
        self._device = choose_device(runtime.device)
        # Rounding reorders near neighbours, so only an explicit request lowers the precision.
        self._dtype = choose_dtype(runtime.dtype or "float32", self._device)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the vectors."""
        spec = self._spec
        return {
            "weights": weights_identity(spec.weights, spec.revision),
            "tokenizer": spec.tokenizer and weights_identity(spec.tokenizer, None),
            "pooling": spec.pooling,
            "prefix": spec.prefix,
            "dtype": dtype_name(self._dtype),
        }

    def encode(self, texts: Sequence[str], *, alone: bool = False) -> Vectors:
        """One row for each text. `alone` is slower, but no vector then depends on the other texts."""
        batch_size = 1 if alone else _BATCH_SIZE
        name = digest([_CACHE_FORMAT, self.identity, self._device.type, batch_size])
        path = cache_dir("embeddings") / f"{name}.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=600)) as store:
                return self._through(store, texts, batch_size)
        except sqlite3.DatabaseError as error:
            raise ToolkitError(f"{path}: {error}. It is only a cache, and can be deleted.") from None

    def _through(self, store: sqlite3.Connection, texts: Sequence[str], batch_size: int) -> Vectors:
        def stored(text: str) -> tuple[bytes] | None:
            return store.execute("SELECT vector FROM vectors WHERE text = ?", [digest(text)]).fetchone()

        store.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
        missing = sorted((text for text in dict.fromkeys(texts) if not stored(text)), key=len)
        is_long = len(missing) > _SAVED_TOGETHER
        with progress("Encoding", len(missing)) if is_long else nullcontext(lambda _: None) as advance:
            for start in range(0, len(missing), _SAVED_TOGETHER):
                chunk = missing[start : start + _SAVED_TOGETHER]
                rows = zip(map(digest, chunk), map(bytes, self._compute(chunk, batch_size)), strict=True)
                with store:
                    store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
                advance(len(chunk))
        return np.array([np.frombuffer(row[0], np.float32) for row in map(stored, texts) if row])

    def _compute(self, texts: Sequence[str], batch_size: int) -> Vectors:
        vectors = self._network(list(texts), batch_size)
        if not np.isfinite(vectors).all():
            raise InputError(f"{self._spec.weights} gives vectors that are not finite.")
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)

    @cached_property
    def _network(self) -> Callable[[list[str], int], Vectors]:
        return load_network(self._spec, self._device, self._dtype)


@cache
def _sentence_encoder(encoder: str, runtime: Runtime) -> TextEncoder:
    return TextEncoder(Encoder(weights=encoder), runtime)


def embed(texts: Sequence[str], encoder: str, runtime: Runtime) -> Vectors:
    """Unit vectors from a sentence-transformers model, given by its hub id or folder."""
    return _sentence_encoder(encoder, runtime).encode(texts)
