"""Converts training data from codes to the tables that a command reads."""

import pyarrow as pa

from tastegraph.data.ratings import Ratings
from tastegraph.data.schema import BUSINESSES
from tastegraph.evaluation.folds import lookup_codes


def build_training_table(train: Ratings) -> pa.Table:
    """Returns the content of {train}. It has `date` and `position` only if the data does."""
    columns = {
        "user_id": pa.array(train.user_ids, pa.string()).take(train.users),
        "business_id": pa.array(train.business_ids, pa.string()).take(train.businesses),
        "stars": train.stars,
    }
    if train.timestamps is not None:
        columns["date"] = train.timestamps
    if train.positions is not None:
        columns["position"] = train.positions
    if train.extra_columns is not None:
        columns |= {name: train.extra_columns[name] for name in train.extra_columns.column_names}
    return pa.table(columns)


def build_business_table(train: Ratings, test: pa.Table) -> pa.Table:
    """Returns the content of {businesses}: those in `train` or `test`, or no rows without a business file.

    The other rows of `train.records` would reveal which businesses pass the thresholds after a cutoff.
    """
    if train.records is None:
        return BUSINESSES.empty_table()
    is_included = train.business_counts > 0
    if "business_id" in test.column_names:
        is_included[lookup_codes(test["business_id"], train.business_ids)] = True
    return train.records.filter(is_included)
