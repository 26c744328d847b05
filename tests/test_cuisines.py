import pyarrow as pa
import pytest

from tastegraph.data.business.cuisines import assign_groups, read_cuisine_tree
from tastegraph.errors import InputError

HEADER = "category,cuisine,family,specificity\n"


@pytest.mark.parametrize(
    ("categories", "flags", "expected"),
    [
        (["Italian", "pizza", "Fast Food"], ["casual", "classy"], ("Pizza", "Italian", "classy")),
        (["Thai", "Mexican"], ["divey"], ("Mexican", "Mexican", "unknown")),
        (["Mexican", "Thai"], [], ("Mexican", "Mexican", "unknown")),
        (["Restaurants"], ["romantic", "trendy"], ("other", "other", "romantic")),
    ],
)
def test_assign_groups_follows_cuisine_and_style_precedence(categories, flags, expected):
    businesses = pa.table({"business_id": ["b"], "categories": [categories], "ambience": [flags]})
    assert tuple(assign_groups(businesses, read_cuisine_tree()).to_pylist()[0].values()) == ("b", *expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Pizza,Pizza,Italian,3\npizza,Pie,Italian,2\n", "line 3: the category 'pizza' is listed twice"),
        ("Pizza,Pizza,Italian,3\nCalzone,Pizza,Bread,2\n", "line 3: 'Pizza' is in two families"),
        ("Pizza,,Italian,3\n", "line 2: cuisine is missing"),
        ("Pizza,Pizza,Italian,high\n", "line 2: specificity 'high' is not a number"),
    ],
)
def test_invalid_tree_error_reports_line_number(tmp_path, rows, message):
    (tmp_path / "tree.csv").write_text(HEADER + rows)
    with pytest.raises(InputError, match=message):
        read_cuisine_tree(tmp_path / "tree.csv")
