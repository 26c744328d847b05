"""The hybrid's sampling, candidate-only scoring and threads give the results of the plain computations."""

from dataclasses import replace

import numpy as np
import pytest
from ranking.synthetic_data import build_default_ranker, make_ratings
from scipy.sparse import csr_array
from scipy.special import softmax

from tastegraph.numerics import row_blocks
from tastegraph.numerics.parallel import use_threads
from tastegraph.rankers import lists
from tastegraph.rankers.content.temporal_cooccurrence import TemporalCooccurrence
from tastegraph.rankers.factors import grouped_softmax
from tastegraph.rankers.factors.base import normalize_rows
from tastegraph.rankers.hybrid import hybrid_ranker
from tastegraph.rankers.hybrid.candidates import _compute_similarity_features
from tastegraph.rankers.hybrid.training_lists import SAMPLE_SIZE, _sample_candidates
from tastegraph.rankers.linear.graph_filter import GraphFilter
from tastegraph.rankers.neighborhood.rp3beta import RP3beta
from tastegraph.rankers.products import SparseOperator

RATINGS = make_ratings()
USERS = np.arange(RATINGS.n_users, dtype=np.int32)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("temporal", [False, True])
def test_components_score_candidates_as_in_the_whole_catalog(temporal, is_large, monkeypatch):
    monkeypatch.setattr(SparseOperator, "_is_gather_faster", lambda *_: is_large)
    monkeypatch.setattr("tastegraph.rankers.standardization.GATHER_COST_RATIO", 0 if is_large else np.inf)
    candidates = np.random.default_rng(0).integers(RATINGS.n_businesses, size=(len(USERS), 7), dtype=np.int32)
    hybrid = build_default_ranker("stacked", temporal=temporal, candidates=0).fit(RATINGS)
    histories = hybrid.get_user_histories(USERS)
    assert len(hybrid.components_) > 5
    for component in hybrid.components_:
        expected = np.take_along_axis(component.compute_standardized_scores(histories), candidates, 1)
        actual = component.compute_standardized_scores(histories, candidates)
        np.testing.assert_allclose(actual, expected, atol=1e-9, err_msg=repr(component))


@pytest.mark.parametrize("parent", [RP3beta(), TemporalCooccurrence(), GraphFilter(low_rank=[])])
def test_standardized_scores_follow_the_scores_of_a_subclass(parent):
    class WithoutFirstBusiness(type(parent)):
        def score_histories(self, histories):
            return super().score_histories(histories) * (np.arange(RATINGS.n_businesses) > 0)

    ranker = WithoutFirstBusiness(**parent.get_params()).fit(RATINGS)
    scores = ranker.compute_standardized_scores(ranker.get_user_histories(USERS))
    assert not scores[:, 0].any()
    assert scores[:, 1].any()


def test_large_catalog_limits_the_components_that_select_candidates(monkeypatch):
    def count_first_stage_components(candidate_count):
        hybrid = build_default_ranker("stacked", candidates=candidate_count).fit(RATINGS)
        return np.count_nonzero(hybrid.weights_[: len(hybrid.components_)])

    unlimited_count = count_first_stage_components(12)
    monkeypatch.setattr(hybrid_ranker, "RETRIEVAL_SCORE_COUNT", 3 * RATINGS.n_businesses)
    assert count_first_stage_components(12) <= 3 < unlimited_count == count_first_stage_components(0)


def test_scores_do_not_depend_on_the_thread_count(monkeypatch):
    monkeypatch.setattr(grouped_softmax, "GROUP_SIZE", 20)
    monkeypatch.setattr(row_blocks, "BLOCK_ELEMENT_COUNT", 512)
    monkeypatch.setattr(lists, "BATCH_SCORE_COUNT", 1)
    monkeypatch.setattr(lists, "MIN_BATCH_SIZE", 16)
    scores = []
    for thread_count in (1, 3):
        with use_threads(thread_count):
            scores.append(build_default_ranker("stacked").fit(replace(RATINGS)).scores(USERS))
    np.testing.assert_array_equal(*scores)


def test_candidate_sample_keeps_the_relevant_and_estimates_the_denominator():
    rng = np.random.default_rng(0)
    exp_logits, is_relevant = rng.exponential(size=150), np.isin(np.arange(150), [3, 140])
    columns, corrections = _sample_candidates(np.tile(is_relevant, (4000, 1)), rng)
    assert columns.shape == (4000, SAMPLE_SIZE)
    assert (is_relevant[columns].sum(axis=1) == 2).all()
    assert not corrections[is_relevant[columns]].any()
    estimates = (exp_logits[columns] * np.exp(corrections)).sum(axis=1)
    assert estimates.mean() == pytest.approx(exp_logits.sum(), rel=0.015)


def test_grouped_softmax_gives_the_exact_gradient_when_it_samples_everything(monkeypatch):
    monkeypatch.setattr(grouped_softmax, "GROUP_SIZE", 8)
    monkeypatch.setattr(grouped_softmax, "USER_BATCH_SIZE", 5)
    rng, temperature = np.random.default_rng(0), 0.3
    users, businesses = rng.normal(size=(40, 6)), rng.normal(size=(25, 6))
    normalize_rows(users), normalize_rows(businesses)
    targets = rng.random((40, 25)) * (rng.random((40, 25)) < 0.2)
    logit_gradients = targets.sum(axis=1)[:, None] * softmax(users @ businesses.T / temperature, 1) - targets
    loss = grouped_softmax.GroupedSoftmax(csr_array(targets), temperature, rng)
    user_gradients, business_gradients = loss.compute_gradients(users, businesses, 1e9)
    np.testing.assert_allclose(user_gradients, logit_gradients @ businesses, atol=1e-12)
    np.testing.assert_allclose(business_gradients, logit_gradients.T @ users, atol=1e-12)


@pytest.mark.parametrize("max_count", [1, 10**6])
def test_similarity_features_match_their_definitions_and_are_zero_without_a_history(max_count, monkeypatch):
    monkeypatch.setattr("tastegraph.rankers.hybrid.candidates.MAX_COSINE_COUNT", max_count)
    rng = np.random.default_rng(0)
    normalize_rows(factors := rng.normal(size=(RATINGS.n_businesses, 5)))
    ranker = build_default_ranker("popularity").fit(RATINGS.take(RATINGS.users != 1))
    histories, candidates = ranker.get_user_histories(USERS[:3]), rng.integers(len(factors), size=(3, 30))
    features = np.array(_compute_similarity_features(factors, histories.stars, candidates))
    assert not features[1:, 1].any()
    for row in (0, 2):
        vectors = factors[candidates[row]]
        cosines = factors[RATINGS.businesses[RATINGS.users == row]] @ vectors.T
        top_smooth_max, smooth_max = (
            np.log(np.exp(10 * values).mean(axis=0)) / 10
            for values in (np.minimum(vectors[:20] @ vectors.T, 0.9), cosines)
        )
        expected = [
            top_smooth_max,
            cosines.max(axis=0),
            smooth_max,
            cosines.mean(axis=0),
            cosines.std(axis=0),
        ]
        np.testing.assert_allclose(features[:, row], expected, atol=1e-7)
