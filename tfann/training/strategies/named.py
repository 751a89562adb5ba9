"""Fitting the network that a config names, and nothing else."""

from dataclasses import dataclass, replace

from tfann.model.network import single
from tfann.model.outcome import Course, Stop
from tfann.notes import announce, note
from tfann.schema.folds import Folds
from tfann.text import counted
from tfann.training.loop import CAUTION, Plan, Result
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.solvers.initial import named_stack
from tfann.training.solvers.optimizer import Setup
from tfann.training.solvers.registry import OPTIMIZERS
from tfann.training.solvers.settings import NetworkSettings, StepSettings
from tfann.training.strategies.candidate import Selection, Stepwise, held_out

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

    @property
    def picks_steps(self) -> bool:
        """Whether rows are held out to choose the solver or the number of steps."""
        if self.optimizer == "auto":
            return True
        return OPTIMIZERS[self.optimizer].picks_steps and self.steps.total_step is None


@dataclass(frozen=True)
class _Choice:
    optimizer: str
    setup: Setup
    places: frozenset[str]  # of all that were tried
    is_cut: bool = False  # held-out rows chose its steps


def _optimizers(problem: Problem, settings: NamedSettings) -> list[str]:
    if settings.optimizer != "auto":
        return [settings.optimizer]
    steps, size = settings.steps, named_stack(problem.schema, settings.network).size
    has_adams_keys = steps.batch_size or steps.learning_rate or steps.weight_decay
    work = problem.row_count * problem.schema.output_count * size**2
    is_small = work <= _LM_WORK and size <= _LM_WEIGHTS and not problem.on_disk
    return ["lm", "adam"] if is_small and settings.allows_lm and not has_adams_keys else ["adam"]


def _set_up(name: str, problem: Problem, settings: NamedSettings, session: Session) -> Setup:
    steps = settings.steps
    setup = OPTIMIZERS[name].set_up(problem, settings.network, steps, session)
    plan = setup.plan if steps.total_step is None else Plan(steps.total_step)
    plan = replace(plan, target_loss=steps.target_loss, min_update=steps.min_update)
    if settings.network.initial_weights:  # any step may lead uphill from a converged network
        plan = replace(plan, tolerated=problem.guess_loss())
    return replace(setup, plan=plan)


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
        by_held_rows=True,
        time_share=_TRIAL_SHARE,
        patience=OPTIMIZERS[name].trial_patience,
        least_rise=OPTIMIZERS[name].trial_rise,
    )
    return _fit(Stepwise(f"{name} trial", setup.solver, plan), [folds.count - 1], session)


def _choose(
    problem: Problem, settings: NamedSettings, trial_folds: Folds | None, session: Session
) -> _Choice:
    names = _optimizers(problem, settings)
    setups = {name: _set_up(name, problem, settings, session) for name in names}
    places = frozenset(setup.solver.place for setup in setups.values())
    announce(f"Optimizer: {settings.optimizer}, on the {' and '.join(sorted(places))}.")
    if trial_folds is None:
        return _Choice(names[0], setups[names[0]], places)
    trials = {}
    for name, setup in setups.items():
        if trial_folds is not problem.folds:
            setup = _set_up(name, replace(problem, folds=trial_folds), settings, session)
        trials[name] = _trial(name, setup, trial_folds, session)
    best = min(names, key=lambda name: trials[name].held_loss)
    setup = setups[best]
    if settings.steps.total_step is not None:
        return _Choice(best, setup, places)
    plan = replace(setup.plan, steps=max(trials[best].steps, setup.solver.interval), patience=None)
    return _Choice(best, replace(setup, plan=plan), places, is_cut=True)


def _selection(
    problem: Problem, settings: NamedSettings, choice: _Choice, fitted: Stepwise, result: Result
) -> Selection:
    stop = result.stop
    if stop == Stop.TOTAL_STEP and settings.steps.total_step is None:
        stop = Stop.EARLY if choice.is_cut else Stop.MOST_STEPS
    effective = float(result.state["effective"][0]) if settings.steps.is_bayesian else None
    course = Course(choice.optimizer, stop, result.steps, choice.setup.learning_rate, effective)
    network = single(fitted.members(result)[0][0])
    return Selection(problem, network, course, result.history, choice.places)


def _every_fold(problem: Problem) -> list[int]:
    assert problem.folds is not None
    return problem.folds.every


def fit_named(
    problem: Problem, settings: NamedSettings, trial_folds: Folds | None, session: Session
) -> Selection:
    """`trial_folds` choose the optimizer and the steps, where the settings leave them open."""
    choice = _choose(problem, settings, trial_folds, session)
    folds = _every_fold(problem) if settings.cross_validates else []
    plan = replace(choice.setup.plan, time_share=1 / (1 + len(folds)))
    whole = Stepwise("fit", choice.setup.solver, plan)
    result = _fit(whole, [ALL_ROWS], session)
    selection = _selection(problem, settings, choice, whole, result)
    if not folds:
        return selection
    folded = Stepwise(
        "cross-validation", choice.setup.solver, Plan(result.steps, tolerated=plan.tolerated)
    )
    crossed = _fit(folded, folds, session)
    if crossed.stop == Stop.TIME_LIMIT:
        note("time_limit cut the folds short, so their score may understate the model.")
    return replace(selection, held=held_out(problem, folds, folded.held_outputs(crossed)))


def cross_validate_named(
    problem: Problem, settings: NamedSettings, trial_folds: Folds | None, session: Session
) -> Selection:
    """Only the folds are trained, and the network is the first fold's."""
    choice = _choose(problem, settings, trial_folds, session)
    folded = Stepwise("cross-validation", choice.setup.solver, choice.setup.plan)
    folds = _every_fold(problem)
    crossed = _fit(folded, folds, session)
    selection = _selection(problem, settings, choice, folded, crossed)
    return replace(selection, held=held_out(problem, folds, folded.held_outputs(crossed)))
