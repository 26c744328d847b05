"""Labels the estimators of a cross-validation, and selects the reference among them."""

from collections.abc import Iterable, Mapping, Sequence

from tastegraph.api import entries
from tastegraph.api.variants import Item
from tastegraph.config.messages import build_unknown_name_error
from tastegraph.config.schema import Config
from tastegraph.errors import InputError
from tastegraph.estimators.base import Estimator, make_cache_key
from tastegraph.evaluation.fit_metadata import get_model_label

type EstimatorCollection[E: Estimator] = str | E | Iterable[str | E] | Mapping[str, Item[E]]


def label_estimators[E: Estimator](methods: EstimatorCollection[E]) -> Mapping[str, Item[E]]:
    """Returns `methods` by label. An item of a list is labeled with its name or its model's."""
    if isinstance(methods, Mapping) and methods:
        return methods
    items = list(methods) if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
    if any(isinstance(item, Mapping) and item for item in items):
        raise InputError("An entry needs a label: pass a mapping such as {'mine': {'model': ...}}.")
    items_by_label = {item if isinstance(item, str) else get_model_label(item): item for item in items}
    if not items_by_label or len(items_by_label) < len(items):
        raise InputError("Pass one or more methods with distinct names, or a mapping from labels to methods.")
    return items_by_label


def select_reference_label[E: Estimator](
    reference: str | None,
    models: Mapping[str, E],
    default_names: Sequence[str],
    base_class: type[E],
    config: Config,
) -> str | None:
    """Returns `reference`, or else the label of the first of `default_names` that is among `models`.

    A default matches by label, or by cache key if it has another label.
    """
    if reference is not None:
        if reference not in models:
            raise build_unknown_name_error("reference", "label", reference, models)
        return reference
    labels = {make_cache_key(model): label for label, model in reversed(list(models.items()))}
    candidates = (
        name
        if name in models
        else labels.get(make_cache_key(entries.build_named_estimator(name, base_class, config)))
        for name in default_names
    )
    return next(filter(None, candidates), None)
