"""The HTML templates. Whatever goes into one is escaped, unless it is marked as markup."""

from typing import Any

import jinja2
from markupsafe import Markup

from tfann.explain.score_tables import evaluation_grid, parameter_grid
from tfann.explain.verdict import verdict
from tfann.model.fitted import Fitted
from tfann.text import counted, listed, printable


def _cleaned(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(f"tfann.{own}") for own in ("explain", "exports")]
    ),
    autoescape=True,
    finalize=_cleaned,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def formula_parts(fitted: Fitted) -> dict[str, Any]:
    """What formula.html shows."""
    law, course = fitted.network.law, fitted.outcome.course
    return {
        "formula": law and law.text,
        "estimates": parameter_grid(course),
        "findings": course.findings,
    }


def summary(fitted: Fitted, precision: float | None) -> str:
    """What a notebook shows for a model."""
    evaluation, names = fitted.outcome.evaluation, [own.name for own in fitted.schema.targets]
    targets = [
        {
            "name": name,
            "verdict": verdict(evaluation, name).text,
            "scores": evaluation_grid(evaluation, name, "rows", precision),
        }
        for name in names
    ]
    inputs = listed((column.name for column in fitted.schema.inputs), 12)
    size = f"{counted(fitted.network.size, 'weight')}, fitted to {fitted.outcome.rows:,} rows"
    return render(
        "summary.html", targets=targets, inputs=inputs, size=size, **formula_parts(fitted)
    )
