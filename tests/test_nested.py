from tastegraph.nested import iter_leaves, map_leaves


def test_iter_leaves_orders_mappings_by_key_or_insertion():
    value = {"b": [1, (2, {3})], "a": "text"}
    assert list(iter_leaves(value)) == ["text", 1, 2, 3]
    assert list(iter_leaves(value, sort_keys=False)) == [1, 2, 3, "text"]


def test_map_leaves_keeps_keys_and_converts_tuples_to_lists():
    assert map_leaves(str, {1: [2, (3,)], "empty": []}) == {1: ["2", ["3"]], "empty": []}
