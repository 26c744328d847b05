"""Topics by non-negative matrix factorization (NMF) of TF-IDF rows."""

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.text.profiles import Profiles
from tastegraph.numerics.products import multiply_sparse_dense
from tastegraph.numerics.reciprocal import compute_reciprocal

FIT_ITERATIONS, TRANSFORM_ITERATIONS = 20, 6  # of coordinate descent; more do not lower the validation RMSE


def fit_topics(documents: csr_array, max_topic_count: int, seed: int) -> Profiles:
    """Returns the term weights (n_topics, n_terms) of `documents` (n, n_terms), with unit or zero rows."""
    from sklearn.decomposition import NMF

    # With `tol=0`, scikit-learn runs all iterations and gives no convergence warning.
    model = NMF(
        min(max_topic_count, *documents.shape),
        init="nndsvda",
        tol=0,
        max_iter=FIT_ITERATIONS,
        random_state=seed,
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        topic_terms = model.fit(documents).components_
    return (topic_terms * compute_reciprocal(np.linalg.norm(topic_terms, axis=1))[:, None]).astype(np.float32)


def compute_topic_shares(documents: csr_array, topic_terms: Profiles) -> Profiles:
    """Returns the topic shares (n, n_topics) of `documents`. A row sums to 1, or to 0 if it matches no topic.

    This is `NMF.transform`, but with the faster sparse product and a fixed number of iterations.
    """
    gram = topic_terms @ topic_terms.T
    products = np.ascontiguousarray(multiply_sparse_dense(documents, np.ascontiguousarray(topic_terms.T)).T)
    weights = np.zeros_like(products)
    for _ in range(TRANSFORM_ITERATIONS):
        for topic, overlaps in enumerate(gram):
            weights[topic] = np.maximum(weights[topic] + products[topic] - overlaps @ weights, 0)
    return (weights * compute_reciprocal(weights.sum(axis=0))).T.astype(np.float32, order="C")
