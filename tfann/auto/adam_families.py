"""The deeper networks that `auto` trains on Keras, and when they are worth its start."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tfann.auto.contest import Contest
from tfann.auto.families import ROUGH_SETTINGS, suits_lm
from tfann.auto.level_effects import coded_features
from tfann.model.outcome import Stop
from tfann.schema.folds import DEFAULT_FOLDS
from tfann.training.candidate import Candidate, Stepwise
from tfann.training.plan import Plan, Stalled
from tfann.training.problem import Problem
from tfann.training.repeats import count_settings
from tfann.training.session import Session
from tfann.training.solvers import adam

_MOST_BINNED = 100  # numeric inputs; with more, the curves outnumber the network's weights
MANY_ROWS = 2500  # below this, more and wider networks cost more than they gain
_WIDE_ROWS = 20_000  # from which the wide network beats the narrow one
_ROWS_PER_BIN, _LEAST_BINS, _MOST_BINS = 12, 16, 96
_CLIPPING_KNOTS = 24  # where there are no bins, knots only draw the soft clipping
_AVERAGING = 0.99
_NOISY_RISE = 2.0  # Adam's checks glance at a few rows, so less is no sign of divergence
_LEAST_PATIENCE, _LEAST_RISE = 4, 0.03
_TIME_SHARE = 0.6  # of what is left; the rest is for other families and for refitting
_EVIDENCE, _TELLING_ROWS = 3, 1000  # a gain in log likelihood, counted over at most so many rows
_SMOOTH_SHARE = 0.25  # of the blend, from which the small networks show a smooth law
# A cautious guess at a usual run on two cores. The clock itself would make runs unrepeatable.
_SECONDS, _SECONDS_PER_ROW, _MOST_SECONDS = 20, 0.005, 270
_GPU_EFFORT, _MOST_EFFORT = 4, 8


@dataclass(frozen=True)
class AdamRecipe:
    width: int
    rate: float
    decay: float
    mixes: int  # learned values for each binned input; 0 for no bins
    length: float = 1.0  # relative to the usual number of steps
    obeys: bool = False  # the inputs' directions


_BINNED = AdamRecipe(64, rate=0.012, decay=0.02, mixes=8, length=1.2)
_BRIEF = AdamRecipe(64, rate=0.015, decay=0.02, mixes=8, length=0.8)
_PLAIN = AdamRecipe(64, rate=0.012, decay=0.15, mixes=0, length=0.7)
_WIDE = AdamRecipe(128, rate=0.006, decay=0.03, mixes=5, length=0.8)


def adam_network(
    problem: Problem,
    taught: Problem,
    recipe: AdamRecipe,
    batch: int,
    steps: int,
    session: Session,
) -> Stepwise:
    """With the bins of `problem`, to be trained on the rows of `taught`."""
    session.start_keras()
    from tfann.auto.binned_graph import BinnedGraph
    from tfann.training.solvers.descent import Descent
    from tfann.training.solvers.execution import Workload, plan_execution

    widths = (recipe.width,) * 3
    mixes = recipe.mixes if len(problem.schema.smooth_features) <= _MOST_BINNED else 0
    bins = int(np.clip(problem.row_count // _ROWS_PER_BIN, _LEAST_BINS, _MOST_BINS))
    graph = BinnedGraph(problem, widths, bins if mixes else _CLIPPING_KNOTS, mixes, recipe.obeys)
    copies, checks = (DEFAULT_FOLDS, adam.CHECKS) if taught.folds else (1, adam.CHECKS / 4)
    load = Workload(batch, copies * steps, math.ceil(steps / checks), is_sole_network=False)
    rule = adam.Adam(recipe.rate, steps, recipe.decay, 0.0 if recipe.obeys else _AVERAGING)
    execution = plan_execution(taught, graph, load, session)
    solver = Descent(taught, graph, rule, execution, worst_rise=_NOISY_RISE)
    inputs = " on binned inputs" if graph.mixes else ""
    name = f"{'-'.join(map(str, widths))} silu{inputs}, Adam"
    return Stepwise(name, solver, Plan(steps, glances=True))


def _family(problem: Problem, session: Session, recipe: AdamRecipe) -> Stepwise:
    rows = problem.row_count
    batch = min(adam.usual_batch(rows), max(rows * 3 // 4, 1))  # less than a fold's rows
    steps = int(recipe.length * adam.usual_steps(rows, max(batch, adam.LEAST_BATCH)))
    network = adam_network(problem, problem, recipe, batch, steps, session)
    # The same share of the steps, however often a long run checks.
    checks = steps // network.solver.interval
    patience = max(_LEAST_PATIENCE, checks * _LEAST_PATIENCE // adam.CHECKS)
    stalled = Stalled(patience, Stop.EARLY, least_rise=_LEAST_RISE)
    plan = Plan(steps, (stalled,), by_held_rows=True, glances=True, time_share=_TIME_SHARE)
    return Stepwise(network.name, network.solver, plan, is_deep=True)


def effort(problem: Problem, session: Session) -> int:
    """How many times the usual work a large table may get."""
    if problem.row_count < MANY_ROWS:
        return 1
    session.start_keras()
    from tfann.backend.devices import has_real_gpu

    least = _GPU_EFFORT if session.device != "cpu" and has_real_gpu() else 1
    usual = min(_SECONDS + _SECONDS_PER_ROW * problem.row_count, _MOST_SECONDS)
    return min(max(int((session.time_limit or 0) / usual), least), _MOST_EFFORT)


def _process_gains(contest: Contest) -> bool:
    """Whether the rough process lowers some target's error by more than chance would."""
    problem, savable = contest.problem, contest.among([e.can_be_saved for e in contest.entries])
    with_it, without = (each.blend().mean_squares(problem) for each in (contest, savable))
    rows = min(problem.row_count, _TELLING_ROWS)
    return bool((with_it < math.exp(-2 * _EVIDENCE / rows) * without).any())


