"""Sentence encoders, whose vectors are kept on disk."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from toolkit.backends.checkpoints import weights_identity
from toolkit.backends.devices import choose_device, choose_dtype, dtype_name
from toolkit.backends.encoder_networks import Vectors, load_encoder
from toolkit.core.cache import cached
from toolkit.core.console import progress
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.specs.encoder import Encoder

_BATCH_SIZE = 64
_CHUNK_SIZE = 1024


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
        identity = [self.identity, self._device.type, batch_size]
        rows = cached("embeddings", identity, texts, lambda missing: self._compute(missing, batch_size))
        return np.array([np.frombuffer(row, np.float32) for row in rows])

    def _compute(self, texts: list[str], batch_size: int) -> Iterator[dict[str, bytes]]:
        texts = sorted(texts, key=len)
        is_long = len(texts) > _CHUNK_SIZE
        with progress("Encoding", len(texts)) if is_long else nullcontext(lambda _: None) as advance:
            for start in range(0, len(texts), _CHUNK_SIZE):
                chunk = texts[start : start + _CHUNK_SIZE]
                vectors = self._network(chunk, batch_size)
                if not np.isfinite(vectors).all():
                    raise InputError(f"{self._spec.weights} gives vectors that are not finite.")
                vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
                yield dict(zip(chunk, map(bytes, vectors), strict=True))
                advance(len(chunk))

    @cached_property
    def _network(self) -> Callable[[list[str], int], Vectors]:
        return load_encoder(self._spec, self._device, self._dtype)
