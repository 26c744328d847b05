"""A rolling study through the workflow, and a request for extra columns."""

import json
import re

import pandas as pd
from project import ROOT, Project

from tastegraph import api

MODEL_SOURCE = '''
from tastegraph.models.base import Model


class Votes(Model):
    """Predicts the sum of two extra columns."""

    required_tables = ("rating_columns", "business_columns")

    def fit(self, train):
        self.value_ = train.get_rating_column("useful").max() + train.get_business_column("seats").max()
        return self

    def predict(self, users, businesses, dates=None):
        return [self.value_] * len(users)
'''


def test_rolling_study_matches_api_and_extra_columns_refit_nothing_else(tmp_path):
    split = {"kind": "rolling", "folds": 2, "window_days": 300}
    project = Project(
        tmp_path, split=split, claims=False, ranking={"run": ["popularity"], "metrics": ["diversity"]}
    )
    for name, column in (("review", {"useful": 1}), ("business", {"seats": 2.5})):
        [path] = (project.root / "my city").glob(f"*{name}*")
        lines = path.read_text(encoding="utf-8").splitlines()
        path.write_text("\n".join(json.dumps(json.loads(line) | column) for line in lines), encoding="utf-8")
    project.run_snakemake()

    data = api.load(project.root / "my city").filter(min_user_reviews=4, min_business_reviews=4)
    for table, results in (
        ("windows", api.cross_validate(["global_mean", "pearson"], data, **split)),
        ("ranking_windows", api.cross_validate_rankers("popularity", data, **split, metrics=["diversity"])),
    ):
        windows = pd.read_csv(project.output_directory / f"{table}.csv")
        pd.testing.assert_frame_equal(windows, results.windows, check_dtype=False, atol=1e-5)
    span = f"{windows['first_day'][0]} to {windows['last_day'][0]}"
    page = (project.root / "report/s.html").read_text(encoding="utf-8")
    assert span in (project.output_directory / "metrics.md").read_text(encoding="utf-8")
    assert all(text in page for text in (span, 'id="figure-rmse_by_window"', 'id="table-ndcg-by-window"'))

    [recipe] = re.findall(
        r"```python\n(import pandas.*?)```", (ROOT / "docs/splits.md").read_text(), re.DOTALL
    )
    namespace = {}
    exec(recipe.replace("results/mine", str(project.output_directory)), namespace)
    assert len(namespace["train"]) == windows["training_ratings"][1]

    project.write_file("votes.py", MODEL_SOURCE)
    project.update_config(
        extra_columns={"ratings": ["useful"], "businesses": ["seats"]},
        methods={"votes": {"model": "votes.py:Votes"}},
    )
    result = project.run_workflow("votes", "pearson", "popularity")
    assert {rule for rule in result.computed if rule.startswith(("fit_", "rank_"))} == {"fit_votes"}
    assert project.read_prediction("votes") == 3.5
