"""Fitting `formula`: its parameters on all rows and on each fold, and any correction."""

import difflib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfann.config.rules import SURFACES
from tfann.errors import SettingError
from tfann.laws.correction import correction, without_other_inputs
from tfann.laws.estimates import doubts, estimates, lack_of_fit, unit_axes
from tfann.laws.search import least_squares
from tfann.laws.squares import Squares
from tfann.model.fitted import HISTORY_COLUMNS
from tfann.model.law import Law, readings
from tfann.model.law_terms import Terms, law_terms, surface_terms
from tfann.model.network import Network
from tfann.model.outcome import Course, Rival, Stop
from tfann.notes import Severity, note
from tfann.text import counted, did_you_mean, listed, number, shown
from tfann.training.candidate import Selection, held_out
from tfann.training.problem import WEIGHTS, Problem
from tfann.training.session import Session

_MOST_PARAMETERS, _MOST_TERMS = 40, 500  # of a law, and of a response surface
_ALIKE = 0.75  # of two spellings


@dataclass(frozen=True)
class FormulaSettings:
    text: str
    parameters: dict[str, Any]  # starts, or bounds
    corrects: bool


def _warn_of_near_spellings(terms: Terms, problem: Problem) -> None:
    used = {problem.schema.inputs[feature.input].name for feature in terms.features}
    unused = {name.casefold(): name for name in problem.schema.columns if name not in used}
    for name in terms.parameters:
        for near in difflib.get_close_matches(name.casefold(), unused, 1, _ALIKE):
            note(
                f"{shown(name)} is no column, so it is fitted as a parameter. If you meant "
                f"{shown(unused[near])}, spell it exactly so.",
                Severity.WARNING,
            )


def _terms(text: str, problem: Problem) -> Terms:
    schema = problem.schema
    if logged := [shown(column.name) for column in schema.inputs if column.log]:
        raise SettingError("log", f"names the input {listed(logged)}. Write log() in the formula.")
    if text in SURFACES:
        terms = surface_terms(text, schema)
        counts = [len(np.unique(own[~np.isnan(own)])) for own in problem.data.values.T]
        squares = {(p, p) for p, feature in enumerate(terms.features) if counts[feature.input] < 3}
        kept = [name for name, places in terms.products.items() if places not in squares]
        if left_out := [shown(name) for name in terms.parameters if name not in kept]:
            note(f"Two values show no curvature, so there is no term {listed(left_out)}.")
        terms = surface_terms(text, schema, kept)
    else:
        _warn_of_near_spellings(terms := law_terms(text, schema), problem)
    most = _MOST_TERMS if terms.products else _MOST_PARAMETERS
    if not 0 < len(terms.parameters) <= most:
        count = counted(len(terms.parameters), "parameter")
        raise SettingError(
            "formula", f"has {count}; expected 1 to {most}, names that are no columns."
        )
    return terms


