"""Log-likelihoods to probabilities. SciPy has these, but is too slow to import for `identify`."""

import numpy as np


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Reduce (..., n) logarithms to the (...) logarithm of their sum, without overflow."""
    top = values.max(axis=-1, keepdims=True)
    return np.log(np.exp(values - top).sum(axis=-1)) + top[..., 0]


def log_posteriors(scores: np.ndarray) -> np.ndarray:
    """Turn (..., languages) log-likelihoods into log posteriors under a flat prior."""
    return scores - log_sum_exp(scores)[..., None]


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    """Reduce (..., n) log-likelihoods to the (...) log-likelihood of any one of the n, under a flat prior."""
    return log_sum_exp(values) - np.log(values.shape[-1])
