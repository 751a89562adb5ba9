"""A model cut after its first layers' sums, to which each input adds a term of its own.

Changing one input then costs one addition there, however many inputs the model has.
With N rows and H first-layer units over all members, sums are (N, H) and terms (N, inputs, H).
"""

from dataclasses import dataclass, replace

import numpy as np

from tfann.model.fitted import Fitted
from tfann.model.law import readings
from tfann.model.network import Layer, Member, activate

_BLOCK_VALUES = 4_000_000  # of terms, which bounds the memory
_CACHED_VALUES = 20_000  # of one layer; larger arrays come fresh from the system each time
_MOST_IN_FLOAT64 = 10_000  # weights
_READING_DIGITS = 13


def _owners(fitted: Fitted, member: Member) -> np.ndarray:
    """The input behind each row of the member's first kernel."""
    owners = np.array([feature.input for feature in fitted.schema.features])
    if member.curves is None:
        return owners
    return np.append(owners, owners[member.curves.features].repeat(member.curves.values.shape[2]))


def _quick(member: Member) -> Member:
    """A large member's later layers run in float32, as in training, which is twice as fast."""
    if member.size <= _MOST_IN_FLOAT64:
        return member
    first, *later = member.layers
    narrow = (
        Layer(own.kernel.astype("f4"), own.bias.astype("f4"), own.activation) for own in later
    )
    return replace(member, layers=(first, *narrow))


def reading_digits(fitted: Fitted) -> np.ndarray:
    """Factors by which a formula's readings are rounded, since sums blur a 0 or a threshold."""
    features = fitted.network.law.terms.features if fitted.network.law else ()
    sizes = np.abs(fitted.schema.ranges[:, [feature.input for feature in features]]).max(axis=0)
    return 10.0 ** (_READING_DIGITS - np.ceil(np.log10(np.where(sizes, sizes, 1))))


@dataclass(frozen=True)
class _Part:
    member: Member
    units: slice  # its own, of the H
    groups: list[tuple[np.ndarray, np.ndarray]]  # inputs (G,) with equally many rows (G, R)

    def outputs(self, sums: np.ndarray) -> np.ndarray:
        first, *later = self.member.layers
        own = sums[:, self.units].astype(later[0].kernel.dtype if later else float)
        units = activate(first.activation, own)
        return Member(tuple(later))(units) if later else units


class Additive:
    def __init__(self, fitted: Fitted) -> None:
        self._schema, self._shares, self._parts = fitted.schema, fitted.network.shares, []
        start = 0
        for member in fitted.network.members:
            owners = _owners(fitted, member)
            counts, order = np.bincount(owners), np.argsort(owners, kind="stable")
            firsts, groups = np.cumsum(counts) - counts, []
            for count in np.unique(counts):
                inputs = np.flatnonzero(counts == count)
                groups.append((inputs, order[firsts[inputs, None] + np.arange(count)]))
            end = start + len(member.layers[0].bias)
            self._parts.append(_Part(_quick(member), slice(start, end), groups))
            start = end
        # A formula's readings follow the networks' units, as sums of one term each.
        self._law = law = fitted.network.law
        self._read, self._first_reading = law.terms.features if law else (), start
        self._digits = reading_digits(fitted)[:, None]
        biases = (part.member.layers[0].bias for part in self._parts)
        self.bias = np.concatenate([*biases, np.zeros(len(self._read))])

    def blocks(self, count: int) -> list[slice]:
        """Of so many rows, small enough for their terms."""
        size = max(_BLOCK_VALUES // (len(self._schema.inputs) * len(self.bias)), 1)
        return [slice(start, start + size) for start in range(0, count, size)]

    def terms(self, values: np.ndarray) -> np.ndarray:
        x, found = self._schema.encode(values), np.empty((*values.shape, len(self.bias)))
        for part in self._parts:
            curves, kernel = part.member.curves, part.member.layers[0].kernel
            read = np.hstack([x, curves(x)]) if curves else x
            for inputs, rows in part.groups:
                products = read[:, rows].swapaxes(0, 1) @ kernel[rows]  # (G, N, units)
                found[:, inputs, part.units] = products.swapaxes(0, 1)
        if self._read:
            found[:, :, self._first_reading :] = 0
            places = self._first_reading + np.arange(len(self._read))
            found[:, [f.input for f in self._read], places] = readings(self._read, values).T
        return found

    def predictions(self, sums: np.ndarray) -> np.ndarray:
        """(..., O) in the user's units, from (..., H)."""
        flat = sums.reshape(-1, len(self.bias))
        outputs = np.zeros((len(flat), self._shares.shape[1]))
        with np.errstate(all="ignore"):
            for part, shares in zip(self._parts, self._shares, strict=True):
                size = _CACHED_VALUES // len(part.member.layers[0].bias) + 1
                for rows in (slice(start, start + size) for start in range(0, len(flat), size)):
                    outputs[rows] += part.outputs(flat[rows]) * shares
            if self._law:  # a mixed row for which it has no value counts as an average one
                columns = np.rint(flat[:, self._first_reading :].T * self._digits) / self._digits
                outputs = np.nan_to_num(self._law.outputs(columns, outputs))
            return self._schema.decode(outputs).reshape(*sums.shape[:-1], outputs.shape[1])
