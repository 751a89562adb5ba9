"""Fitting the network that a config names, and nothing else."""

import math
from dataclasses import dataclass, replace

from tfann.model.network import single
from tfann.model.outcome import Course, Stop
from tfann.notes import announce, note
from tfann.schema.folds import Folds
from tfann.text import counted
from tfann.training.candidate import HeldOut, Selection, Stepwise, held_out
from tfann.training.loop import CAUTION, Result
from tfann.training.plan import (
    MinUpdate,
    Patience,
    Plan,
    Points,
    Stalled,
    StopRule,
    TargetLoss,
    even_points,
)
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.solvers.initial import named_stack
from tfann.training.solvers.optimizer import Optimizer, Setup
from tfann.training.solvers.registry import OPTIMIZERS
from tfann.training.solvers.settings import NetworkSettings, StepSettings
from tfann.training.watching import stopping_advice, with_held_out_losses

# Up to these, a step of Levenberg-Marquardt takes well under a second, so `auto` tries it.
_LM_WORK, _LM_WEIGHTS = 2e9, 1000  # rows x outputs x weights^2, and weights
_TRIAL_SHARE = 0.3  # of the time left, for each trial


@dataclass(frozen=True)
class NamedSettings:
    optimizer: str
    network: NetworkSettings
    steps: StepSettings
    cross_validates: bool
    allows_lm: bool  # no key asks for what it cannot do
    has_validation: bool

    @property
    def has_trial(self) -> bool:
        """Whether a run without some rows chooses the solver or the number of steps."""
        if self.optimizer == "auto":
            return True
        is_open = not self.steps.has_a_length and self.steps.patience is None
        return OPTIMIZERS[self.optimizer].picks_steps and is_open

    @property
    def holds_out(self) -> bool:
        """Whether the network itself goes without some rows, for `patience` to watch."""
        return self.steps.patience is not None and not self.has_validation


@dataclass(frozen=True)
class _Choice:
    optimizer: str
    setup: Setup
    places: frozenset[str]  # of all that were tried
    trial: Result | None = None
    is_cut: bool = False  # held-out rows chose its steps


def _optimizers(problem: Problem, settings: NamedSettings) -> list[str]:
    if settings.optimizer != "auto":
        return [settings.optimizer]
    steps, size = settings.steps, named_stack(problem.schema, settings.network).size
    has_adams_keys = steps.batch_size or steps.learning_rate or steps.weight_decay
    has_adams_keys = has_adams_keys or steps.betas != StepSettings.betas
    work = problem.row_count * problem.schema.output_count * size**2
    is_small = work <= _LM_WORK and size <= _LM_WEIGHTS and not problem.on_disk
    return ["lm", "adam"] if is_small and settings.allows_lm and not has_adams_keys else ["adam"]


def _epoch_steps(optimizer: Optimizer, problem: Problem, settings: NamedSettings, rows: int) -> int:
    """As Keras counts them: a last, short batch is a step too."""
    if optimizer.batch_rows is None:
        return 1
    return math.ceil(rows / optimizer.batch_rows(problem.row_count, settings.steps))


def _set_up(
    name: str, problem: Problem, settings: NamedSettings, rows: int, session: Session
) -> Setup:
    """The network will be trained on so many `rows`."""
    optimizer, steps, epoch = OPTIMIZERS[name], settings.steps, None
    if steps.epochs is not None:
        epoch = _epoch_steps(optimizer, problem, settings, rows)
        limits = (most for most in (steps.total_step, steps.epochs * epoch) if most is not None)
        steps = replace(steps, total_step=min(limits))
    setup = optimizer.set_up(problem, settings.network, steps, session)
    plan = setup.plan if steps.total_step is None else Plan(steps.total_step)
    rules: list[StopRule] = []
    if steps.target_loss is not None:
        rules.append(TargetLoss(steps.target_loss))
    if steps.min_update is not None:
        rules.append(MinUpdate(steps.min_update))
    rules += plan.rules if steps.patience is None else [Patience(steps.patience)]
    points = Points(starts_dense=True)
    if steps.has_a_length or steps.patience is not None:
        points = even_points(plan.steps, setup.solver.interval, epoch, steps.patience is not None)
    plan = Plan(plan.steps, tuple(rules), points, by_held_rows=steps.patience is not None)
    if settings.network.initial_weights:  # any step may lead uphill from a converged network
        plan = replace(plan, tolerated=problem.guess_loss())
    return replace(setup, plan=plan)


def _unless_stalled(plan: Plan) -> tuple[StopRule, ...]:
    return tuple(rule for rule in plan.rules if not isinstance(rule, Stalled | Patience))


def _fit(candidate: Stepwise, folds: list[int], session: Session) -> Result:
    result = candidate.fit(folds, session)
    if result.setbacks:
        note(
            f"The {candidate.name} diverged {counted(result.setbacks, 'time')}. Each time it went "
            "back to its best weights and on at a quarter of the rate, ending at "
            f"{CAUTION**result.setbacks:.3g} times the first. Set a lower `learning_rate`."
        )
    return result


def _trial(name: str, setup: Setup, folds: Folds, session: Session) -> Result:
    """Train without one fold, to see how well it goes and where to stop."""
    plan = replace(
        setup.plan,
        rules=(*_unless_stalled(setup.plan), OPTIMIZERS[name].trial_end),
        points=replace(setup.plan.points, period=None),
        by_held_rows=True,
        glances=True,
        time_share=_TRIAL_SHARE,
    )
    return _fit(Stepwise(f"{name} trial", setup.solver, plan), [folds.count - 1], session)


