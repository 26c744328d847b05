import pytest

from tastegraph.data.business.chains import assign_chains


@pytest.mark.parametrize(
    ("first", "second", "is_same_chain"),
    [
        ("Mo's Subs & Fries", "MOS SUB AND FRIES #12", True),
        ("The Blue Door Restaurant", "Blue Door - Airport", True),
        ("Two Hills Brewery", "Two Hills Brewing Co", True),
        ("Zelda's", "Zelda's Old Fashioned Burgers", True),
        ("Thai Grill", "Thai Kitchen", False),
        ("Table 1", "Table 12", False),
        ("東京", "大阪", False),
        (None, None, False),
        ("?", "!", False),
    ],
)
def test_assign_chains_matches_name_variants(first, second, is_same_chain):
    assert (len(set(assign_chains([first, second], [["Diners"]] * 2))) == 1) == is_same_chain


def test_common_prefix_or_disjoint_categories_do_not_form_chain():
    names = ["China Restaurant", *(f"China {word}" for word in ("Star", "Moon", "Gate", "Wok", "Sea"))]
    assert len(set(assign_chains(names, [["Chinese"]] * 6))) == 6
    assert len(set(assign_chains(["North", "North China"], [["Italian"], ["Chinese"]]))) == 2
