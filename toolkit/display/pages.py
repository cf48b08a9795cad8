"""Self-contained HTML pages, from templates that escape every value."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from toolkit.core.errors import InputError
from toolkit.core.files import write_text

_SHARED = Path(__file__).parent / "templates"


def write_page(path: Path, template: Path, **values: Any) -> None:
    """The template can use the files beside it and the shared ones."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the HTML file to write.")
    environment = Environment(
        loader=FileSystemLoader([template.parent, _SHARED]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = "{:.2f}".format
    environment.filters["grouped"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = environment.get_template(template.name).render(values)
    write_text(path, page.encode(errors="replace").decode())  # An output can hold half a surrogate pair.
