"""The HTML templates. Whatever goes into one is escaped, unless it is marked as markup."""

import re
from dataclasses import fields
from typing import Any

import jinja2
from markupsafe import Markup

from tfann.config.keys import Config
from tfann.explain.score_tables import parameter_grid, training_grids
from tfann.explain.verdict import in_brief, verdicts
from tfann.model.fitted import Fitted
from tfann.text import counted, listed, printable

_KEYS = {field.name for field in fields(Config)}
_KEY, _OPTION = re.compile(r"`(\w+)[:`]"), re.compile(r"(^|\s)--[a-z]")


def _advises(text: str) -> bool:
    return bool(_OPTION.search(text)) or any(key in _KEYS for key in _KEY.findall(text))


def for_readers(text: str) -> str:
    """Without the advice on keys and options, which is for whoever trains the model."""
    text = re.sub(r" \([^()]*\)", lambda aside: "" if _advises(aside[0]) else aside[0], text)
    sentences = [sentence.split("; ") for sentence in re.split(r"(?<=\.) (?=[A-Z`-])", text)]
    kept = [[clause for clause in own if not _advises(clause)] for own in sentences]
    kept[0] = kept[0] or sentences[0][:1]  # the finding itself may name one
    pairs = zip(kept, sentences, strict=True)
    texts = ("; ".join(own) + ("" if own[-1] == whole[-1] else ".") for own, whole in pairs if own)
    return re.sub(r"`([^`]*)`", r"“\1”", " ".join(texts))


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
_TEMPLATES.filters["for_readers"] = for_readers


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
    inputs = listed((column.name for column in fitted.schema.inputs), 12)
    size = f"{counted(fitted.network.size, 'weight')}, fitted to {fitted.outcome.rows:,} rows"
    return render(
        "summary.html",
        targets=listed(names, 12),
        verdicts=in_brief(verdicts(fitted, precision)),
        grids=training_grids(evaluation, precision),
        inputs=inputs,
        size=size,
        **formula_parts(fitted),
    )
