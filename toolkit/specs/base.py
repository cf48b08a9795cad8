"""What all schemas have in common."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from toolkit.core.errors import InputError
from toolkit.specs.builtin import is_builtin_folder


class Strict(BaseModel):
    """A schema that refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


class Spec(Strict):
    """The content of one YAML file."""

    name: str = ""
    """The file's name, unless given."""
    description: str = ""
    citation: str = ""
    folders: tuple[Path, ...] = Field(default=(), exclude=True)
    """Set on loading: where the file lies, then those that it extends."""
    _origin: Callable[[tuple[str, ...]], str] | None = None

    @property
    def is_builtin(self) -> bool:
        return bool(self.folders) and is_builtin_folder(self.folders[0])

    def remember_origin(self, origin: Callable[[tuple[str, ...]], str]) -> None:
        """`origin` gives the file and line that set a path of keys."""
        self._origin = origin

    def mistake(self, key: str, cause: object) -> InputError:
        """An error that names the file, the line and the dotted key."""
        where = self._origin(tuple(key.split("."))) if self._origin else self.name
        return InputError(f"{where}: {key}: {cause}")

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.mistake(key, error) from None

    def locate(self, path: str) -> Path | None:
        """A file or folder that the spec names relative to itself."""
        return _beside(self.folders, path)


def _beside(folders: tuple[Path, ...], path: str) -> Path | None:
    # Unlike Path's method, this leaves the ~name of an unknown user as it is.
    candidates = (folder / os.path.expanduser(path) for folder in folders)  # noqa: PTH111
    return next((candidate.resolve() for candidate in candidates if candidate.exists()), None)


def _prefer_local(reference: str, info: ValidationInfo) -> str:
    return str(_beside((info.context or {}).get("folders", ()), reference) or reference)


Reference = Annotated[str, AfterValidator(_prefer_local)]
"""A hub id or registered name, or a path, which is made absolute from the YAML file's folder."""
