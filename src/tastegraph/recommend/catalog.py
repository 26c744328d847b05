"""The business attributes that filtering, entity resolution and explanations use."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.data.business.chains import assign_chains
from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.rankers.content.category_similarity import get_informative_categories
from tastegraph.rankers.content.geo_proximity import EARTH_RADIUS_KM, compute_positions


@dataclass(kw_only=True, repr=False)
class Catalog:
    """Business attributes as columns of length n_businesses, by business code. A missing value is None."""

    ids: list[str]
    names: list[str | None]
    addresses: list[str | None]
    cities: list[str | None]
    cuisines: list[str | None]
    families: list[str | None]
    categories: list[list[str]]  # in ascending order of frequency
    prices: list[int | None]
    chain_ids: IndexArray  # equal for all branches of a chain
    is_open: BoolArray  # also True if the status is missing
    positions: FloatArray  # shape (n_businesses, 3): Cartesian coordinates in km, NaN if missing
    rating_counts: np.ndarray
    mean_stars: FloatArray

    @classmethod
    def from_ratings(cls, train: Ratings) -> Self:
        """Builds the catalog from the business records and rating statistics of `train`."""
        get_column = train.get_business_attribute
        names, categories = get_column("name"), get_informative_categories(train)
        return cls(
            ids=list(map(str, train.business_ids)),
            names=names,
            addresses=list(map(_extract_street, get_column("address"), get_column("city"), strict=True)),
            cities=get_column("city"),
            cuisines=get_column("cuisine"),
            families=get_column("family"),
            categories=categories,
            prices=get_column("price"),
            chain_ids=assign_chains(names, categories),
            is_open=np.array([flag is not False for flag in get_column("is_open")]),
            positions=compute_positions(train),
            rating_counts=train.business_counts,
            mean_stars=train.business_means,
        )

    @property
    def candidate_mask(self) -> BoolArray:
        """A new mask of shape (n_businesses,): the businesses that are open and have at least one rating."""
        return self.is_open & (self.rating_counts > 0)

    def get_label(self, code: int) -> str:
        """Returns the name of business `code`, or its id if the name is missing."""
        return self.names[code] or self.ids[code]

    def compute_distances_km(
        self, point: FloatArray, codes: IndexArray | int | slice = slice(None)
    ) -> FloatArray:
        """Returns the great-circle distance in km from `point` to each business in `codes`.

        `point` has shape (3,), like a row of `positions`. A distance is NaN if either position is missing.
        """
        chord_km = np.linalg.norm(self.positions[codes] - point, axis=-1)
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord_km / (2 * EARTH_RADIUS_KM), 1))


def _extract_street(address: str | None, city: str | None) -> str | None:
    """Strips the ", city, state postcode" suffix of older data from `address`; `city` is shown separately."""
    return address and address.partition(f", {city}, ")[0]
