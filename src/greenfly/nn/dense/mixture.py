"""PAA's mixture of two Gaussians over the losses of a box's candidates, fitted for all boxes at once."""

import numpy as np

from greenfly.core.boxes import Floats, Indices

_ROUNDS, _TOLERANCE, _LEAST_VARIANCE = 100, 1e-3, 1e-6


def low_loss_counts(losses: Floats) -> Indices:
    """For rows of rising losses, filled up with infinity: how many lead up to the low Gaussian's likeliest sample."""
    known = np.isfinite(losses)
    joint = _fitted_log_odds(np.where(known, losses, 0), known.astype(np.float64))
    is_low = known & (joint[0] >= joint[1])
    likeliest = np.where(is_low, np.logaddexp(*joint), -np.inf).argmax(axis=1)
    counts: Indices = np.where(known.any(axis=1), likeliest + 1, 0)
    return counts


def _fitted_log_odds(values: Floats, known: Floats) -> Floats:
    """(2, rows, samples): the log of each Gaussian's weight times its density, by expectation maximisation."""
    count = known.sum(axis=1, keepdims=True).clip(min=1)
    means = np.stack([values[:, :1], values.max(axis=1, keepdims=True)])
    joint = _log_odds(values, np.full_like(means, 0.5), means, np.ones_like(means))
    before, going = np.full_like(count, -np.inf), np.ones_like(count, bool)
    for _ in range(_ROUNDS):
        likelihood = np.logaddexp(*joint)
        shares = np.exp(joint - likelihood) * known
        mass = shares.sum(axis=2, keepdims=True) + 1e-15
        means = (shares * values).sum(axis=2, keepdims=True) / mass
        variances = (shares * (values - means) ** 2).sum(axis=2, keepdims=True) / mass + _LEAST_VARIANCE
        joint = np.where(going, _log_odds(values, mass / count, means, variances), joint)
        fit = (likelihood * known).sum(axis=1, keepdims=True) / count
        before, going = fit, going & (np.abs(fit - before) >= _TOLERANCE)
        if not going.any():
            break
    return joint


def _log_odds(values: Floats, weights: Floats, means: Floats, variances: Floats) -> Floats:
    odds: Floats = np.log(weights) - np.log(2 * np.pi * variances) / 2 - (values - means) ** 2 / (2 * variances)
    return odds
