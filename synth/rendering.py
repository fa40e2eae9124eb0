"""Renders the Jinja templates, which hold all text in a target language."""

import functools
from pathlib import Path

lazy import jinja2

_PACKAGE = Path(__file__).parent


@functools.cache
def _environment() -> jinja2.Environment:
    # A wheel carries the templates inside the package; a checkout has them beside it.
    folders = [_PACKAGE / "templates", _PACKAGE.parent / "templates"]
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)
