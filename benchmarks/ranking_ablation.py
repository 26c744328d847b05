"""Prints an ablation study of a hybrid ranker's components, on a validation set.

uv run python benchmarks/ranking_ablation.py YELP2018 --given --top 20
uv run python benchmarks/ranking_ablation.py PHOENIX --filtered --repeats 6
uv run python benchmarks/ranking_ablation.py PHOENIX --filtered --repeats 12 --ranker blend --temporal

The components are fitted once. The weights and the reranker are then trained without each component in turn,
on two thirds of the users, and evaluated on the others. The candidates are always those of the full hybrid.
A given split's test set is never scored, and --temporal first removes the latest 30% of the ratings.
"""

import click
import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.rankers.history import drop_cold_codes
from tastegraph.rankers.hybrid.candidates import SIMILARITY_FEATURE_COUNT, select_candidates
from tastegraph.rankers.hybrid.components import fit_component, select_components
from tastegraph.rankers.hybrid.conditional_logit import fit_conditional_logit, sample_training_examples
from tastegraph.rankers.hybrid.hybrid_ranker import (
    COMPONENT_PRIOR_WEIGHT,
    ITEM_PRIOR_WEIGHTS,
    MAX_LOGIT_USERS,
    MAX_RERANKER_USERS,
)
from tastegraph.rankers.hybrid.item_priors import compute_item_priors, compute_rater_activity
from tastegraph.rankers.hybrid.reranker import select_training_options, train_reranker
from tastegraph.rankers.hybrid.sequence_features import (
    SIMILARITY_DECAYS,
    SequenceFeatures,
    compute_recency_features,
)
from tastegraph.rankers.hybrid.validation_split import ValidationSplit, split_validation
from tastegraph.rankers.lists import iter_batch_slices
from tastegraph.rankers.standardization import select_columns
from tastegraph.rankers.thresholds import resolve_relevant_stars

CANDIDATE_COUNT = 150


def describe_component(component):
    """Returns the class name of `component` and its non-default hyperparameters."""
    defaults = type(component)().get_params()
    changed = [
        f"{key}: {value}"
        for key, value in component.get_params().items()
        if value != defaults[key] and key not in ("seed", "relevant_stars")
    ]
    return f"{type(component).__name__} {', '.join(changed)}".strip()


