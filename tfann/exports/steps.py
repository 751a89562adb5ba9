"""A model lowered to a list of steps, which every export renders in its own terms.

The steps pass four things along: the inputs' values v, the features x, one member's units h, and
the outputs y, which start at 0.
"""

from dataclasses import dataclass

import numpy as np

from tfann.model.network import Curves, Layer, Network
from tfann.schema.encoding import Column, Schema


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
class Softmax:
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Decode:
    """y in the targets' units."""

    targets: tuple[Column, ...]


Step = Screen | Encode | Begin | Dense | Add | Softmax | Decode


def lowered(schema: Schema, network: Network) -> list[Step]:
    steps: list[Step] = [Screen(schema.inputs), Encode(schema)]
    for number, (member, shares) in enumerate(zip(network.members, network.shares, strict=True), 1):
        name = f"member_{number}" if len(network.members) > 1 else "network"
        steps += [Begin(name, member.curves), *map(Dense, member.layers), Add(shares)]
    steps.append(Softmax(schema.classes) if schema.classes else Decode(schema.targets))
    return steps
