"""Fitting the network that a config names, and nothing else."""

import math
from dataclasses import replace

import numpy as np

from tfann import limits
from tfann.config.checks import lm_obstacle
from tfann.config.keys import Config
from tfann.errors import announce, note
from tfann.network import Stack, single
from tfann.schema.folds import make_folds
from tfann.training.fit import Fit
from tfann.training.initial import named_stack, starting_weights
from tfann.training.lm import Lm, LmNetwork
from tfann.training.loop import Plan, Result, Solver, Stop, held_outputs, run
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session

_MOST_SGD_STEPS, _MOST_LM_STEPS = 200_000, 1000
_LM_WORK = 2e9  # rows x weights^2 up to which `auto` tries Levenberg-Marquardt


def picks_steps(config: Config) -> bool:
    """Whether rows are held out to choose the solver or the number of steps."""
    return config.solver == "auto" or (config.solver == "adam" and config.total_step is None)


def adam_batch(rows: int) -> int:
    return int(np.clip(2 ** round(math.log2(max(rows, 1) ** 0.5)), 128, 2048))


def adam_steps(rows: int, batch: int) -> int:
    """200 epochs of a small table, and ever fewer of a large one, down to 4."""
    seen = min(200 * rows, max(3e6 * (rows / 15_000) ** 0.4, 4 * rows))
    return max(2500, int(seen / batch))


def step_work(problem: Problem) -> int:
    """The multiplications in one step of the named network under sgd or adam."""
    config, rows = problem.config, problem.row_count
    batch = config.batch_size or (rows if config.solver == "sgd" else adam_batch(rows))
    return min(batch, rows) * named_stack(problem.schema, config).size