def _starts_and_bounds(terms: Terms, given: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    names = terms.parameters
    starts, bounds = np.full(len(names), np.nan), np.tile([[-np.inf], [np.inf]], len(names))
    for name, value in given.items():
        if name not in names:
            known = f"{did_you_mean(name, names)} It has {listed(map(shown, names), 12)}."
            raise SettingError(
                "parameters", f"names {shown(name)}, which the formula lacks.{known}"
            )
        place = names.index(name)
        if isinstance(value, tuple):
            ends = np.array(value, float)
            bounds[:, place] = np.where(np.isnan(ends), bounds[:, place], ends)
        else:
            starts[place] = value
    return starts, bounds


def _no_value(squares: Squares, lines: np.ndarray, rng: np.random.Generator) -> SettingError:
    sets = rng.normal(size=(200, len(squares.terms.parameters))).clip(*squares.bounds)
    never = lines[~np.isfinite(squares.errors(sets)).any(axis=0)]
    where = f"in line {listed(map(str, never))}" if 0 < len(never) < len(lines) else "in some rows"
    above = " above 0" if squares.is_log else ""
    return SettingError(
        "formula",
        f"has no value{above} {where}, whatever parameters were tried, as for a division by 0 or "
        "the logarithm of 0. Correct it, remove such rows, or give starts under `parameters`.",
    )


def _without_inputs(problem: Problem, kept: list[int]) -> Problem:
    """So that `predict` does not ask for columns that only a correction would have needed."""
    schema, data = problem.schema, problem.data
    places = [place for place, feature in enumerate(schema.features) if feature.input in kept]
    features = (schema.features[place] for place in places)
    schema = replace(
        schema,
        inputs=tuple(schema.inputs[index] for index in kept),
        features=tuple(replace(f, input=kept.index(f.input)) for f in features),
    )
    data = replace(data, values=data.values[:, kept], x=data.x[:, places])
    return replace(problem, schema=schema, data=data)


def _selection(
    problem: Problem, text: str, squares: Squares, rows: np.ndarray, parameters: np.ndarray
) -> Selection:
    """Of the formula with these parameters. The `squares` are of those `rows`."""
    assert problem.folds is not None
    axes, is_open = unit_axes(squares.slopes(parameters))
    freedom, outputs = len(rows) - len(axes), []
    scatter = float(np.sqrt(squares.costs(parameters) / max(freedom, 1)))
    target = problem.schema.targets[0]
    law = Law(text, squares.terms, target, parameters, scatter * axes, scatter, freedom)
    for fold in problem.folds.every:
        trained = squares.of_rows(np.isin(rows, problem.train_rows(fold)))
        own = trained.polished(parameters) if len(trained.y) else parameters
        columns = readings(law.terms.features, problem.data.values[problem.held_rows(fold)])
        outputs.append(replace(law, parameters=own).outputs(columns, np.zeros(1)))
    findings = tuple(doubts(law, is_open, squares.bounds))
    return Selection(
        problem,
        Network((), np.empty((0, 1)), law),
        Course("formula", Stop.CONVERGED, 0, parameters=estimates(law, is_open), findings=findings),
        np.empty((0, len(HISTORY_COLUMNS))),
        frozenset(["CPU"]),
        held_out(problem, problem.folds.every, np.concatenate(outputs)),
    )


def _with_findings(selection: Selection, *findings: str) -> Selection:
    course = selection.course
    return replace(selection, course=replace(course, findings=(*course.findings, *findings)))


def _uncorrected(alone: Selection) -> Selection:
    problem, law = alone.problem, alone.network.law
    if law and not law.terms.products:
        problem = _without_inputs(problem, sorted({f.input for f in law.terms.features}))
        law = replace(law, terms=law_terms(law.text, problem.schema))
    alone = replace(alone, problem=problem, network=replace(alone.network, law=law))
    return _with_findings(alone, "No correction clearly lowers the error, so none is kept.")


def _corrected(alone: Selection, squares: Squares, rows: np.ndarray, session: Session) -> Selection:
    problem, law, best = alone.problem, alone.network.law, correction(alone, session)
    assert law and alone.held
    if best is None:
        return _uncorrected(alone)
    if len({feature.input for feature in law.terms.features}) < len(problem.schema.inputs):
        # What other inputs do is noise to the formula, so its parameters are surer without it.
        squares = replace(squares, y=without_other_inputs(best)[rows]).without_offset(
            law.parameters
        )
        again = _selection(problem, law.text, squares, rows, squares.polished(law.parameters))
        best = correction(again, session) or best
    assert best.held
    x, values = problem.data.x, problem.data.values
    formula = replace(best.network, members=(), shares=np.empty((0, 1)))(x, values)
    added = np.nanvar(best.network(x, values) - formula)
    before, after = (
        number(problem.scores(held.outputs, held.rows)[law.target.name].error, 3)
        for held in (alone.held, best.held)
    )
    return _with_findings(
        replace(best, beside={Rival.FORMULA: alone.held.outputs}),
        f"A correction carries {added / (added + np.nanvar(formula)):.1%} of the fit's variance, "
        f"and lowers the cross-validated RMSE from {before} to {after}.",
    )


def _parameters(squares: Squares, starts: np.ndarray, problem: Problem) -> np.ndarray | None:
    if not squares.terms.products:
        return least_squares(squares, starts, problem.random(WEIGHTS))
    flat = np.eye(len(starts))[0] * squares.y.mean()  # a logarithm needs a start above 0
    return squares.polished(min((squares.surface(), flat), key=squares.costs))


@np.errstate(all="ignore")
def fit_formula(problem: Problem, settings: FormulaSettings, session: Session) -> Selection:
    data, target, terms = problem.data, problem.schema.targets[0], _terms(settings.text, problem)
    starts, bounds = _starts_and_bounds(terms, settings.parameters)
    inputs = [feature.input for feature in terms.features]
    rows = np.flatnonzero(~np.isnan(data.values[:, inputs]).any(axis=1))
    if lacking := len(data) - len(rows):
        note(f"The parameters are fitted without {counted(lacking, 'row')} with a missing input.")
    if len(rows) < len(starts):
        counts = f"{counted(len(starts), 'parameter')}, and there are {counted(len(rows), 'row')}"
        raise SettingError("formula", f"has {counts}. Add rows, or simplify it.")
    columns, roots = readings(terms.features, data.values[rows]), np.sqrt(data.weight[rows])
    squares = Squares(terms, columns, data.truth[rows, 0], roots, target.log, bounds)
    if (parameters := _parameters(squares, starts, problem)) is None:
        raise _no_value(squares, data.lines[rows], problem.random(WEIGHTS))
    alone = _selection(problem, settings.text, squares, rows, parameters)
    assert alone.network.law
    misfit = lack_of_fit(alone.network.law, squares, data.values[rows])
    selection = _corrected(alone, squares, rows, session) if settings.corrects else alone
    return _with_findings(selection, *misfit)
