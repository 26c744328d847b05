"""Geographic ranking by a kernel density estimate of the locations that the user has rated."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.errors import NotApplicableError
from tastegraph.estimators.parameter_types import Positive, UnitInterval
from tastegraph.numerics.arrays import FloatArray
from tastegraph.rankers.diffusion import DiffusionRanker
from tastegraph.rankers.history import Histories

EARTH_RADIUS_KM = 6371.0
GRID_CELLS_PER_BANDWIDTH = 3
KERNEL_CUTOFF = 5  # in multiples of `distance_km`; beyond it the kernel is below 0.01 and is set to 0


@dataclass(kw_only=True)
class GeoProximity(DiffusionRanker):
    """Lists the businesses near those that the user has rated.

    The score is the user's fraction of the ratings around a business, weighted by the kernel
    exp(-km / distance_km). Businesses are pooled in grid cells, so the model's size depends on the area
    covered and not on the density of businesses.

    Attributes:
        distance_km: The kernel bandwidth, in kilometers.
        graded: Whether to weight each rating by `compute_preference`.
        half_life: The half-life of a rating's weight in days, or None for no decay.
        decay: The factor on a rating's weight for each later rating of the user, or None to ignore the order.
    """

    distance_km: Positive = 3.0
    graded: bool = False  # a low rating is still evidence of the user's location
    half_life: Positive | None = None
    decay: UnitInterval | None = None

    required_tables = ("businesses",)
    link_type = "area"
    model_key = "nearby"

    def _fit(self, train: Ratings) -> None:
        from scipy.spatial import KDTree

        points = compute_positions(train) / self.distance_km
        located_businesses = np.flatnonzero(np.isfinite(points).all(axis=1))
        if not len(located_businesses):
            raise NotApplicableError("it needs the businesses' coordinates, and the data has none")
        cell_indices = np.unique(
            np.floor(points[located_businesses] * GRID_CELLS_PER_BANDWIDTH), axis=0, return_inverse=True
        )[1]
        cell_matrix = csr_array(
            (np.ones(len(cell_indices)), (located_businesses, cell_indices)),
            (len(points), cell_indices.max() + 1),
        )
        centroid_tree = KDTree(cell_matrix.T @ np.nan_to_num(points) / cell_matrix.sum(axis=0)[:, None])
        pairs = centroid_tree.sparse_distance_matrix(centroid_tree, KERNEL_CUTOFF, output_type="ndarray")
        kernel = csr_array((np.exp(-pairs["v"]), (pairs["i"], pairs["j"])))
        normalizers = kernel @ (cell_matrix.T @ train.business_counts)
        self.set_operators(train, cell_matrix, kernel, cell_matrix.T / normalizers[:, None])

    def compute_weights(self, histories: Histories) -> FloatArray:
        """Returns the rating weights of `histories`, with 0 for a chain rating, which has no one location."""
        return super().compute_weights(histories) * (histories.weights == 1)


def compute_positions(train: Ratings) -> FloatArray:
    """Returns Cartesian positions (n_businesses, 3) in kilometers, with NaN for missing coordinates."""
    return convert_to_cartesian(
        *(np.array(train.get_business_attribute(key), float) for key in ("latitude", "longitude"))
    )


def convert_to_cartesian(latitudes: FloatArray, longitudes: FloatArray) -> FloatArray:
    """Converts `latitudes` and `longitudes` (n,) in degrees to Earth-centered points (n, 3) in kilometers."""
    phi, theta = np.radians(latitudes), np.radians(longitudes)
    return EARTH_RADIUS_KM * np.c_[np.cos(phi) * np.cos(theta), np.cos(phi) * np.sin(theta), np.sin(phi)]
