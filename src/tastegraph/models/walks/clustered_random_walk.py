"""Sawant's clustered and hybrid methods: walks on the graph of clusters."""

from dataclasses import dataclass
from typing import ClassVar

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import Count
from tastegraph.models.neighborhood.coarsening import Grouping
from tastegraph.models.walks.power_kmeans import cluster_users
from tastegraph.models.walks.random_walk import RandomWalk


@dataclass(kw_only=True)
class ClusteredRandomWalk(RandomWalk):
    """Corrects a baseline by random walks between clusters of users and clusters of businesses.

    This is Sawant's clustered method, or with `steps` above 2 the hybrid method.

    Attributes:
        user_clusters: The number of user clusters. 0 disables their clustering.
        business_clusters: The number of business clusters. 0 disables their clustering.
        seed: The seed that selects the initial cluster members.
    """

    user_clusters: Count = 0
    business_clusters: Count = 0
    seed: Count = 0

    estimated_seconds = 0.5
    disabled_at_zero = ("user_clusters", "business_clusters")
    # One job of a sweep takes a fixed range of this width, so that a new count reruns only its range.
    sweep_batch_widths: ClassVar[dict[str, int]] = {"user_clusters": 250, "business_clusters": 250}
    model_key = "cluster_walk"

    def build_grouping(self, train: Ratings) -> Grouping:
        """Clusters the users and the businesses of `train`, and sets `convergence_`."""
        results = {
            "users": cluster_users(train, self.user_clusters, self.seed),
            "businesses": cluster_users(train.transposed, self.business_clusters, self.seed),
        }
        clustered = {side: clustering for side, clustering in results.items() if clustering is not None}
        self.convergence_ = {
            side: (clustering.iterations, clustering.converged) for side, clustering in clustered.items()
        }
        return Grouping(**{side: clustering.labels for side, clustering in clustered.items()})
