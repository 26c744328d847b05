import numpy as np
import pytest

from tastegraph.config.schema import Filter
from tastegraph.data.demo import write_demo_city
from tastegraph.data.filtering import filter_reviews
from tastegraph.data.indexing import encode_ratings
from tastegraph.data.readers.source import read_source

FILTER = Filter().model_dump(exclude={"train_on"})


@pytest.fixture(scope="module")
def demo_data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    write_demo_city(directory)
    return read_source(directory)


def test_output_is_deterministic_given_seed(tmp_path):
    for name, seed in (("first", 0), ("again", 0), ("other", 1)):
        write_demo_city(tmp_path / name, 0.02, seed)
    first, repeated, other = (read_source(tmp_path / name) for name in ("first", "again", "other"))
    assert first.summary == repeated.summary != other.summary
    assert first.summary["synthetic"]
    assert len(filter_reviews(first.reviews, first.businesses, **FILTER).ratings) > 1000


def test_statistics_match_phoenix(demo_data):
    funnel = filter_reviews(demo_data.reviews, demo_data.businesses, **FILTER).funnel
    assert funnel[0][1:] == pytest.approx((229_907, 45_981, 11_537), rel=0.05)
    assert funnel[-1][1:] == pytest.approx((41_402, 1_270, 860), rel=0.15)
    assert 0 < funnel[0].ratings - funnel[1].ratings < 2000
    assert demo_data.reviews["stars"].to_numpy().std() == pytest.approx(1.217, abs=0.01)


def test_businesses_have_chains_closures_prices_and_styles(demo_data):
    businesses = filter_reviews(demo_data.reviews, demo_data.businesses, **FILTER).businesses.to_pandas()
    assert businesses["name"].value_counts().max() > 20
    assert 0.1 < (~businesses["is_open"]).mean() < 0.3
    assert set(businesses["price"].dropna()) == {1, 2, 3, 4}
    assert 0.5 < businesses["ambience"].map(len).mean() < 1


@pytest.mark.parametrize("column", ["city", "categories"])
def test_user_ratings_cluster_by_city_and_category(demo_data, column):
    filtered = filter_reviews(demo_data.reviews, demo_data.businesses, **FILTER)
    ratings, _ = encode_ratings(filtered.ratings, record_tables=[filtered.businesses])
    labels = [value if column == "city" else value[0] for value in ratings.records[column].to_pylist()]
    rating_labels = np.array(labels)[ratings.businesses]
    same_user = ratings.users[1:] == ratings.users[:-1]
    chance_rate = (rating_labels == np.random.default_rng(0).permutation(rating_labels)).mean()
    assert (rating_labels[1:] == rating_labels[:-1])[same_user].mean() > 1.15 * chance_rate
