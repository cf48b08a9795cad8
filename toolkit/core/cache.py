"""Results kept on disk, so that a model runs once for each input."""

import sqlite3
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import closing
from typing import TypeVar

from toolkit.core.errors import ToolkitError
from toolkit.core.hashing import digest
from toolkit.core.places import cache_dir

Item = TypeVar("Item", bound=Hashable)


def cached(
    folder: str,
    identity: object,
    items: Sequence[Item],
    compute: Callable[[list[Item]], Iterable[dict[Item, bytes]]],
) -> list[bytes]:
    """Each item's result. `identity` is all else that decides it.

    `compute` is given the missing items, if any, and yields their results in chunks, each saved at once.
    """
    path = cache_dir(folder) / f"{digest(identity)}.sqlite"
    keys = {item: digest(item) for item in items}
    try:
        with closing(sqlite3.connect(path, timeout=600)) as store:

            def read(item: Item) -> tuple[bytes]:
                return store.execute("SELECT value FROM results WHERE key = ?", [keys[item]]).fetchone()

            store.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB)")
            missing = [item for item in keys if not read(item)]
            for chunk in compute(missing) if missing else ():
                with store:
                    rows = ((keys[item], value) for item, value in chunk.items())
                    store.executemany("INSERT OR IGNORE INTO results VALUES (?, ?)", rows)
            return [read(item)[0] for item in items]
    except sqlite3.Error as error:
        raise ToolkitError(f"{path}: {error}. It is only a cache, and can be deleted.") from None
