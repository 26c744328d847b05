"""The built-in estimators, by the `model` key of a config entry.

Classes are named as "module:Class", so importing this module loads none. No fitting job imports it, so
registering a model refits no other. Each class repeats its key as `model_key`, for the outputs of those jobs.
"""

from collections.abc import Mapping
from typing import NamedTuple


class ModelRegistry(NamedTuple):
    """The classes of one config section."""

    base: str  # the required base class of a user's estimator
    tuner: str  # wraps an entry that has `tune`
    models: Mapping[str, str]  # model key -> class path


METHODS = ModelRegistry(
    base="tastegraph.models.base:Model",
    tuner="tastegraph.models.tuning:TunedPredictor",
    models={
        "baseline": "tastegraph.models.baselines.bias_model:BiasModel",
        "cluster_walk": "tastegraph.models.walks.clustered_random_walk:ClusteredRandomWalk",
        "command": "tastegraph.external.estimators:CommandModel",
        "cuisine_neighbours": "tastegraph.models.neighborhood.cuisine_knn:CuisineKNN",
        "factor_machine": "tastegraph.models.factors.factorization_machine:BayesianFactorizationMachine",
        "means": "tastegraph.models.baselines.mean_predictor:MeanPredictor",
        "neighbours": "tastegraph.models.neighborhood.user_knn:UserKNN",
        "regressor": "tastegraph.models.regressor:SklearnRegressor",
        "stack": "tastegraph.models.ensemble.stacking:StackingRegressor",
        "svd": "tastegraph.models.factors.explicit_als:ExplicitALS",
        "text_sentiment": "tastegraph.models.text.sentiment:TextSentiment",
        "text_topics": "tastegraph.models.text.topics:TextTopics",
        "walk": "tastegraph.models.walks.random_walk:RandomWalk",
    },
)
RANKERS = ModelRegistry(
    base="tastegraph.rankers.base:Ranker",
    tuner="tastegraph.rankers.tuning:TunedRanker",
    models={
        "als": "tastegraph.rankers.factors.als:ImplicitALS",
        "blend": "tastegraph.rankers.hybrid.hybrid_ranker:HybridRanker",
        "bpr": "tastegraph.rankers.factors.bpr:BayesianPersonalizedRanking",
        "by_stars": "tastegraph.rankers.hybrid.predicted_rating:PredictedRatingRanker",
        "command": "tastegraph.external.estimators:CommandRanker",
        "ease": "tastegraph.rankers.linear.ease:EASE",
        "embedding": "tastegraph.rankers.factors.graph_embedding:GraphEmbedding",
        "forecast": "tastegraph.rankers.popularity.forecast:PopularityForecast",
        "graph_filter": "tastegraph.rankers.linear.graph_filter:GraphFilter",
        "item_knn": "tastegraph.rankers.neighborhood.item_knn:ItemKNN",
        "markov": "tastegraph.rankers.sequential.markov:MarkovChain",
        "nearby": "tastegraph.rankers.content.geo_proximity:GeoProximity",
        "popularity": "tastegraph.rankers.popularity.most_popular:Popularity",
        "same_kind": "tastegraph.rankers.content.category_similarity:CategorySimilarity",
        "same_period": "tastegraph.rankers.content.temporal_cooccurrence:TemporalCooccurrence",
        "sequence_embedding": "tastegraph.rankers.sequential.sequence_embedding:SequenceEmbedding",
        "similar_text": "tastegraph.rankers.content.similar_text:TextSimilarity",
        "similar_users": "tastegraph.rankers.neighborhood.user_knn:UserKNN",
        "spreading": "tastegraph.rankers.neighborhood.rp3beta:RP3beta",
        "trending": "tastegraph.rankers.popularity.time_decayed:TimeDecayedPopularity",
    },
)
REGISTRIES = {"methods": METHODS, "rankers": RANKERS}  # by config section
MODEL_KEYS = {path: key for registry in REGISTRIES.values() for key, path in registry.models.items()}
