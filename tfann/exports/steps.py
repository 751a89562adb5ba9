"""A model lowered to a list of steps, which every export renders in its own terms.

The steps pass four things along: the inputs' values v, the features x, one member's units h, and
the outputs y, which start at 0.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfann.model.law import Law
from tfann.model.network import Curves, Layer, Network
from tfann.schema.encoding import Column, Feature, Schema


@dataclass(frozen=True)
class Screen:
    """Marks each value that is missing, and each row that gets no prediction."""

    inputs: tuple[Column, ...]


@dataclass(frozen=True)
class Encode:
    """x from v, by `encoding.encoded`."""

    schema: Schema


@dataclass(frozen=True)
class Begin:
    """A member's h is x, followed by any curves of it."""

    name: str
    curves: Curves | None


@dataclass(frozen=True)
class Dense:
    """h = activation(h kernel + bias)"""

    layer: Layer


@dataclass(frozen=True)
class Add:
    """y += h shares"""

    shares: np.ndarray


@dataclass(frozen=True)
class Correct:
    """y = the formula's value, corrected by y if `has_networks`. It is not scaled."""

    law: Law
    features: tuple[Feature, ...]  # that it reads from v
    has_networks: bool

    def result(self, o: Any, columns: list[Any], y: Any, parameters: Any = None) -> Any:
        value = self.law.value(o, columns, parameters)
        return self.law.corrected(value, y) if self.has_networks else value


@dataclass(frozen=True)
class Softmax:
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Decode:
    """y in the targets' units."""

    targets: tuple[Column, ...]


Step = Screen | Encode | Begin | Dense | Add | Correct | Softmax | Decode


def lowered(schema: Schema, network: Network, read: tuple[Feature, ...]) -> list[Step]:
    """`read` are the features of any formula."""
    law, targets, scale = network.law, schema.targets, 1.0
    if law:
        scale, center = law.target.scale, targets[0].center - law.target.center
        targets = (replace(targets[0], center=center, scale=1.0),)
    steps: list[Step] = [Screen(schema.inputs), *([Encode(schema)] if network.members else [])]
    for number, (member, shares) in enumerate(zip(network.members, network.shares, strict=True), 1):
        name = f"member_{number}" if len(network.members) > 1 else "network"
        steps += [Begin(name, member.curves), *map(Dense, member.layers), Add(shares * scale)]
    steps += [Correct(law, read, bool(network.members))] if law else []
    steps.append(Softmax(schema.classes) if schema.classes else Decode(targets))
    return steps
