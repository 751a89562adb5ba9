"""Which parts of a goal cannot hold together."""

from collections.abc import Callable
from dataclasses import replace

from tfann.design.goal import Goal, Limit, Requirement

_MOST_LIMITS = 12  # that are tried one by one


def conflict(goal: Goal, can_be_met: Callable[[Goal], bool]) -> list[Requirement | Limit]:
    """Parts that cannot all hold, although they can without any one of them."""
    goal = replace(goal, aims=())
    for requirement in goal.requirements:
        fewer = replace(
            goal, requirements=tuple(r for r in goal.requirements if r is not requirement)
        )
        if not can_be_met(fewer):
            goal = fewer
    groups = [[limit] for limit in goal.limits]
    for group in groups if len(groups) <= _MOST_LIMITS else [list(goal.limits)]:
        inputs = {limit.input for limit in group}
        fewer = replace(goal, limits=tuple(own for own in goal.limits if own.input not in inputs))
        if not can_be_met(fewer):
            goal = fewer
    return [*goal.requirements, *goal.limits]


def conflict_text(texts: list[str]) -> str:
    *others, last = (f'"{text}"' for text in texts)
    if not others:
        return f"{last} cannot hold"
    word = "both" if len(others) == 1 else "all"
    return f"{', '.join(others)} and {last} conflict: they cannot {word} hold"
