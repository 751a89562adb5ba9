"""The damped least-squares step."""

from collections.abc import Iterable

import numpy as np
import scipy  # its parts load on first use, which the report never makes

_DUAL_SHARE = 0.6  # rows per weight, below which solving through the rows is cheaper


class NormalEquations:
    """Solves (J J' + diag(d)) s = g, through the rows instead when they are fewer than P."""

    def __init__(
        self, jacobians: Iterable[tuple[np.ndarray, np.ndarray]], size: int, rows: int
    ) -> None:
        self.gradient = np.zeros(size)
        self.is_dual = rows < _DUAL_SHARE * size
        self.matrix = np.zeros((size, 0 if self.is_dual else size))
        for jacobian, residuals in jacobians:
            self.gradient += jacobian @ residuals.astype(jacobian.dtype)
            if self.is_dual:
                self.matrix = np.hstack([self.matrix, jacobian])
            else:
                self.matrix += jacobian @ jacobian.T

    def _factor(self, diagonal: np.ndarray) -> np.ndarray:
        if self.is_dual:
            scaled = self.matrix / np.sqrt(diagonal)[:, None]
            square, added = scaled.T @ scaled, np.ones(1)
        else:
            square, added = self.matrix.copy(), diagonal
        square.flat[:: len(square) + 1] += added
        return np.linalg.cholesky(square).T  # upper, in the order that LAPACK reads

    def solve(self, diagonal: np.ndarray, right: np.ndarray) -> np.ndarray:
        factor = self._factor(diagonal)
        if not self.is_dual:
            return scipy.linalg.lapack.dpotrs(factor, right)[0]
        through_rows = scipy.linalg.lapack.dpotrs(factor, right / diagonal @ self.matrix)[
            0
        ]  # Woodbury
        return (right - self.matrix @ through_rows) / diagonal

    def determined(self, diagonal: np.ndarray) -> np.ndarray:
        """How far the data, and not the prior, sets each weight: from 0 to 1."""
        inverse = scipy.linalg.lapack.dtrtri(self._factor(diagonal), overwrite_c=True)[0]
        if self.is_dual:
            return ((self.matrix @ inverse) ** 2).sum(axis=1) / diagonal
        return (1 - diagonal * np.einsum("ij,ij->i", inverse, inverse)).clip(0)
