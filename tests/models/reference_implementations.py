"""Dense, unoptimized implementations of the formulas in docs/methods.md.

`ratings` is always a matrix (users, businesses) in which NaN marks a missing rating.
"""

import numpy as np

EPSILON = 1e-12


def compute_means(ratings):
    """Returns the global mean, the user means and the business means. A cold node gets the global mean."""
    global_mean = np.nanmean(ratings)

    def compute_row_means(rows):
        return np.array([global_mean if np.isnan(row).all() else np.nanmean(row) for row in rows])

    return global_mean, compute_row_means(ratings), compute_row_means(ratings.T)


def predict_user_mean(ratings):
    """Returns the user's mean for every pair."""
    return np.broadcast_to(compute_means(ratings)[1][:, None], ratings.shape)


def predict_naive_baseline(ratings):
    """Returns mean(u) + mean(b) - mu for every pair."""
    global_mean, user_means, business_means = compute_means(ratings)
    return user_means[:, None] + business_means - global_mean


def label_components(ratings):
    """Returns the connected component of each user, then of each business."""
    node_count = sum(ratings.shape)
    adjacency = np.eye(node_count)
    adjacency[: len(ratings), len(ratings) :] = ~np.isnan(ratings)
    return (np.linalg.matrix_power(adjacency + adjacency.T, node_count) > 0).argmax(axis=1)


def predict_bias_model(ratings, user_penalty=0, business_penalty=0):
    """Returns the predictions of the bias model for every pair."""
    user_count, global_mean = len(ratings), np.nanmean(ratings)
    users, businesses = np.nonzero(~np.isnan(ratings))
    design = np.hstack([np.eye(user_count)[users], np.eye(ratings.shape[1])[businesses]])
    ridge = np.diag(np.sqrt([user_penalty] * user_count + [business_penalty] * ratings.shape[1]))
    target = np.concatenate([ratings[users, businesses] - global_mean, np.zeros(len(ridge))])
    biases = np.linalg.lstsq(np.vstack([design, ridge]), target, rcond=None)[0]
    if user_penalty == business_penalty == 0:
        components, sign = label_components(ratings), np.where(np.arange(len(biases)) < user_count, 1, -1)
        for label in set(components[users]):
            biases -= (components == label) * sign * biases[users][components[users] == label].mean()
    return global_mean + biases[:user_count, None] + biases[user_count:]


def compute_similarities(ratings, similarity_type):
    """Returns the similarity matrix (users, users) of `similarity_type`."""
    similarities, user_means = np.zeros((len(ratings), len(ratings))), compute_means(ratings)[1]
    for user, neighbor in np.ndindex(similarities.shape):
        is_corated = ~np.isnan(ratings[user]) & ~np.isnan(ratings[neighbor])
        if not is_corated.any():
            continue
        x, y = ratings[user, is_corated], ratings[neighbor, is_corated]
        if similarity_type == "cosine":
            similarities[user, neighbor] = (
                x @ y / np.sqrt(np.nansum(ratings[user] ** 2) * np.nansum(ratings[neighbor] ** 2))
            )
        elif similarity_type == "pearson":
            x, y = x - user_means[user], y - user_means[neighbor]
            norms = np.linalg.norm(x), np.linalg.norm(y)
            similarities[user, neighbor] = 0 if min(norms) < EPSILON else x @ y / np.prod(norms)
        else:
            distance = np.mean((x - y) ** 2)
            similarities[user, neighbor] = distance if similarity_type == "distance" else 1 / (1 + distance)
    return similarities


