import pandas as pd

from tastegraph import api
from tastegraph.data.business.cities import normalize_city


def test_city_filter_matches_spelling_variants():
    cities = ["St. Élan", "st elan", "Saint-Elan", "St.Elan ", "East St. Elan", "Stellan"]
    businesses = pd.DataFrame({"business_id": list("abcdef"), "city": cities})
    data = api.from_frame(businesses[["business_id"]].assign(user="ann", stars=4), businesses)
    filtered = data.filter(categories=[], cities="SAINT ELAN", min_user_reviews=0, min_business_reviews=0)
    assert filtered.businesses["city"].to_pylist() == [city.strip() for city in cities[:4]]


def test_non_latin_city_names_remain_distinct():
    assert len({normalize_city(name) for name in ("東京", "京都", "पुणे", "पाणी")}) == 4
