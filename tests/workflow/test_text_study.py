"""A study with review text through the workflow."""

import pandas as pd
from project import Project

from tastegraph import api

MODEL_SOURCE = '''
from tastegraph.models.base import Model


class TextCount(Model):
    """Predicts the fraction of the training ratings that have text, plus 1."""

    required_tables = ("texts",)

    def fit(self, train):
        self.value_ = 1 + sum(text.startswith("We tried") for text in train.texts) / len(train)
        return self

    def predict(self, users, businesses, dates=None):
        return [self.value_] * len(users)
'''
TEXT_RULES = {"read_text", "tokenize_kept", "tokenize_all", "select_texts_kept"}


def test_text_is_read_on_demand_and_matches_the_api(tmp_path):
    project = Project(
        tmp_path,
        claims=False,
        run=["text_topics", "text_count"],
        methods={"text_count": {"model": "text_count.py:TextCount"}},
        recommend={"method": "similar_text"},
    )
    project.write_file("text_count.py", MODEL_SOURCE)
    assert not TEXT_RULES & project.get_pending_rules("pearson", "popularity")
    assert project.run_rules() >= TEXT_RULES

    data = api.load(project.root / "my city").filter(min_user_reviews=4, min_business_reviews=4)
    predictions = pd.read_parquet(project.output_directory / "predictions/text_topics.parquet")
    expected = api.cross_validate("text_topics", data, folds=2).predictions
    assert predictions.prediction.tolist() == expected.prediction.tolist()
    assert 1.9 < project.read_prediction("text_count") < 2

    page = (project.root / "report/s.html").read_text(encoding="utf-8")
    topics = pd.read_csv(project.output_directory / "topics.csv")
    assert 'id="figure-topics"' in page and all(words in page for words in topics.words)
    assert "We tried the" not in page

    recommender = api.load_recommender(project.output_directory)
    recommendations = recommender.recommend(like=[data.ratings.business_ids[0]])
    assert recommendations.reason.str.contains("in similar words to").any()