def _choose(
    problem: Problem,
    settings: NamedSettings,
    rows: int,
    trial_folds: Folds | None,
    session: Session,
) -> _Choice:
    names = _optimizers(problem, settings)
    setups = {name: _set_up(name, problem, settings, rows, session) for name in names}
    places = frozenset(setup.solver.place for setup in setups.values())
    announce(f"Optimizer: {settings.optimizer}, on the {' and '.join(sorted(places))}.")
    if trial_folds is None or not settings.has_trial:
        return _Choice(names[0], setups[names[0]], places)
    trials = {}
    for name, setup in setups.items():
        if trial_folds is not problem.folds:
            setup = _set_up(name, replace(problem, folds=trial_folds), settings, rows, session)
        trials[name] = _trial(name, setup, trial_folds, session)
    best = min(names, key=lambda name: trials[name].held_loss)
    setup, trial = setups[best], trials[best]
    if settings.steps.has_a_length or settings.steps.patience is not None:
        return _Choice(best, setup, places, trial)
    steps = max(trial.steps, setup.solver.interval)
    plan = replace(setup.plan, steps=steps, rules=_unless_stalled(setup.plan))
    return _Choice(best, replace(setup, plan=plan), places, trial, is_cut=True)


def _selection(
    problem: Problem, settings: NamedSettings, choice: _Choice, fitted: Stepwise, result: Result
) -> Selection:
    stop, steps, rate = result.stop, settings.steps, choice.setup.learning_rate
    if stop == Stop.TOTAL_STEP and choice.is_cut:
        stop = Stop.EARLY
    elif stop == Stop.TOTAL_STEP and fitted.plan.steps != steps.total_step:
        stop = Stop.MOST_STEPS if steps.epochs is None else Stop.EPOCHS
    course = Course(
        choice.optimizer,
        stop,
        result.steps,
        learning_rate=rate and rate * CAUTION**result.setbacks,
        diverged_rate=rate if result.setbacks else None,
        effective_parameters=float(result.state["effective"][0]) if steps.is_bayesian else None,
    )
    network = single(fitted.members(result)[0][0])
    return Selection(problem, network, course, result.history, choice.places)


def _every_fold(problem: Problem) -> list[int]:
    assert problem.folds is not None
    return problem.folds.every


def _cross_validated(
    problem: Problem, choice: _Choice, steps: int, session: Session
) -> tuple[Result, HeldOut]:
    """For as many steps as the network itself took."""
    plan = Plan(steps, points=choice.setup.plan.points, tolerated=choice.setup.plan.tolerated)
    folded, folds = Stepwise("cross-validation", choice.setup.solver, plan), _every_fold(problem)
    crossed = _fit(folded, folds, session)
    if crossed.stop == Stop.TIME_LIMIT:
        note("time_limit cut the folds short, so their score may understate the model.")
    return crossed, held_out(problem, folds, folded.held_outputs(crossed))


def fit_named(
    problem: Problem, settings: NamedSettings, trial_folds: Folds | None, session: Session
) -> Selection:
    """`trial_folds` choose the optimizer and the steps, where the settings leave them open."""
    own, fold = problem, ALL_ROWS
    if trial_folds and settings.holds_out:
        own, fold = replace(problem, folds=trial_folds), trial_folds.count - 1
    untrained = own.held_rows(fold)
    rows = problem.row_count - len(untrained) * problem.row_count // len(problem.data)
    choice = _choose(problem, settings, rows, trial_folds, session)
    solver = choice.setup.solver
    if own.folds is not problem.folds:
        solver = _set_up(choice.optimizer, own, settings, rows, session).solver
    runs = 1 + len(_every_fold(problem)) if settings.cross_validates else 1
    whole = Stepwise("fit", solver, replace(choice.setup.plan, time_share=1 / runs))
    result = _fit(whole, [fold], session)
    selection, witness = _selection(problem, settings, choice, whole, result), choice.trial
    if len(untrained):
        note(
            f"`patience` watches {counted(problem.row_count - rows, 'row')} that the network is "
            "not trained on. With `validate_data_path`, it trains on all."
        )
        held = held_out(own, [fold], whole.held_outputs(result))
        selection = replace(selection, untrained=untrained, held=held)
    if settings.cross_validates:
        witness, held = _cross_validated(problem, choice, result.steps, session)
        selection = replace(selection, held=held)
    history = with_held_out_losses(result.history, witness)
    advice = stopping_advice(history, result.steps, problem, settings.steps.patience is not None)
    return replace(selection, history=history, advice=advice)


def cross_validate_named(
    problem: Problem, settings: NamedSettings, trial_folds: Folds | None, session: Session
) -> Selection:
    """Only the folds are trained, and the network is the first fold's."""
    choice = _choose(problem, settings, problem.row_count, trial_folds, session)
    plan = choice.setup.plan
    if not plan.by_held_rows:  # nobody will see its curve
        plan = replace(plan, points=Points())
    folded, folds = Stepwise("cross-validation", choice.setup.solver, plan), _every_fold(problem)
    crossed = _fit(folded, folds, session)
    selection = _selection(problem, settings, choice, folded, crossed)
    return replace(selection, held=held_out(problem, folds, folded.held_outputs(crossed)))
