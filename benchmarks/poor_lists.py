"""Compares `als` and `blend` on later ratings, with the same handling of low-rated businesses.

uv run python benchmarks/poor_lists.py PHOENIX

`blend` penalizes low-rated businesses and `als` does not, so their `poor_share` values are not comparable.
This scores both without a penalty, and both with the same exclusion rule.
"""

from dataclasses import dataclass

import click
import numpy as np

from tastegraph import api
from tastegraph.estimators.base import fit_cached
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.thresholds import resolve_poor_stars

TEST_FRACTIONS = (0.1, 0.2, 0.3)
COLUMNS = ["ndcg", "ndcg_difference", "ndcg_difference_low", "ndcg_difference_high", "poor_share"]


@dataclass
class LowRatedExcluded(Ranker):
    """Wraps `ranker`, and excludes the businesses whose training mean is below the default `poor_stars`."""

    ranker: Ranker

    def fit(self, train):
        self.ranker_ = fit_cached(self.ranker, train)
        self.is_excluded_ = train.business_means < resolve_poor_stars(None, train.scale)
        return self

    def scores(self, users):
        return np.where(self.is_excluded_, -np.inf, self.ranker_.scores(users))


@click.command(help=__doc__)
@click.argument("source")
def main(source):
    data = api.load(source)
    unpenalized = {"als": api.ranker("als"), "blend": api.ranker("blend", caution=0)}
    variants = {
        "no penalty": unpenalized,
        "low-rated excluded": {name: LowRatedExcluded(ranker) for name, ranker in unpenalized.items()},
    }
    for test_fraction in TEST_FRACTIONS:
        filtered = data.filter(test_share=test_fraction)
        for variant, rankers in variants.items():
            metrics = api.cross_validate_rankers(rankers, filtered, kind="temporal", reference="als").metrics
            print(f"\nLatest {test_fraction:.0%}, {variant}\n{metrics[COLUMNS].round(4).to_string()}")


if __name__ == "__main__":
    main()
