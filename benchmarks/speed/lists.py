"""Times rankers against each peer on one thread: fitting, and ranking for every user of a given split.

The lists are scored on a validation set from the training file, so the split's test file is not used.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from harness import BENCHMARKS_DIRECTORY, BenchmarkContext, measure_cpu_time, run_command
from scipy import sparse

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.data.ratings import Ratings
from tastegraph.metrics.ranking import RankedLists, compute_mean_ndcg
from tastegraph.numerics.arrays import IndexArray
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.hybrid.validation_split import split_validation
from tastegraph.rankers.lists import compute_top_k_lists
from tastegraph.rankers.products import build_interaction_matrix

LIST_LENGTH = 20
COMPARISONS = {
    "spreading": ({}, ["scipy"]),
    "item_knn": ({"neighbours": 150}, ["implicit", "implicit wider", "scipy", "LensKit", "Cornac"]),
    "ease": ({"penalty": 300}, ["SANSA", "Cornac"]),
    "graph_filter": ({"rank": 256}, ["scipy"]),
    "als": ({"factors": 64, "penalty": 28, "confidence": 8}, ["implicit"]),
}


def iter_rows(context: BenchmarkContext) -> Iterator[list[str]]:
    """Yields the table's header, then a row for each of `COMPARISONS`."""
    yield ["ranker", "tastegraph", "peers", "times faster than the fastest"]
    full_train = (
        api.load(context.data, split="given")
        .build_folds(Split(kind="given", folds=1, test_share=0.1), 0)[0]
        .train
    )
    train, *pairs = split_validation(full_train, 0, False, 0)
    validation = Ratings(*pairs, np.ones(len(pairs[0])), train.user_ids, train.business_ids)
    users = np.arange(train.n_users, dtype=np.int32)
    sparse.save_npz(
        context.scratch_directory / "train.npz",
        sparse.csr_matrix(build_interaction_matrix(train)),
        compressed=False,
    )

    def format_result(seconds: float, lists: IndexArray) -> str:
        validation_users = np.unique(validation.users)
        return (
            f"{seconds:.1f} s, nDCG "
            f"{compute_mean_ndcg(RankedLists(validation_users, lists[validation_users]), validation, 0):.4f}"
        )

    for name, (params, peers) in COMPARISONS.items():
        cells, times = [], []
        for peer in peers if context.peers else []:
            script, function_name = (
                BENCHMARKS_DIRECTORY / "peers/time_rankings.py",
                f"prepare {peer} {name}".lower().replace(" ", "_"),
            )
            output = run_command(
                [
                    context.peers / "bin/python",
                    script,
                    function_name,
                    context.scratch_directory,
                    json.dumps(params),
                ]
            )
            if isinstance(result := json.loads(output.splitlines()[-1]), float):
                times.append(result)
                result = format_result(result, np.load(context.scratch_directory / "lists.npy"))
            cells.append(f"{peer} {result}")
        ranker = api.ranker("timed", model=name, **params)
        seconds, lists = measure_cpu_time(partial(_fit_and_rank, ranker, train, users), timeout=15)
        speedup = f"{min(times) / seconds:.1f}" if times else ""
        yield [f"`{name}`", format_result(seconds, lists), "; ".join(cells), speedup]


def _fit_and_rank(ranker: Ranker, train: Ratings, users: IndexArray) -> IndexArray:
    uncached_train = replace(train)  # the copy has an empty cache
    return compute_top_k_lists(ranker.fit(uncached_train), uncached_train, users, LIST_LENGTH)