def run_ablation(hybrid, train, top, seed):
    """Returns each evaluation user's nDCG@`top`, with a column for each component removed from `hybrid`."""
    rng = np.random.default_rng(seed)
    validation_split = split_validation(
        train, resolve_relevant_stars(None, train.scale), hybrid.temporal, seed
    )
    inner_train, target_users, target_businesses, is_forward = validation_split.sample_users(
        MAX_RERANKER_USERS, rng
    )
    item_features = compute_item_priors(inner_train, hybrid.prior_ratings)
    parts = select_components(hybrid.parts, inner_train, is_forward)
    components = [fit_component(part.get_surrogate(), inner_train) for part in parts]

    def score_components(users):
        return [
            component.compute_standardized_scores(component.get_user_histories(users))
            for component in components
        ]

    users, counts = np.unique(target_users, return_counts=True)
    is_evaluation_user = rng.permutation(len(users)) % 3 == 0
    is_training_pair = np.isin(target_users, users[~is_evaluation_user])
    training_split = ValidationSplit(
        inner_train, target_users[is_training_pair], target_businesses[is_training_pair]
    ).sample_users(MAX_LOGIT_USERS, rng)
    examples = sample_training_examples(
        training_split, lambda indices: [*score_components(indices), *item_features], rng
    )
    priors = np.r_[np.full(len(components), COMPONENT_PRIOR_WEIGHT), ITEM_PRIOR_WEIGHTS]
    lower_bounds = np.where(np.arange(len(priors)) < len(components), 0, -np.inf)

    def fit_weights(is_kept):
        return fit_conditional_logit(examples, priors, lower_bounds, is_kept).astype(np.float32)

    factors = next((component.factors_ for component in components if hasattr(component, "factors_")), None)
    unit_factors = None if factors is None else normalize(factors)
    business_features = np.vstack([item_features, compute_rater_activity(inner_train)])
    sequence_features = None
    if is_forward:
        business_features = np.vstack([business_features, compute_recency_features(inner_train)])
        sequence_features = SequenceFeatures.from_ratings(inner_train)
    weights, lists = fit_weights(np.ones(len(priors), bool)), []
    for batch in iter_batch_slices(len(users), inner_train.n_businesses):
        values = score_components(users[batch])
        total = sum(
            weight * value
            for weight, value in zip(weights, [*values, *item_features.astype(np.float32)], strict=True)
        )
        histories = components[0].get_user_histories(users[batch])
        lists.append(
            select_candidates(
                histories,
                total,
                lambda columns, values=values: [select_columns(value, columns) for value in values],
                business_features,
                inner_train.business_counts * inner_train.candidate_mask,
                CANDIDATE_COUNT,
                unit_factors,
                sequence_features,
            )
        )
    businesses, _, features = map(np.concatenate, zip(*lists, strict=True))
    features, width = features.astype(np.float32, copy=False), len(components) + 1
    hits = np.isin(
        users[:, None].astype(int) << 32 | businesses, target_users.astype(int) << 32 | target_businesses
    )
    targets, is_reranker_user = (
        (hits / np.sqrt(counts[:, None])).astype(np.float32),
        ~is_evaluation_user & hits.any(axis=1),
    )
    linear_features = features.take(np.r_[1:width, 2 * width + np.arange(len(item_features))], -1)
    discounts = 1 / np.log2(np.arange(top) + 2)

    def compute_ndcg(dropped, use_reranker):
        scores = linear_features @ fit_weights(~np.isin(np.arange(len(priors)), dropped))
        if use_reranker:  # also drops the combined score's columns, which include every component
            dropped_columns = [
                0,
                width,
                *(index + 1 for index in dropped),
                *(index + 1 + width for index in dropped),
            ]
            if dropped and getattr(components[dropped[0]], "factors_", None) is factors is not None:
                start = 2 * width + 2 * len(business_features) + 1
                similarity_count = SIMILARITY_FEATURE_COUNT + is_forward * len(SIMILARITY_DECAYS)
                dropped_columns += range(start, start + similarity_count)
            kept_columns = np.delete(np.arange(features.shape[-1]), dropped_columns)
            arrays = (
                features[is_reranker_user].take(kept_columns, -1),
                scores[is_reranker_user],
                targets[is_reranker_user],
            )
            scores[is_evaluation_user] += train_reranker(
                *arrays, np.random.default_rng(seed), select_training_options(is_forward, hybrid.temporal)
            )(features[is_evaluation_user].take(kept_columns, -1))
        ranked_hits = np.take_along_axis(
            hits[is_evaluation_user], np.argsort(-scores[is_evaluation_user])[:, :top], 1
        )
        return ranked_hits @ discounts / discounts.cumsum()[np.minimum(counts[is_evaluation_user], top) - 1]

    results = {
        "user": inner_train.user_ids[users[is_evaluation_user]],
        "full": compute_ndcg([], hybrid.candidates),
    }
    results |= {
        describe_component(component): compute_ndcg([index], hybrid.candidates)
        for index, component in enumerate(components)
    }
    return pd.DataFrame(results | ({"the network": compute_ndcg([], False)} if hybrid.candidates else {}))


@click.command(help=__doc__)
@click.argument("source")
@click.option("--ranker", default="stacked")
@click.option("--filtered", is_flag=True, help="Apply the default study's filter.")
@click.option("--given", is_flag=True, help="The data is a given split.")
@click.option("--temporal", is_flag=True)
@click.option("--top", default=10)
@click.option("--repeats", default=1)
def main(source, ranker, filtered, given, temporal, top, repeats):
    data = api.load(source, split="given" if given else None)
    if filtered:
        data = data.filter(test_share=0.3 if temporal else None)
    train = data.ratings
    if temporal or given:
        split = Split(kind="temporal" if temporal else "given", folds=10, test_share=0.3 if temporal else 0.1)
        train = data.build_folds(split, 0)[0].train
    train, seeds = drop_cold_codes(train), range(1, repeats + 1)
    hybrids = [api.ranker(ranker, seed=seed, temporal=temporal) for seed in seeds]
    with threadpool_limits(1):
        tables = [run_ablation(hybrid, train, top, hybrid.seed) for hybrid in hybrids]
    scores = pd.concat(tables).groupby("user").mean()
    full_scores = scores.pop("full")
    print(f"nDCG@{top} {full_scores.mean():.4f} over {len(full_scores):,} users\n")
    print("| part | adds | standard error |\n|---|---|---|")
    for name, values in scores.items():
        gains = 100 * (full_scores - values) / full_scores.mean()
        print(f"| {name} | {gains.mean():+.1f}% | {gains.std() / np.sqrt(len(gains)):.1f} |")


if __name__ == "__main__":
    main()