def _descent(
    name: str, stack: Stack, problem: Problem, session: Session
) -> tuple[Solver, Plan, float]:
    from tfann.training.adam import Adam
    from tfann.training.bodies import DenseBody
    from tfann.training.descent import Descent, Rule
    from tfann.training.sgd import Sgd, derived_rate

    config, batch, interval = problem.config, problem.config.batch_size, None
    rule: Rule
    if name == "sgd":
        if problem.spill and (batch or math.inf) >= problem.row_count:
            raise config.error(
                "batch_size",
                "is needed, because the table is too large to hold for full-batch sgd. "
                "Set it, to 1024 for one, or raise `cells_in_memory`.",
            )
        rate = config.learning_rate or derived_rate(stack, problem)
        rule, plan = Sgd(rate, config.momentum), Plan(_MOST_SGD_STEPS, patience=10, least_gain=0.01)
    else:
        batch = batch or adam_batch(problem.row_count)
        steps = config.total_step or adam_steps(problem.row_count, max(batch, 32))
        rate = config.learning_rate or min(
            0.02, 0.1 / max([1, *config.widths]) ** 0.5 / max(len(config.widths), 1) ** 0.5
        )
        rule = Adam(rate, steps if config.schedule == "cosine" else None, config.weight_decay)
        plan = Plan(steps)
        interval = min(1000, steps // 32) if config.total_step is None else None
    body, steps = DenseBody(stack, problem), config.total_step or plan.steps
    return Descent(problem, session, body, rule, batch, config.dropout, steps, interval), plan, rate


def _lm(stack: Stack, problem: Problem, session: Session) -> tuple[Solver, Plan]:
    config = problem.config
    if stack.size > limits.LM_WEIGHTS or problem.spill:
        size = "rows that do not fit in memory" if problem.spill else f"{stack.size:,} weights"
        raise config.error(
            "optimizer" if config.optimizer == "lm" else "regularization",
            f"asks for Levenberg-Marquardt on {size}; its limit is {limits.LM_WEIGHTS:,} weights "
            "and a table in memory. Use `optimizer: adam`, or a smaller network.",
        )
    session.devices.add("CPU")
    outputs = tuple(range(problem.schema.output_count))
    network = LmNetwork(stack, lambda fold: starting_weights(stack, problem, fold), outputs)
    is_bayesian = config.regularization == "bayesian"
    solver = Lm(problem, network, is_bayesian, interval=1)
    return solver, Plan(_MOST_LM_STEPS, patience=40 if is_bayesian else 20, least_gain=0.003)


def _prepare(
    name: str, stack: Stack, problem: Problem, session: Session
) -> tuple[Solver, Plan, float | None]:
    config = problem.config
    solver, plan, rate = (
        (*_lm(stack, problem, session), None)
        if name == "lm"
        else _descent(name, stack, problem, session)
    )
    if config.total_step is not None:
        plan = Plan(config.total_step)
    return solver, replace(plan, target_loss=config.target_loss, min_update=config.min_update), rate


def _candidates(stack: Stack, problem: Problem) -> list[str]:
    config = problem.config
    if config.solver != "auto":
        return [config.solver]
    adam_keys = config.batch_size or config.learning_rate or config.weight_decay
    work = problem.row_count * problem.schema.output_count * stack.size**2
    is_small = work <= _LM_WORK and stack.size <= 1000 and not problem.spill
    return ["lm", "adam"] if is_small and not adam_keys and not lm_obstacle(config) else ["adam"]


def _rehearse(name: str, solver: Solver, plan: Plan, session: Session) -> Result:
    """Train without one fold, to see how well it goes and where to stop."""
    problem = solver.problem
    assert problem.folds is not None
    patience, rise = (30, 0.0) if name == "lm" else (8, 0.1)
    plan = replace(plan, by_held_rows=True, time_share=0.3, patience=patience, least_rise=rise)
    return run(f"{name} trial", solver, [problem.folds.count - 1], plan, session)


def fit_named(problem: Problem, session: Session, final: bool = True) -> Fit:
    """Without `final`, only the folds are trained, and the network is the first fold's."""
    config, stack = problem.config, named_stack(problem.schema, problem.config)
    prepared = {
        name: _prepare(name, stack, problem, session) for name in _candidates(stack, problem)
    }
    announce(f"Optimizer: {config.solver}, on the {' and '.join(sorted(session.devices))}.")
    name, trial = next(iter(prepared)), None
    if picks_steps(config):
        rehearsers = prepared
        if config.folds and not problem.spill:  # a split of its own, so `folds` changes no weight
            own = replace(problem, folds=make_folds(problem.data, config, None, streams=False))
            if own.folds and own.folds.count != config.folds:
                rehearsers = {name: _prepare(name, stack, own, session) for name in prepared}
        trials = {name: _rehearse(name, *found[:2], session) for name, found in rehearsers.items()}
        name, trial = min(trials.items(), key=lambda item: item[1].held_loss)
    solver, plan, rate = prepared[name]
    is_cut = trial is not None and config.total_step is None
    if trial and is_cut:
        plan = replace(plan, steps=max(trial.steps, solver.interval), patience=None)

    folds = list(range(problem.folds.count)) if config.folds and problem.folds else []
    if final:
        plan = replace(plan, time_share=1 / (1 + len(folds)))
        result = run("fit", solver, [ALL_ROWS], plan, session)
        plan = Plan(result.steps)
    outputs = None
    if folds:
        crossed = run("cross-validation", solver, folds, plan, session)
        outputs = held_outputs(solver, crossed.state)
        result = result if final else crossed
        if crossed.stop == Stop.TIME_LIMIT and final:
            note("time_limit cut the folds short, so their score may understate the model.")

    stop = result.stop
    if stop == Stop.TOTAL_STEP and config.total_step is None:
        stop = Stop.EARLY if is_cut else Stop.MOST_STEPS
    facts = {"solver": name, "stop": str(stop), "steps": result.steps, "learning_rate": rate}
    if config.regularization == "bayesian":
        facts["effective_parameters"] = float(result.state["effective"][0])
    return Fit(problem, single(solver.members(result.state, 0)[0]), result.history, outputs, facts)
