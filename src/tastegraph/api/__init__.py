"""The Python API for notebooks and scripts, which takes and returns external ids. See docs/python.md."""

from tastegraph.api.dataset import Dataset, from_frame, load
from tastegraph.api.entries import method, ranker
from tastegraph.api.fitting import Predictor, fit, fit_ranker, load_recommender
from tastegraph.api.results import RankingResults, Results
from tastegraph.api.studies import StudyOutputs, open_study
from tastegraph.api.sweeps import SweepResults, sweep
from tastegraph.api.validation import cross_validate, cross_validate_rankers
from tastegraph.errors import InputError
from tastegraph.evaluation.list_scores import TopLists
from tastegraph.recommend.recommender import Recommender

__all__ = [
    "Dataset",
    "InputError",
    "Predictor",
    "RankingResults",
    "Recommender",
    "Results",
    "StudyOutputs",
    "SweepResults",
    "TopLists",
    "cross_validate",
    "cross_validate_rankers",
    "fit",
    "fit_ranker",
    "from_frame",
    "load",
    "load_recommender",
    "method",
    "open_study",
    "ranker",
    "sweep",
]
