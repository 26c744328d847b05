"""Text queries: the term index, query parsing, and lists ordered by relevance and preference."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from ranking.synthetic_data import get_recommender, make_ratings
from recommend.queries import get_codes, run_query
from review_texts import add_tokens

from tastegraph import api
from tastegraph.cli import main
from tastegraph.errors import InputError
from tastegraph.rankers.content.similar_text import TextSimilarity
from tastegraph.recommend.fitting import fit_recommender
from tastegraph.recommend.search.indexing import build_term_index
from tastegraph.recommend.search.term_index import stem_word
from tastegraph.recommend.storage.serialization import SavedRecommender, load_recommender, save_recommender

RATINGS = make_ratings()
NORTH_LIKES, SOUTH_LIKES = ["b015", "b018", "b021"], ["b046", "b049", "b052"]
# Business code -> sentence -> the fraction of its reviews that contain it. Business 0 is closed.
SENTENCES = {
    0: {"Khao soi and injera.": 1},
    10: {"The KHAO-SOI!": 0.9, "Nice patio.": 0.5},
    11: {"Khao soi.": 0.3},
    14: {"Ice cream.": 0.6, "Crêpes.": 0.6},
    16: {"Cream of tomato.": 1, "Too much ice.": 1},
    17: {"Mac and cheese.": 0.6, "Patio.": 1},
    24: {"Dumplings.": 0.6},
    55: {"Dumplings.": 0.6},
}


def make_review_texts():
    texts = np.full(len(RATINGS), "", object)
    for business in range(RATINGS.n_businesses):
        rows = np.flatnonzero(RATINGS.businesses == business)
        for sentence, fraction in SENTENCES.get(business, {}).items():
            texts[rows[: round(fraction * len(rows))]] += f" {sentence}"
        texts[rows] = [f"{text} Visit{row}. Lunch." for row, text in zip(rows, texts[rows], strict=True)]
    texts[np.flatnonzero(RATINGS.businesses == 20)[:4]] += " Zbigniew."
    texts[np.flatnonzero(RATINGS.businesses == 22)[:2]] += " Dumplings."
    return list(texts)


TOKENIZED = add_tokens(RATINGS, make_review_texts())


@pytest.fixture(scope="module")
def model():
    original = get_recommender()
    return replace(original, term_index=build_term_index(TOKENIZED, original.catalog.candidate_mask))


def search_businesses(model, query, users=None, **options):
    return get_codes(run_query(model, users, query=query, **options).rows)


def test_list_has_only_open_matches_in_order_of_relevance(model):
    response = run_query(model, query="khao soi")
    assert get_codes(response.rows) == [10, 11]
    assert response.notes == ['Open businesses whose reviews are about "khao soi": 2.']
    count = RATINGS.business_counts[10]
    percentage = round(100 * round(0.9 * count) / count)
    assert response.rows[0].reason.startswith(f'{percentage}% of its reviews mention "khao soi"; averages')


@pytest.mark.parametrize("query", ["crepe", "CRÊPES", " the crepes!! 🥞", "crepe crepes"])
def test_case_accents_punctuation_and_plurals_are_ignored(model, query):
    assert search_businesses(model, query) == [14]


def test_stems_merge_only_singular_and_plural():
    pairs = "taco tacos, curry curries, cookie cookies, sandwich sandwiches, quiche quiches, tomato tomatoes"
    for singular, plural in map(str.split, f"{pairs}, glass glasses, pie pies, chili chilies".split(",")):
        assert stem_word(singular) == stem_word(plural)
    words = ["soy", "soi", "bass", "base", "pie", "pi", "pat", "pate"]
    assert len(set(map(stem_word, words))) == len(words)


def test_phrase_does_not_match_separate_words(model):
    assert set(search_businesses(model, "ice")) == set(search_businesses(model, "cream")) == {14, 16}
    assert search_businesses(model, "ice cream") == [14]
    assert '"mac and cheese"' in run_query(model, query="Mac and cheese").rows[0].reason


def test_every_term_is_required(model):
    assert set(search_businesses(model, "patio")) == {10, 17}
    assert search_businesses(model, "patio khao soi") == [10]
    response = run_query(model, query="dumplings patio")
    assert not response.rows and 'each of "dumplings" and "patio"' in response.notes[0]


def test_preference_orders_equally_relevant_matches_and_is_named(model):
    assert search_businesses(model, "dumplings", like=NORTH_LIKES) == [24, 55]
    assert search_businesses(model, "dumplings", like=SOUTH_LIKES) == [55, 24]
    first, second = run_query(model, query="dumplings", like=NORTH_LIKES).rows
    assert "Table" in first.reason and "Table" not in second.reason


def test_query_combines_with_filters_exclusions_and_groups(model):
    assert search_businesses(model, "dumplings", city="Northby") == [24]
    response = run_query(model, query="dumplings", dislike="b024")
    assert get_codes(response.rows) == [55] and "already rated" in response.notes[0]
    rows = run_query(model, [{"b015": 5}, {"b011": 4}], query="khao soi").rows
    assert get_codes(rows) == [10] and len(rows[0].people) == 2


def test_index_omits_rare_terms_and_closed_businesses(model):
    spellings = {word.decode() for word in model.term_index.spellings}
    assert "lunch" in spellings and not {"zbigniew", "injera", "visit0"} & spellings
    assert 22 not in search_businesses(model, "dumplings")


def test_index_is_independent_of_token_codes(model):
    tokens = TOKENIZED.tokens
    codes, terms = len(tokens.terms) - 1 - tokens.codes, tokens.terms[::-1]
    recoded = replace(TOKENIZED, tokens=replace(tokens, codes=codes, terms=terms))
    for name, array in vars(build_term_index(recoded, model.catalog.candidate_mask)).items():
        np.testing.assert_array_equal(array, getattr(model.term_index, name))


@pytest.mark.parametrize("text", ["", "word{}"])
def test_text_without_frequent_term_gives_no_index(text):
    ratings = add_tokens(RATINGS, [text.format(row // 3) for row in range(len(RATINGS))])
    assert build_term_index(ratings, np.ones(RATINGS.n_businesses, bool)) is None


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("khao dumplnigs", "mention 'dumplnigs'. Did you mean 'dumplings'\\?$"),
        ("xylophone", "mention 'xylophone'.$"),
        ("the", "'the' has no searchable word"),
        ("🍕", "no searchable word"),
        ("", "no searchable word"),
        ("patio " * 40, "the limit is 200"),
    ],
)
def test_invalid_query_raises(model, query, message):
    with pytest.raises(InputError, match=message):
        run_query(model, query=query)


def test_command_queries_saved_index(model, tmp_path):
    def run_command(recommender):
        save_recommender(tmp_path / "recommender.npz", SavedRecommender(recommender, {}))
        arguments = ["--study", str(tmp_path), "--query", "dumplings", "--user", "u005", "--json"]
        return CliRunner().invoke(main, ["recommend", *arguments])

    expected = run_query(model, "u005", query="dumplings").rows
    assert expected and [row["reason"] for row in json.loads(run_command(model).stdout)] == [
        row.reason for row in expected
    ]
    assert load_recommender(tmp_path / "recommender.npz").recommender.term_index.percentages.max() == 100
    result = run_command(get_recommender())
    assert result.exit_code == 1 and not result.stdout and "query needs review text" in result.stderr


@pytest.mark.parametrize("ranker", ["popularity", "similar_text"])
def test_api_indexes_text_for_any_ranker(ranker):
    frame = pd.DataFrame(
        {
            "user_id": RATINGS.user_ids[RATINGS.users],
            "business_id": RATINGS.business_ids[RATINGS.businesses],
            "stars": RATINGS.stars,
            "text": make_review_texts(),
        }
    )
    filter_options = {"categories": [], "min_user_reviews": 1, "min_business_reviews": 1}
    recommender = api.fit_ranker(ranker, api.from_frame(frame).filter(**filter_options))
    assert (recommender.term_index is None) == (ranker == "popularity")
    assert recommender.recommend(query="ice cream").business_id.tolist() == ["b014"]
    without_text = api.fit_ranker(
        "popularity", api.from_frame(frame.drop(columns="text")).filter(**filter_options)
    )
    with pytest.raises(InputError, match="query needs review text"):
        without_text.recommend(query="ice cream")


def test_query_with_text_ranker_imports_no_heavy_library(tmp_path):
    ratings = add_tokens(RATINGS)
    path = tmp_path / "recommender.npz"
    save_recommender(path, SavedRecommender(fit_recommender(TextSimilarity(), ratings), {}))
    script = (
        "import sys; from tastegraph.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "assert not {'numba', 'pyarrow', 'pandas'} & sys.modules.keys()"
    )
    arguments = ["recommend", "--study", str(path), "--query", "dish3", "--like", "Table 15"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)
