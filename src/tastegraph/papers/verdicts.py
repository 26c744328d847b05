"""The decision rules that map measurements to verdicts."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from math import isnan
from typing import NamedTuple

from tastegraph.metrics.effect_size import MIN_EFFECT_SIZE, NO_PRACTICAL_DIFFERENCE, format_effect_size
from tastegraph.metrics.significance import Interval, compute_nadeau_bengio_interval
from tastegraph.numerics.arrays import FloatArray

_TOO_FEW_VALUES = "The study would have to try values near {}, and others on both sides."
_NOT_SIGNIFICANT = "the folds are too few or too varied to be sure"


class Outcome(StrEnum):
    """The values of the column `verdict` in claims.csv."""

    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    INCONCLUSIVE = "inconclusive"
    NOT_TESTABLE = "not testable"
    SEED_DEPENDENT = "varies with the seed"  # only in a comparison


class Verdict(NamedTuple):
    """The result of evaluating one claim. The field names are columns of claims.csv."""

    verdict: Outcome
    reason: str
    measured: float | None = None


def evaluate_statistic_claim(measured: float, published: float, tolerance: float) -> Verdict:
    """Evaluates the claim that `measured` is within the absolute `tolerance` of `published`."""
    difference = abs(measured - published)
    reason = f"The two differ by {round(difference, 4):,g}. Up to {tolerance:,g} counts as the same."
    return Verdict(Outcome.SUPPORTED if difference <= tolerance else Outcome.CONTRADICTED, reason, measured)


def combine_verdicts(verdicts: Collection[str]) -> Outcome:
    """Returns the verdict on the conjunction of the claims that have `verdicts`."""
    if Outcome.CONTRADICTED in verdicts:
        return Outcome.CONTRADICTED
    return Outcome(min(verdicts)) if len(set(verdicts)) == 1 else Outcome.INCONCLUSIVE


def evaluate_difference_claim(difference: Interval, method: str, comparator: str) -> Verdict:
    """Evaluates the claim that `difference`, the RMSE of `method` minus that of `comparator`, is negative."""
    is_negligible = abs(difference.value) < MIN_EFFECT_SIZE
    if difference.low > 0:
        qualifier = " That is too little to matter." if is_negligible else ""
        return Verdict(
            Outcome.CONTRADICTED,
            f"{comparator} is better by {format_effect_size(difference.value)}.{qualifier}",
            difference.value,
        )
    if difference.high < 0 and is_negligible:
        effect_size = format_effect_size(difference.value)
        reason = f"{NO_PRACTICAL_DIFFERENCE}: {method} is better, but only by {effect_size}."
        return Verdict(Outcome.INCONCLUSIVE, reason, difference.value)
    if difference.high < 0:
        return Verdict(
            Outcome.SUPPORTED,
            f"{method} is better by {format_effect_size(difference.value)}.",
            difference.value,
        )
    if difference.low > -MIN_EFFECT_SIZE and difference.high < MIN_EFFECT_SIZE:
        reason = (
            f"{NO_PRACTICAL_DIFFERENCE}: neither is clearly better, and any gap is under {MIN_EFFECT_SIZE}."
        )
        return Verdict(Outcome.CONTRADICTED, reason, difference.value)
    reason = (
        "Too few users or businesses for an interval."
        if isnan(difference.low)
        else "Either could be better: the interval includes zero."
    )
    return Verdict(Outcome.INCONCLUSIVE, reason, difference.value)


def evaluate_optimum_claim(
    rmse: Mapping[int, FloatArray], published: int, tolerance: int, test_train_ratio: float
) -> Verdict:
    """Evaluates the claim that test RMSE is minimal near the value `published`.

    The values within `tolerance` of `published` form one group, and the rest another. The claim is decided
    only if the minimum is significantly below the RMSE of every value in the other group.

    Args:
        rmse: The test RMSE at each hyperparameter value, shape (folds,).
        published: The optimum that the paper reports.
        tolerance: The maximum distance from `published` that counts as a match.
        test_train_ratio: The test set size divided by the training set size.
    """
    means = {value: float(scores.mean()) for value, scores in rmse.items()}
    near_values = [value for value in means if abs(value - published) <= tolerance]
    far_values, endpoints = [value for value in means if value not in near_values], [min(means), max(means)]
    if not near_values or set(endpoints) & set(near_values):
        return Verdict(Outcome.NOT_TESTABLE, _TOO_FEW_VALUES.format(published))
    best_value = min(means, key=means.__getitem__)
    if max(means.values()) - means[best_value] < MIN_EFFECT_SIZE:
        return Verdict(
            Outcome.INCONCLUSIVE, f"{NO_PRACTICAL_DIFFERENCE} anywhere along the curve.", best_value
        )
    group, other_group = (near_values, far_values) if best_value in near_values else (far_values, near_values)
    other_best_value = min(other_group, key=means.__getitem__)
    margin = means[other_best_value] - means[best_value]
    summary = (
        f"Test error is lowest at {best_value}. {'Far from' if best_value in near_values else 'Near'} "
        f"{published} it is at best {format_effect_size(margin)} higher (at {other_best_value})"
    )
    if best_value in far_values and margin < MIN_EFFECT_SIZE:
        return Verdict(Outcome.INCONCLUSIVE, f"{summary}. That is too little to matter.", best_value)
    # An intersection-union test: only the selection of `best_value` in its group needs a correction.
    if not _is_significantly_lower(rmse, best_value, other_group, test_train_ratio, len(group)):
        return Verdict(Outcome.INCONCLUSIVE, f"{summary}, but {_NOT_SIGNIFICANT}.", best_value)
    if best_value in far_values:
        return Verdict(Outcome.CONTRADICTED, f"{summary}.", best_value)
    # All folds cluster with one seed, so a spurious minimum at one value can recur in each of them.
    closest_value = min(near_values, key=lambda value: abs(value - published))
    gain = min(means[end] for end in endpoints) - means[closest_value]
    if gain < MIN_EFFECT_SIZE or not _is_significantly_lower(
        rmse, closest_value, endpoints, test_train_ratio
    ):
        low, high = endpoints
        reason = f"{summary}, but {closest_value} is not clearly better than both {low} and {high}."
        return Verdict(Outcome.INCONCLUSIVE, reason, best_value)
    return Verdict(Outcome.SUPPORTED, f"{summary}.", best_value)


def evaluate_convergence_claim(
    rmse: Mapping[int, FloatArray], published: int, tolerance: int, test_train_ratio: float
) -> Verdict:
    """Evaluates the claim that test RMSE converges near the walk length `published`.

    The convergence point is the first value from which the curve varies by less than `MIN_EFFECT_SIZE`. It
    depends on the walk's decay, so a different convergence point does not contradict the claim.

    Args:
        rmse: The test RMSE at each walk length, shape (folds,).
        published: The convergence point that the paper reports, in steps.
        tolerance: The maximum distance from `published` that counts as a match, in steps.
        test_train_ratio: The test set size divided by the training set size.
    """
    values = sorted(rmse)
    if not any(abs(value - published) <= tolerance for value in values[1:-1]):
        return Verdict(Outcome.NOT_TESTABLE, _TOO_FEW_VALUES.format(published))
    means = [float(rmse[value].mean()) for value in values]
    convergence_point = next(
        value
        for index, value in enumerate(values)
        if max(means[index:]) - min(means[index:]) < MIN_EFFECT_SIZE
    )
    if convergence_point == values[0]:
        reason = f"{NO_PRACTICAL_DIFFERENCE} from {values[0]} to {values[-1]} steps: the curve is flat."
        return Verdict(Outcome.INCONCLUSIVE, reason, convergence_point)
    if convergence_point == values[-1]:
        return Verdict(Outcome.INCONCLUSIVE, f"The curve is still moving at {convergence_point} steps.")
    decreases = means[-1] < means[0]
    summary = f"The error {'falls' if decreases else 'rises'} until {convergence_point} steps"
    if not decreases or abs(convergence_point - published) > tolerance:
        return Verdict(Outcome.INCONCLUSIVE, f"{summary}.", convergence_point)
    if not _is_significantly_lower(rmse, convergence_point, values[:1], test_train_ratio, len(values) - 1):
        return Verdict(Outcome.INCONCLUSIVE, f"{summary}, but {_NOT_SIGNIFICANT}.", convergence_point)
    return Verdict(Outcome.SUPPORTED, f"{summary}.", convergence_point)


def _is_significantly_lower(
    rmse: Mapping[int, FloatArray],
    value: int,
    other_values: Collection[int],
    test_train_ratio: float,
    comparison_count: int = 1,
) -> bool:
    """Tests whether `value` has a lower RMSE than all `other_values`, paired by fold. False for one fold."""
    return all(
        compute_nadeau_bengio_interval(
            rmse[other_value] - rmse[value], test_train_ratio, comparison_count
        ).low
        > 0
        for other_value in other_values
    )
