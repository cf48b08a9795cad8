"""Where things live on disk."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the YAML folders and the leaderboard inside the package; a checkout, beside it.
BUILTIN = _PACKAGE / "_builtin" if (_PACKAGE / "_builtin").is_dir() else _PACKAGE.parent


def cache_dir(name: str) -> Path:
    """A folder for what can be made again: downloads, embeddings, model-based scores."""
    return _folder(os.environ.get("TOOLKIT_CACHE") or platformdirs.user_cache_dir("reasoning-toolkit"), name)


def home_dir(name: str) -> Path:
    """A folder for what was costly and must outlive a cleared cache: trained weights, API replies."""
    return _folder(os.environ.get("TOOLKIT_HOME") or platformdirs.user_data_dir("reasoning-toolkit"), name)


def _folder(root: str, name: str) -> Path:
    folder = Path(root).expanduser() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
