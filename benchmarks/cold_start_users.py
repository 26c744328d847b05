"""Evaluates cold-start recommendations on users who are held out of the training set.

python benchmarks/cold_start_users.py DATA              the first table in docs/recommending.md
python benchmarks/cold_start_users.py DATA --later      the second
python benchmarks/cold_start_users.py DATA --develop    either table on the development users
"""

from collections.abc import Iterator
from dataclasses import replace

import click
import numpy as np
import pandas as pd

from tastegraph import api as tg
from tastegraph.recommend.query.dataframes import build_request

MIN_USER_RATINGS = 15
QUERY_SIZES = (3, 5, 10)
SINGLE_CUISINE_LABEL = "3 liked, of one cuisine"
FOLD_COUNT = 2  # each fold holds out a quarter of the active users, so that most ratings remain
RELEVANT_STARS = 4
LIST_LENGTH = 10
DISCOUNTS = 1 / np.log2(np.arange(LIST_LENGTH) + 2)


def iter_queries(history: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yields the label and the ratings of each query that a user's shuffled `history` can supply."""
    yield from ((str(size), history[:size]) for size in QUERY_SIZES if len(history) >= size)
    liked = history[(history.stars >= RELEVANT_STARS) & (history.cuisine != "other")]
    frequent = liked[liked.groupby("cuisine").cuisine.transform("size") >= 3]
    if len(frequent):
        yield SINGLE_CUISINE_LABEL, frequent[frequent.cuisine == sample_cuisine(frequent)][:3]


def sample_cuisine(ratings: pd.DataFrame) -> str:
    """Samples one of the distinct cuisines in `ratings` uniformly, regardless of its rating count."""
    return np.random.default_rng(len(ratings)).choice(ratings.cuisine.unique())


def evaluate_user(recommenders: dict[str, tg.Recommender], user_ratings: pd.DataFrame) -> Iterator[dict]:
    """Yields a row per query from `user_ratings`, with each recommender's nDCG and liked-cuisine fraction."""
    for label, query_ratings in iter_queries(user_ratings[user_ratings.is_query_eligible]):
        relevant_ratings = user_ratings[user_ratings.is_relevant].drop(query_ratings.index, errors="ignore")
        if relevant_ratings.empty:
            continue
        liked_cuisines = set(query_ratings.cuisine[query_ratings.stars >= RELEVANT_STARS])
        row = {
            "query_label": label,
            "relevant cuisines": relevant_ratings.cuisine.isin(liked_cuisines).mean(),
        }
        request = build_request(
            dict(zip(query_ratings.business_id, query_ratings.stars, strict=True)), LIST_LENGTH
        )
        for name, recommender in recommenders.items():
            recommendations = recommender.handle_request(request).rows
            hits = np.isin(
                [business.business_id for business in recommendations], relevant_ratings.business_id
            )
            row[f"{name} ndcg"] = hits @ DISCOUNTS / DISCOUNTS[: len(relevant_ratings)].sum()
            row[f"{name} cuisines"] = np.mean(
                [business.cuisine in liked_cuisines for business in recommendations]
            )
        yield row


@click.command(help=__doc__.partition("\n")[0])
@click.argument("source")
@click.option("--later", is_flag=True, help="Train and query on earlier ratings; test on the latest fifth.")
@click.option("--develop", is_flag=True, help="Use the half of the users that the tables exclude.")
def main(source: str, later: bool, develop: bool) -> None:
    data = tg.load(source).filter(min_user_reviews=0, min_business_reviews=0)
    cuisines = dict(
        zip(data.ratings.business_ids, data.ratings.get_business_attribute("cuisine"), strict=True)
    )
    ratings = data.to_frame().assign(cuisine=lambda frame: frame.business_id.map(cuisines))
    is_past = ratings.date <= ratings.date.quantile(0.8) if later else True
    ratings["is_relevant"] = (ratings.stars >= RELEVANT_STARS) & (~is_past if later else True)
    counts = ratings.user_id.value_counts().sort_index()
    active_users = np.random.default_rng(0).permutation(counts.index[counts >= MIN_USER_RATINGS])
    rows = []
    for cold_start_users in np.array_split(active_users[int(develop) :: 2], FOLD_COUNT):
        is_cold_start = ratings.user_id.isin(cold_start_users)
        is_train = (is_past & ~is_cold_start).to_numpy()
        train = replace(data, table=data.table.filter(is_train))
        recommenders = {name: tg.fit_ranker(name, train) for name in ("blend", "popularity")}
        ratings["is_query_eligible"] = is_past & ratings.business_id.isin(ratings.business_id[is_train])
        for _, user_ratings in ratings[is_cold_start].sample(frac=1, random_state=0).groupby("user_id"):
            rows += evaluate_user(recommenders, user_ratings)
    print_table(pd.DataFrame(rows))


def print_table(rows: pd.DataFrame) -> None:
    """Prints the means of `rows` for each query label as Markdown, with a 95% interval of the nDCG gain."""
    click.echo(
        "| ratings given | people | nDCG | popularity's | difference | cuisines | popularity's | theirs |"
    )
    for label in [*map(str, QUERY_SIZES), SINGLE_CUISINE_LABEL]:
        user_rows = rows[rows.query_label == label]
        means, gains = (
            user_rows.mean(numeric_only=True),
            user_rows["blend ndcg"] - user_rows["popularity ndcg"],
        )
        low, high = gains.mean() + np.array([-1.96, 1.96]) * gains.sem()
        cells = [label, len(user_rows), f"{means['blend ndcg']:.3f}", f"{means['popularity ndcg']:.3f}"]
        cells.append(f"{gains.mean():+.3f} ({low:.3f} to {high:.3f})")
        cells += [
            f"{means[column]:.0%}"
            for column in ("blend cuisines", "popularity cuisines", "relevant cuisines")
        ]
        click.echo(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
