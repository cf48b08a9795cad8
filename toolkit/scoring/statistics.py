"""A run's per-example statistics: all that intervals, slices and paired tests need."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.files import replacing
from toolkit.scoring.aggregates import Floats, Integers, Kind, Statistic, aggregate
from toolkit.scoring.intervals import interval
from toolkit.scoring.scores import Score

FORMAT_VERSION = 1
PERCENT = 100
_MAX_BYTES = 2 * 1024**3


@dataclass(frozen=True, slots=True)
class Statistics:
    """Rows are in the order of the examples. Every method answers on the 0 to 100 scale."""

    indices: Integers
    """Each row's index in its split."""
    folds: Integers
    """Each row's fold, or 0. A score is the mean of the folds' scores."""
    by_key: Mapping[str, Statistic]

    def __len__(self) -> int:
        return len(self.indices)

    def __contains__(self, key: str) -> bool:
        return key in self.by_key

    def __getitem__(self, key: str) -> Statistic:
        if key not in self.by_key:
            raise InputError(f"There is no score '{key}'. {did_you_mean(key, self.by_key)}")
        return self.by_key[key]

    def keys(self) -> list[str]:
        return list(self.by_key)

    def value(self, key: str) -> float:
        return PERCENT * aggregate(self[key], self.folds)

    def score(self, key: str) -> Score:
        """The value with its 95% interval."""
        value = aggregate(self[key], self.folds)
        low, high = interval(self[key], self.folds, value)
        return Score(value=PERCENT * value, low=PERCENT * low, high=PERCENT * high, n=self[key].n)

    def per_example(self, key: str) -> Floats:
        """Each example's own score, NaN if it has none. For macro-F1, how often its label is right."""
        statistic = self[key]
        if statistic.kind == "macro_f1":
            return PERCENT * np.mean(statistic.rows[:, :1] == statistic.rows[:, 1:], axis=1)
        first, second = statistic.rows.T
        scored = (second > 0) & (statistic.kind == "ratio")
        return PERCENT * np.divide(first, second, out=np.full(len(self), np.nan), where=scored)

    def subset(self, rows: ArrayLike) -> Self:
        """The rows at these positions, or under this mask, less the keys that they give no score."""
        chosen = np.arange(len(self))[np.asarray(rows)] if np.size(rows) else np.arange(0)
        is_whole = np.array_equal(chosen, np.arange(len(self)))
        parts = {key: Statistic(whole.kind, whole.rows[chosen]) for key, whole in self.by_key.items()}
        kept = {key: part for key, part in parts.items() if part.n and (is_whole or part.kind != "jackknife")}
        return type(self)(self.indices[chosen], self.folds[chosen], kept)

    def save(self, path: Path) -> None:
        statistics = self.by_key.values()
        further: dict[str, Any] = {
            f"samples_{place}": each.rows[:, 2:]
            for place, each in enumerate(statistics)
            if each.rows.shape[1] > 2
        }
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(
                file,
                format_version=FORMAT_VERSION,
                indices=self.indices,
                folds=self.folds,
                keys=np.array(self.keys(), dtype=str),
                kinds=np.array([statistic.kind for statistic in statistics], dtype=str),
                rows=np.array([statistic.rows[:, :2] for statistic in statistics]),
                **further,
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
                if saved.zip and sum(entry.file_size for entry in saved.zip.infolist()) > _MAX_BYTES:
                    raise ValueError(f"over the limit of {_MAX_BYTES:,} bytes")
                if (version := saved["format_version"].item()) != FORMAT_VERSION:
                    raise ValueError(f"format version {version}, where this toolkit reads {FORMAT_VERSION}")
                whole = (
                    np.hstack([rows, saved[name]]) if (name := f"samples_{place}") in saved else rows
                    for place, rows in enumerate(saved["rows"])
                )
                found = zip(saved["keys"].tolist(), saved["kinds"].tolist(), whole, strict=True)
                by_key = {key: Statistic(kind, rows) for key, kind, rows in found}
                loaded = cls(saved["indices"], saved["folds"], by_key)
            loaded._check()
        except (OSError, ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path}: cannot read the per-example scores ({error}). Score the run again."
            ) from None
        return loaded

    def _check(self) -> None:
        for key, statistic in self.by_key.items():
            rows, columns = statistic.rows.shape
            is_wide_enough = columns >= 2 if statistic.kind == "macro_f1" else columns == 2
            fits = rows == len(self) and is_wide_enough and self.folds.shape == self.indices.shape
            if not (fits and statistic.kind in get_args(Kind) and np.isfinite(statistic.rows).all()):
                raise ValueError(f"'{key}' is damaged")
