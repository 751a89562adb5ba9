"""A smooth Gaussian process in float64: polynomial terms, and perhaps a squared exponential.

Each input has one relevance. N rows have F standardised features and T targets that share it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from tfann.auto.kernel import Evidence, squared_distances

_RELEVANCE_PRIOR, _RATE_PRIOR, _VARIANCE_PRIOR = 0.8, 1.5, 2.0  # deviations of their logarithms
_FIRST_NOISE, _JITTER = 0.01, 1e-11  # of the target's variance, and of the process's
_DEGREE, _TERM_VARIANCES = 4, np.array([1, 1, 0.3, 0.1, 0.03])  # as expected, from degree 0
_MOST_STEPS, _SETTLED, _WIDEST = 60, 1e-3, 12  # the last in deviations of the priors


@dataclass(frozen=True)
class SmoothKernel:
    has_exponential: bool
    deviates: np.ndarray  # of the priors: relevances, the exponential's rate, variances, noise
    priors: np.ndarray

    @staticmethod
    def expected(has_exponential: bool, features: int) -> "SmoothKernel":
        priors = np.repeat(
            [_RELEVANCE_PRIOR, _RATE_PRIOR, _VARIANCE_PRIOR], [features, 1, _DEGREE + 3]
        )
        return SmoothKernel(has_exponential, np.zeros(len(priors)), priors)

    @cached_property
    def settings(self) -> tuple[np.ndarray, float, np.ndarray, float]:
        """Relevances; the exponential's rate; each degree's variance, and its; and the noise."""
        factors, count = np.exp(self.deviates * self.priors), len(self.priors) - _DEGREE - 4
        variances = np.append(_TERM_VARIANCES, self.has_exponential) * factors[count + 1 : -1]
        return (
            factors[:count] / np.sqrt(count),
            factors[count],
            variances,
            _FIRST_NOISE * factors[-1],
        )

    def terms(self, a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
        """The covariance's terms between two sets of rows, without their variances."""
        relevances, rate, _, _ = self.settings
        a, b = a * relevances, b * relevances
        terms = [np.ones((len(a), len(b))), a @ b.T]
        while len(terms) <= _DEGREE:
            terms.append(terms[-1] * terms[1])
        if self.has_exponential:
            terms.append(np.exp(-rate / 2 * squared_distances(a, b, np.float64)))
        return terms

    def covariance(self, terms: list[np.ndarray]) -> np.ndarray:
        return sum(map(np.multiply, terms, self.settings[2]), np.zeros(()))

    def inverse(self, terms: list[np.ndarray], weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Of the rows' covariance with noise; and the logarithm of its determinant."""
        covariance = self.covariance(terms)
        noise = self.settings[3] / weights + _JITTER * covariance.trace()
        factor = lapack.dpotrf(covariance + np.diag(noise), lower=True)[0]
        half = lapack.dtrtri(factor, lower=True)[0]
        return half.T @ half, 2 * np.log(factor.diagonal()).sum()

    def surprise(self, rows: Evidence) -> tuple[float, np.ndarray]:
        """Minus the logarithm of the posterior, and its gradient by the deviates."""
        (relevances, rate, variances, noise), count = self.settings, rows.y.shape[1]
        terms, u = self.terms(rows.x, rows.x), rows.x * relevances
        inverse, log_determinant = self.inverse(terms, rows.weights)
        alpha = inverse @ rows.y
        excess = count * inverse - alpha @ alpha.T  # twice the gradient by the covariance
        by_variances = np.zeros(len(variances))
        by_variances[: len(terms)] = [np.vdot(excess, term) / 2 for term in terms]
        slope = sum(k * variances[k] * terms[k - 1] for k in range(1, _DEGREE + 1))
        pulls = excess * terms[-1] * (variances[-1] * rate)
        by_reach = ((pulls @ u) * u).sum(axis=0) - pulls.sum(axis=1) @ u**2
        by_relevances = (((excess * slope) @ u) * u).sum(axis=0) + by_reach
        of_repeats = count * rows.freedom * np.log(noise) + rows.scatter / noise
        by_noise = excess.diagonal() @ (noise / rows.weights)
        by_noise += count * rows.freedom - rows.scatter / noise
        gradient = np.hstack(
            [by_relevances, by_reach.sum() / 2, by_variances * variances, by_noise / 2]
        )
        value = count * log_determinant + np.vdot(rows.y, alpha) + of_repeats
        return (value + self.deviates @ self.deviates) / 2, gradient * self.priors + self.deviates

    def fitted(self, rows: Evidence) -> "SmoothKernel":
        """The likeliest, found from this one."""
        found = minimize(
            lambda deviates: replace(self, deviates=deviates).surprise(rows),
            self.deviates,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-_WIDEST, _WIDEST)] * len(self.deviates),
            options={"maxfun": _MOST_STEPS, "ftol": _SETTLED},
        )
        return replace(self, deviates=found.x)
