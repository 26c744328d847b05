"""A sweep's target writes the table that the API returns, and the report shows the sweep."""

import pandas as pd
from project import Project

from tastegraph import api

MODEL_SOURCE = """
from dataclasses import dataclass

from tastegraph.errors import NotApplicableError
from tastegraph.models.base import Model


@dataclass
class Constant(Model):
    text: str = "3"

    def fit(self, train):
        if self.text == "none":
            raise NotApplicableError("it has no <value>")
        return self

    def predict(self, users, businesses, dates=None):
        return 0.0 * users + len(self.text)
"""
GRID = {"beta": [0, 0.5], "graded": [False, True]}


def test_sweeps_run_in_comparison_and_match_api(tmp_path):
    sweeps = {
        "walk": {"ranker": "spreading", "grid": GRID},
        "text": {"method": "mine", "grid": {"text": ["=$a$", "none"]}},
    }
    project = Project(
        tmp_path,
        run=["global_mean"],
        methods={"mine": {"model": "constant.py:Constant"}},
        sweeps=sweeps,
        compare={"seeds": [0]},
    )
    project.write_file("constant.py", MODEL_SOURCE)
    member_directory = project.root / "results/s-default-seed0"

    assert not [rule for rule in project.run_rules("sweep_walk") if "fit_" in rule or "sweep_text" in rule]
    data = api.load(project.root / "my city").filter(min_user_reviews=4, min_business_reviews=4)
    pd.testing.assert_frame_equal(
        pd.read_csv(member_directory / "sweeps/walk.csv"),
        api.sweep(data, ranker="spreading", grid=GRID, folds=2).metrics,
    )

    output = project.run_snakemake("report/s-default-seed0.html")
    assert "Part of the sweep text was left out, because it has no <value>." in output
    assert list(pd.read_csv(member_directory / "sweeps/text.csv").text) == ["'=$a$"]
    assert ">=$a$<" in (member_directory / "figures/sweep_text.svg").read_text(encoding="utf-8")
    page = (project.root / "report/s-default-seed0.html").read_text(encoding="utf-8")
    for fragment in ('id="figure-sweep_walk"', 'id="figure-sweep_text"', "because it has no &lt;value&gt;."):
        assert fragment in page
