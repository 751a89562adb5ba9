"""The HTML templates. Whatever goes into one is escaped, unless it is marked as markup."""

from typing import Any

import jinja2
from markupsafe import Markup

from tfann.text import printable


def _cleaned(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tfann.explain"),
    autoescape=True,
    finalize=_cleaned,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
