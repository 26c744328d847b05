"""The classes and fields that `recommender.npz` stores.

Every `stored` string is part of the file format: changing one, or the meaning of its value, requires a new
`FORMAT_VERSION` and a migration. To rename or move a Python class or attribute, edit only `import_path`,
`attribute` and `transient_attributes`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

# Format 3 adds classes, and keys that are `Presence.UNLESS_NONE`. So a file of format 2 loads as a model
# without an order, and needs no other migration.
FORMAT_VERSION = 3


class SchemaMismatchError(RuntimeError):
    """The attributes of an instance differ from those that its `ClassSchema` declares."""


class Presence(Enum):
    """When the stored state contains the key of a field."""

    ALWAYS = auto()  # None is stored as null
    UNLESS_NONE = auto()  # a missing key loads as None, not as the default of the class
    IF_SET = auto()  # only some hyperparameters create the attribute; a missing key leaves it unset


@dataclass(frozen=True, kw_only=True)
class Field:
    """Maps the key `stored` in the file to the Python attribute `attribute`."""

    stored: str
    attribute: str
    presence: Presence = Presence.ALWAYS


@dataclass(frozen=True, kw_only=True)
class ClassSchema:
    """Maps the class tag `stored` in the file to the Python class at `import_path` ("module:Class")."""

    stored: str
    import_path: str
    fields: tuple[Field, ...]
    transient_attributes: tuple[str, ...] = ()  # not needed for scoring, so not stored

    def extract_state(self, instance: object) -> dict[str, Any]:
        """Returns the field values of `instance` by stored key.

        Raises `SchemaMismatchError` if an attribute is missing, or is neither a field, a transient
        attribute nor a cached property.
        """
        attributes = vars(instance)
        declared = {field.attribute for field in self.fields}.union(self.transient_attributes)
        required = {field.attribute for field in self.fields if field.presence is not Presence.IF_SET}
        missing = sorted(required - attributes.keys())
        undeclared = sorted(
            name
            for name in attributes.keys() - declared
            if not isinstance(getattr(type(instance), name, None), cached_property)
        )
        if missing or undeclared:
            raise SchemaMismatchError(
                f"{self.import_path} does not match its schema in {__name__}: "
                f"missing attributes {missing}, undeclared attributes {undeclared}."
            )
        return {
            field.stored: attributes[field.attribute]
            for field in self.fields
            if field.attribute in attributes
            and not (field.presence is Presence.UNLESS_NONE and attributes[field.attribute] is None)
        }

    def restore_instance(self, state: Mapping[str, Any]) -> Any:
        """Imports the class and builds an instance from `state`, by stored key, without calling `__init__`.

        Raises `ValueError` if `state` has an unknown key or lacks a required one.
        """
        if unknown := sorted(state.keys() - {field.stored for field in self.fields}):
            raise ValueError(f"the state of {self.stored} has the unknown keys {unknown}")
        instance: Any = object.__new__(resolve_name(self.import_path))
        for field in self.fields:
            if field.stored in state or field.presence is Presence.UNLESS_NONE:
                vars(instance)[field.attribute] = state.get(field.stored)
            elif field.presence is Presence.ALWAYS:
                raise ValueError(f"the state of {self.stored} lacks the key {field.stored!r}")
        return instance


# The fields that the rankers' base classes set.
HISTORY_FIELDS = (
    Field(stored="scale_", attribute="scale_"),
    Field(stored="rated_", attribute="warm_mask_"),
    Field(stored="histories_", attribute="histories_"),
    Field(stored="days_", attribute="days_"),
    Field(stored="lags_", attribute="lags_", presence=Presence.UNLESS_NONE),
)
DIFFUSION_FIELDS = (
    *HISTORY_FIELDS,
    Field(stored="hops_", attribute="operators_"),
)
FACTOR_FIELDS = (
    *HISTORY_FIELDS,
    Field(stored="factors_", attribute="factors_"),
    Field(stored="moments_", attribute="moments_"),
)
FILTER_FIELDS = (
    *HISTORY_FIELDS,
    Field(stored="hops_", attribute="operators_"),
    Field(stored="coefficients_", attribute="coefficients_"),
    Field(stored="left_", attribute="left_factors_"),
    Field(stored="right_", attribute="right_factors_"),
)

# The only classes that a file may contain. Loading imports only those that the file does contain.
CLASS_SCHEMAS = (
    ClassSchema(
        stored="Recommender",
        import_path="tastegraph.recommend.recommender:Recommender",
        fields=(
            Field(stored="ranker", attribute="ranker"),
            Field(stored="catalogue", attribute="catalog"),
            Field(stored="user_ids", attribute="user_ids"),
            Field(stored="histories", attribute="histories"),
            Field(stored="scale", attribute="scale"),
            Field(stored="relevant_stars", attribute="relevant_stars"),
            Field(stored="business_stars", attribute="business_stars"),
            Field(stored="user_penalty", attribute="user_regularization"),
            Field(stored="term_index", attribute="term_index", presence=Presence.UNLESS_NONE),
        ),
        transient_attributes=("term_index_factory",),
    ),
    ClassSchema(
        stored="TermIndex",
        import_path="tastegraph.recommend.search.term_index:TermIndex",
        fields=(
            Field(stored="stems", attribute="stems"),
            Field(stored="spellings", attribute="spellings"),
            Field(stored="term_keys", attribute="term_keys"),
            Field(stored="indptr", attribute="indptr"),
            Field(stored="businesses", attribute="businesses"),
            Field(stored="percentages", attribute="percentages"),
            Field(stored="review_counts", attribute="review_counts"),
        ),
    ),
    ClassSchema(
        stored="Catalogue",
        import_path="tastegraph.recommend.catalog:Catalog",
        fields=(
            Field(stored="ids", attribute="ids"),
            Field(stored="names", attribute="names"),
            Field(stored="addresses", attribute="addresses"),
            Field(stored="cities", attribute="cities"),
            Field(stored="cuisines", attribute="cuisines"),
            Field(stored="families", attribute="families"),
            Field(stored="categories", attribute="categories"),
            Field(stored="prices", attribute="prices"),
            Field(stored="chains", attribute="chain_ids"),
            Field(stored="is_open", attribute="is_open"),
            Field(stored="positions", attribute="positions"),
            Field(stored="counts", attribute="rating_counts"),
            Field(stored="means", attribute="mean_stars"),
        ),
    ),
    ClassSchema(
        stored="Hop",
        import_path="tastegraph.rankers.products:SparseOperator",
        fields=(Field(stored="matrix", attribute="matrix"),),
    ),
    ClassSchema(
        stored="Devotion",
        import_path="tastegraph.rankers.hybrid.category_affinity:CategoryAffinity",
        fields=(
            Field(stored="members", attribute="category_matrix"),
            Field(stored="usual", attribute="category_priors"),
            Field(stored="weights", attribute="weights"),
        ),
    ),
    ClassSchema(
        stored="Network",
        import_path="tastegraph.rankers.hybrid.reranker:MLPReranker",
        fields=(
            Field(stored="hidden", attribute="hidden_weights"),
            Field(stored="output", attribute="output_weights"),
            Field(stored="linear", attribute="linear_weights"),
        ),
    ),
    ClassSchema(
        stored="SequenceFeatures",
        import_path="tastegraph.rankers.hybrid.sequence_features:SequenceFeatures",
        fields=(
            Field(stored="rating_keys", attribute="rating_keys"),
            Field(stored="first_day", attribute="first_day"),
            Field(stored="day_count", attribute="day_count"),
        ),
    ),
    ClassSchema(
        stored="Als",
        import_path="tastegraph.rankers.factors.als:ImplicitALS",
        fields=(
            *FACTOR_FIELDS,
            Field(stored="factors", attribute="factors", presence=Presence.UNLESS_NONE),
            Field(stored="penalty", attribute="penalty"),
            Field(stored="confidence", attribute="confidence"),
            Field(stored="penalty_ratio", attribute="penalty_ratio", presence=Presence.UNLESS_NONE),
            Field(stored="rounds", attribute="rounds"),
            Field(stored="graded", attribute="graded"),
            Field(stored="seed", attribute="seed"),
            Field(stored="gram_", attribute="gram_"),
        ),
    ),
    ClassSchema(
        stored="Blend",
        import_path="tastegraph.rankers.hybrid.hybrid_ranker:HybridRanker",
        fields=(
            *HISTORY_FIELDS,
            Field(stored="candidates", attribute="candidates"),
            Field(stored="caution", attribute="caution"),
            Field(stored="discovery", attribute="discovery"),
            Field(stored="devotion", attribute="devotion"),
            Field(stored="prior_ratings", attribute="prior_ratings"),
            Field(stored="relevant_stars", attribute="relevant_stars", presence=Presence.UNLESS_NONE),
            Field(stored="poor_stars", attribute="poor_stars", presence=Presence.UNLESS_NONE),
            Field(stored="temporal", attribute="temporal"),
            Field(stored="seed", attribute="seed"),
            Field(stored="reads_calendar", attribute="uses_absolute_dates"),
            Field(stored="parts_", attribute="components_"),
            Field(stored="weights_", attribute="weights_"),
            Field(stored="standing_", attribute="item_priors_"),
            Field(stored="penalties_", attribute="penalties_"),
            Field(stored="devotion_", attribute="category_affinity_"),
            Field(stored="network_", attribute="reranker_"),
            Field(stored="sequence_features_", attribute="sequence_features_", presence=Presence.UNLESS_NONE),
            Field(stored="counts_", attribute="counts_", presence=Presence.IF_SET),
            Field(stored="facts_", attribute="item_features_", presence=Presence.IF_SET),
        ),
        transient_attributes=("parts", "text", "component_searches"),
    ),
    ClassSchema(
        stored="Ease",
        import_path="tastegraph.rankers.linear.ease:EASE",
        fields=(
            *FILTER_FIELDS,
            Field(stored="penalty", attribute="penalty"),
            Field(stored="exact_up_to", attribute="exact_up_to"),
            Field(stored="rank", attribute="rank"),
            Field(stored="inverse_", attribute="gram_inverse_"),
            Field(stored="diagonal_", attribute="diagonal_"),
        ),
    ),
    ClassSchema(
        stored="Embedding",
        import_path="tastegraph.rankers.factors.graph_embedding:GraphEmbedding",
        fields=(
            *FACTOR_FIELDS,
            Field(stored="factors", attribute="factors", presence=Presence.UNLESS_NONE),
            Field(stored="temperature", attribute="temperature", presence=Presence.UNLESS_NONE),
            Field(stored="steps", attribute="steps"),
            Field(stored="seed", attribute="seed"),
            Field(stored="inputs_", attribute="input_embeddings_"),
        ),
    ),
    ClassSchema(
        stored="Forecast",
        import_path="tastegraph.rankers.popularity.forecast:PopularityForecast",
        fields=(
            *HISTORY_FIELDS,
            Field(stored="relevant_stars", attribute="relevant_stars", presence=Presence.UNLESS_NONE),
            Field(stored="logits_", attribute="logits_"),
        ),
    ),
    ClassSchema(
        stored="GraphFilter",
        import_path="tastegraph.rankers.linear.graph_filter:GraphFilter",
        fields=(
            *FILTER_FIELDS,
            Field(stored="rank", attribute="rank", presence=Presence.UNLESS_NONE),
            Field(stored="decay", attribute="decay", presence=Presence.UNLESS_NONE),
        ),
        transient_attributes=("walk", "low_rank"),
    ),
    ClassSchema(
        stored="ItemKnn",
        import_path="tastegraph.rankers.neighborhood.item_knn:ItemKNN",
        fields=(
            *DIFFUSION_FIELDS,
            Field(stored="neighbours", attribute="neighbours"),
            Field(stored="power", attribute="power"),
            Field(stored="normalise", attribute="normalise"),
            Field(stored="offsets_", attribute="biases_"),
        ),
        transient_attributes=("similarity",),
    ),
    ClassSchema(
        stored="Markov",
        import_path="tastegraph.rankers.sequential.markov:MarkovChain",
        fields=(
            *DIFFUSION_FIELDS,
            Field(stored="decay", attribute="decay"),
            Field(stored="gap_decay", attribute="gap_decay"),
            Field(stored="max_gap", attribute="max_gap"),
            Field(stored="backward", attribute="backward"),
            Field(stored="alpha", attribute="alpha"),
            Field(stored="beta", attribute="beta"),
            Field(stored="graded", attribute="graded"),
        ),
    ),
    ClassSchema(
        stored="Nearby",
        import_path="tastegraph.rankers.content.geo_proximity:GeoProximity",
        fields=(
            *DIFFUSION_FIELDS,
            Field(stored="distance_km", attribute="distance_km"),
            Field(stored="decay", attribute="decay", presence=Presence.UNLESS_NONE),
            Field(stored="graded", attribute="graded"),
            Field(stored="half_life", attribute="half_life", presence=Presence.UNLESS_NONE),
        ),
    ),
    ClassSchema(
        stored="Popularity",
        import_path="tastegraph.rankers.popularity.most_popular:Popularity",
        fields=(
            *HISTORY_FIELDS,
            Field(stored="counts_", attribute="counts_"),
        ),
    ),
    ClassSchema(
        stored="SameKind",
        import_path="tastegraph.rankers.content.category_similarity:CategorySimilarity",
        fields=(
            *DIFFUSION_FIELDS,
            Field(stored="decay", attribute="decay", presence=Presence.UNLESS_NONE),
            Field(stored="graded", attribute="graded"),
        ),
    ),
    ClassSchema(
        stored="SamePeriod",
        import_path="tastegraph.rankers.content.temporal_cooccurrence:TemporalCooccurrence",
        fields=(
            *HISTORY_FIELDS,
            Field(stored="span_days", attribute="span_days"),
            Field(stored="decay", attribute="decay", presence=Presence.UNLESS_NONE),
            Field(stored="first_day_", attribute="first_day_"),
            Field(stored="period_days_", attribute="bin_width_days_"),
            Field(stored="table_", attribute="bin_scores_"),
        ),
    ),
    ClassSchema(
        stored="SequenceEmbedding",
        import_path="tastegraph.rankers.sequential.sequence_embedding:SequenceEmbedding",
        fields=(
            *FACTOR_FIELDS,
            Field(stored="factors", attribute="factors", presence=Presence.UNLESS_NONE),
            Field(stored="temperature", attribute="temperature"),
            Field(stored="steps", attribute="steps", presence=Presence.UNLESS_NONE),
            Field(stored="seed", attribute="seed"),
            Field(stored="encoder_weights_", attribute="encoder_weights_"),
            Field(stored="log_priors_", attribute="log_priors_"),
        ),
    ),
    ClassSchema(
        stored="SimilarText",
        import_path="tastegraph.rankers.content.similar_text:TextSimilarity",
        fields=(
            *FACTOR_FIELDS,
            Field(stored="factors", attribute="factors"),
            Field(stored="graded", attribute="graded"),
            Field(stored="half_life", attribute="half_life", presence=Presence.UNLESS_NONE),
            Field(stored="seed", attribute="seed"),
        ),
    ),
    ClassSchema(
        stored="SimilarUsers",
        import_path="tastegraph.rankers.neighborhood.user_knn:UserKNN",
        fields=(
            *DIFFUSION_FIELDS,
            Field(stored="power", attribute="power"),
        ),
    ),
    ClassSchema(
        stored="Spreading",
        import_path="tastegraph.rankers.neighborhood.rp3beta:RP3beta",
        fields=(
            *DIFFUSION_FIELDS,
            Field(stored="alpha", attribute="alpha"),
            Field(stored="beta", attribute="beta"),
            Field(stored="decay", attribute="decay", presence=Presence.UNLESS_NONE),
            Field(stored="graded", attribute="graded"),
            Field(stored="half_life", attribute="half_life", presence=Presence.UNLESS_NONE),
        ),
    ),
    ClassSchema(
        stored="Trending",
        import_path="tastegraph.rankers.popularity.time_decayed:TimeDecayedPopularity",
        fields=(
            *HISTORY_FIELDS,
            Field(stored="half_life", attribute="half_life"),
            Field(stored="counts_", attribute="counts_"),
        ),
    ),
)
SCHEMAS_BY_TAG = {schema.stored: schema for schema in CLASS_SCHEMAS}
SCHEMAS_BY_IMPORT_PATH = {schema.import_path: schema for schema in CLASS_SCHEMAS}


def find_schema(instance: object) -> ClassSchema | None:
    """Returns the schema of the exact class of `instance`, or None. A subclass does not inherit a schema."""
    return SCHEMAS_BY_IMPORT_PATH.get(f"{type(instance).__module__}:{type(instance).__qualname__}")