def _keras_pays(contest: Contest) -> bool:
    """The rough process tells, where the quick families have had their turn at every target."""
    problem, others = contest.problem, contest.entries[len(contest.baselines) :]
    fitted = [np.isfinite(entry.outputs[0]) for entry in others if entry.can_be_saved]
    if not np.any(fitted, axis=0).all() or coded_features(problem):
        return True
    # Held-out repeats would not stop a deep network from wandering between the settings.
    if problem.repeats is not None or count_settings(problem) < ROUGH_SETTINGS:
        return False
    has_no_process = all(entry.can_be_saved for entry in others)
    return has_no_process or problem.row_count >= MANY_ROWS or _process_gains(contest)


def deep_networks(contest: Contest, session: Session) -> Iterator[Candidate]:
    """For all targets. Bins catch sharp changes, and their absence smooth ones."""
    problem = contest.problem
    if not _keras_pays(contest):
        return
    # Beside a process or the levels' effects, the longer runs add little.
    has_process = not all(entry.can_be_saved for entry in contest.entries)
    is_sparing = contest.effort == 1 and (has_process or bool(coded_features(problem)))
    suits_bins = 0 < len(problem.schema.smooth_features) <= _MOST_BINNED
    has_many_rows, prefers_wide = problem.row_count >= MANY_ROWS, problem.row_count >= _WIDE_ROWS
    if suits_bins and not (is_sparing and prefers_wide):
        yield _family(problem, session, _BRIEF if is_sparing else _BINNED)
    if has_many_rows and (prefers_wide or not is_sparing):
        yield _family(problem, session, _WIDE)
    may_gain = has_many_rows and (not is_sparing or contest.small_shares().max() > _SMOOTH_SHARE)
    if may_gain or not suits_bins or not suits_lm(problem):
        yield _family(problem, session, _PLAIN)
