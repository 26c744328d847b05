"""Entity resolution of user-entered names and ids."""

import numpy as np
import pytest
from ranking.synthetic_data import BUSINESSES, CHAIN_NAMES
from recommend.queries import make_detailed_recommender, run_query

from tastegraph.data.business.chains import assign_chains
from tastegraph.errors import InputError

NAMES = {
    15: "Up-N-Over",
    18: "Up-N-Over Burger",
    45: "Up N Over Burger",
    48: "Up-N-Over Burger - Airport",
    16: "Pizzeria Verdolino",
    17: "Pane Verdolino",
    19: "Q.T. Zhang's China Bistro",
    20: "Mo-Mo's Waffles",
    22: "Mo's Diner",
    23: "Phở 43",
    25: "東京",
    26: "???",
    28: "The Gull & Anchor",
}
MODEL = make_detailed_recommender(NAMES)
UP_N_OVER = (15, 18, 45, 48)


def get_first_match(text, model=MODEL):
    return run_query(model, like=text).matches[0]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Up-N-Over", UP_N_OVER),
        ("up and over", UP_N_OVER),
        ("upnover burger", UP_N_OVER),
        ("Up-N-Over Burger - Airport", (48,)),
        ("up n over, San Jose", (45, 48)),
        ("up n over in northby on ash street", (15,)),
        ("noodle", tuple(CHAIN_NAMES)),
        ("Nodle Bros", tuple(CHAIN_NAMES)),
        ("pizzaria verdolino", (16,)),
        ("verdolino pane", (17,)),
        ("qt zhangs", (19,)),
        ("zhnag", (19,)),
        ("mo-mos", (20,)),
        ("Pho 43", (23,)),
        ("東京", (25,)),
        ("???", (26,)),
        ("gull and anchor restaurant", (28,)),
        ("Tabel 21", (21,)),
        (" b021 ", (21,)),
    ],
)
def test_query_resolves_to_expected_codes(text, codes):
    assert get_first_match(text).codes == codes


def test_all_resolution_errors_are_reported_with_candidates():
    with pytest.raises(InputError) as error_info:
        run_query(
            MODEL, like=["Verdolino", "Table 21", "Pho 44"], dislike="Xanadu", city="Nortby", near="Up-N-Over"
        )
    parts = ["Pane Verdolino", "id:b016", "'Pho 44'. Is it", "Phở 43", "'Xanadu'", "'Northby'?", "4 branches"]
    assert [part for part in parts if part not in str(error_info.value)] == []
    assert "Table 21" not in str(error_info.value)


def test_numeric_query_prefers_name_over_id():
    model = make_detailed_recommender({40: "21", 41: "Club 22"}, ids=list(map(str, BUSINESSES)))
    assert [get_first_match(text, model).codes for text in ("21", "id:21", "id:22")] == [(40,), (21,), (22,)]
    with pytest.raises(InputError, match=r"(?s)is an id, and also part of a name.*id:22.*Club 22"):
        get_first_match("22", model)
    assert get_first_match("12", model).description.startswith("the id of Café Olé")
    (by_key,) = run_query(model, {21: 5}).matches
    assert by_key.codes == (21,) and not by_key.is_exact


def test_unrated_business_does_not_resolve_to_similar_name():
    model = make_detailed_recommender(
        {16: "Verdolino", 17: "Verdolina"}, rating_counts=np.where(BUSINESSES == 16, 0, 9)
    )
    with pytest.raises(InputError, match="'Verdolino' is in the catalog, but"):
        get_first_match("Verdolino", model)


def test_branch_rating_overrides_chain_rating_in_any_order():
    first, second = ({"b018": 1, "Up-N-Over": 5}, {"Up-N-Over": 5, "b018": 1})
    assert (
        run_query(MODEL, first).rows
        == run_query(MODEL, second).rows
        != run_query(MODEL, {"Up-N-Over": 5}).rows
    )


def test_name_length_and_error_count_are_limited():
    with pytest.raises(InputError, match="over the limit of 200"):
        get_first_match("x" * 10_000)
    with pytest.raises(InputError, match="Stopped after 100 errors"):
        run_query(MODEL, like=[f"Xanadu {number}" for number in range(100, 10_000)])


def test_chain_prefix_match_precedes_token_match():
    model = make_detailed_recommender(
        {15: "Rolo's Fresh Grill", 18: "Rolo's Fresh Grill", 16: "Los Rolos Cantina"}
    )
    assert get_first_match("Rolos", model).codes == (15, 18)


def test_typo_with_missing_token_is_only_suggested():
    with pytest.raises(InputError, match=r"(?s)no business.*Blane's Rib Shed"):
        get_first_match("Blake Shed", make_detailed_recommender({15: "Blane's Rib Shed"}))


def test_exact_match_does_not_shadow_chain_with_same_prefix():
    names = ["Zoom", "Zoom Drive-In", "Zoom Drive-In"]
    assert assign_chains(names, [[], ["Burgers"], ["Burgers"]]).tolist() == [0, 0, 0]
    assert assign_chains(names, [["Thai"], ["Burgers"], ["Burgers"]]).tolist() == [0, 1, 1]
    other_names = {code: f"Zoom {word}" for code, word in enumerate(["Ash", "Elm", "Oak", "Yew"], 20)}
    with pytest.raises(InputError, match=r"Zoom Drive-In \(a chain of 2"):
        get_first_match(
            "Zoom", make_detailed_recommender(dict(zip((15, 16, 17), names, strict=True)) | other_names)
        )