def compute_power(ratings, steps=2, decay=0.5):
    """Returns the recommendation power (users, users) of walks of up to `steps` steps."""

    def normalize_rows(matrix):
        return np.array([row / row.sum() if row.any() else row for row in matrix])

    transitions = normalize_rows(np.nan_to_num(ratings)) @ normalize_rows(np.nan_to_num(ratings).T)
    terms = range(steps // 2)
    return sum(decay**j * np.linalg.matrix_power(transitions, j + 1) for j in terms) / sum(
        decay**j for j in terms
    )


def predict_neighborhood(ratings, similarities, baseline, normalize=True, shrinkage=0):
    """Returns the values and fallback flags of a neighborhood model for every pair."""
    values, fallback = np.array(baseline), np.zeros(ratings.shape, bool)
    for user, business in np.ndindex(ratings.shape):
        raters = np.flatnonzero(~np.isnan(ratings[:, business]))
        total = sum(
            similarities[user, neighbor] * (ratings[neighbor, business] - baseline[neighbor, business])
            for neighbor in raters
        )
        weight = sum(abs(similarities[user, neighbor]) for neighbor in raters)
        if weight < EPSILON:
            fallback[user, business] = True
        else:
            values[user, business] += total / (weight + shrinkage) if normalize else total
    return values, fallback


def run_kmeans(ratings, seed_users):
    """Returns each user's cluster from k-means, initialized with `seed_users`."""
    power, cluster_count = compute_power(ratings), len(seed_users)
    labels = np.full(len(ratings), cluster_count)
    labels[seed_users] = range(cluster_count)

    def find_best_cluster(node):
        scores = np.array(
            [
                power[node, labels == cluster].mean() if (labels == cluster).any() else 0
                for cluster in range(cluster_count)
            ]
        )
        return np.argmax(scores >= scores.max() * (1 - 1e-12)) if scores.max() > 0 else cluster_count

    labels[:] = [find_best_cluster(node) for node in range(len(ratings))]
    for _ in range(29):
        previous_labels = labels.copy()
        for node in range(len(ratings)):
            labels[node] = find_best_cluster(node)
        if (labels == previous_labels).all():
            break
    return labels


def cluster_rows(ratings, cluster_count, seed=0):
    """Returns each user's cluster, or singleton clusters if `cluster_count` disables clustering."""
    rated_users = np.flatnonzero(~np.isnan(ratings).all(axis=1))
    if cluster_count == 0 or cluster_count >= len(rated_users):
        return np.arange(len(ratings))
    return run_kmeans(ratings, np.random.default_rng(seed).choice(rated_users, cluster_count, replace=False))


def coarsen_matrix(ratings, rows, columns):
    """Returns the mean rating of each pair of groups, from the group labels `rows` and `columns`."""
    table = np.full((max(rows) + 1, max(columns) + 1), np.nan)
    for i, j in np.ndindex(table.shape):
        cell = ratings[np.ix_(rows == i, columns == j)]
        if not np.isnan(cell).all():
            table[i, j] = np.nanmean(cell)
    return table


def predict_on_groups(ratings, rows, columns, formula):
    """Applies `formula` to the coarsened table, and expands its results to the original pairs."""
    return [matrix[np.ix_(rows, columns)] for matrix in formula(coarsen_matrix(ratings, rows, columns))]


def run_als(ratings, business_factors, penalty, iterations):
    """Returns the predictions of ALS from the initial `business_factors`, and each iteration's objective."""
    global_mean = np.nanmean(ratings)

    def solve_factors(targets, fixed):
        solved = np.zeros((len(targets), fixed.shape[1]))
        for i, row in enumerate(targets):
            if (is_rated := ~np.isnan(row)).any():
                ridge = penalty * is_rated.sum() * np.eye(fixed.shape[1])
                solved[i] = np.linalg.solve(
                    fixed[is_rated].T @ fixed[is_rated] + ridge, fixed[is_rated].T @ row[is_rated]
                )
        return solved

    objectives, is_rated = [], ~np.isnan(ratings)
    for _ in range(iterations):
        user_factors = solve_factors(ratings - global_mean, business_factors)
        business_factors = solve_factors(ratings.T - global_mean, user_factors)
        weighted_norm = is_rated.sum(1) @ (user_factors**2).sum(1) + is_rated.sum(0) @ (
            business_factors**2
        ).sum(1)
        objectives.append(
            np.nansum((ratings - global_mean - user_factors @ business_factors.T) ** 2)
            + penalty * weighted_norm
        )
    return global_mean + user_factors @ business_factors.T, np.array(objectives)


def compute_clustering_coefficient(ratings):
    """Returns the mean bipartite clustering coefficient of the nodes with ratings."""
    coefficients = []
    for side in (ratings, ratings.T):
        neighbor_sets = [set(np.flatnonzero(~np.isnan(row))) for row in side if not np.isnan(row).all()]
        for i, neighbors in enumerate(neighbor_sets):
            overlaps = [
                len(neighbors & other_neighbors) / len(neighbors | other_neighbors)
                for j, other_neighbors in enumerate(neighbor_sets)
                if j != i and neighbors & other_neighbors
            ]
            coefficients.append(np.mean(overlaps) if overlaps else 0)
    return np.mean(coefficients)
