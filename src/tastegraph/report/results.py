"""The inputs of a study's page."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from markupsafe import Markup

from tastegraph.metrics.definitions import Metric
from tastegraph.papers.benchmarks import DatasetMetadata, identify_dataset, read_dataset_metadata
from tastegraph.papers.published import Paper, read_papers
from tastegraph.papers.verdicts import Outcome
from tastegraph.report.components import Cell
from tastegraph.report.palette import NO_FAMILY
from tastegraph.report.prose import format_code, format_html
from tastegraph.report.tables.result_tables import Rows, describe_protocol


@dataclass(frozen=True)
class EstimatorResults:
    """The results of a study's methods, or of its rankers. The mappings are keyed by estimator name."""

    estimator_type: str  # "method" or "ranker"
    scores: Rows  # sorted from best to worst
    configs: Mapping[str, Any]  # the entries of `methods` or `rankers` in the config
    metadata: Mapping[str, Any]  # description, family, color, model keys and use of dates
    fits: Mapping[str, Any]  # CPU time, tuning trials, convergence and skip reason
    window_scores: Rows = ()  # for a rolling split, a row per window and estimator
    metrics: Sequence[Metric] = ()  # those that the config adds
    pairs: Rows = ()  # the paired difference in RMSE or nDCG of every two; see `compare_pairs`

    @property
    def names(self) -> list[str]:
        """The names of the scored estimators, from best to worst."""
        return [row["method"] for row in self.scores]

    @property
    def best_names(self) -> list[str]:
        """The names of the estimators with the best RMSE or nDCG; more than one in a tie."""
        metric = "rmse" if self.estimator_type == "method" else "ndcg"
        return [row["method"] for row in self.scores if row[metric] == self.scores[0][metric]]

    @property
    def has_intervals(self) -> bool:
        """Whether any RMSE or nDCG has a confidence interval."""
        return any(row.get("rmse_low", row.get("ndcg_low")) is not None for row in self.scores)

    def format_link(self, name: str) -> Markup:
        """Returns `name` as a link to its glossary entry, or as code if it has no score and so no entry."""
        if name not in self.names:
            return format_code(name)
        return format_html('<a href="#{}-{}"><code>{}</code></a>', self.estimator_type, name, name)

    def format_swatch(self, name: str) -> Markup:
        """Returns an HTML swatch in the color of the estimator `name`."""
        return format_html(
            '<span class="swatch" style="background: {}"></span>', self.metadata[name]["color"]
        )

    def make_name_cell(self, name: str, note: str = "") -> Cell:
        """Returns a table cell with the swatch and link of the estimator `name`, followed by `note`."""
        return Cell(name, note=note, html=self.format_swatch(name) + self.format_link(name))

    @property
    def families(self) -> dict[str, list[str]]:
        """The names of the scored estimators by family, sorted alphabetically with `NO_FAMILY` last."""
        members = defaultdict(list)
        for name in sorted(self.names):
            members[self.metadata[name].get("family", NO_FAMILY)].append(name)
        return dict(sorted(members.items(), key=lambda item: (item[0] == NO_FAMILY, item[0])))

    @property
    def skipped_by_reason(self) -> dict[str, list[str]]:
        """The names of the skipped estimators by skip reason."""
        names = defaultdict(list)
        for name, fit in self.fits.items():
            if fit["left_out"]:
                names[fit["left_out"].rstrip(".")].append(name)
        return names


@dataclass(frozen=True)
class Results:
    """The config and outputs of one study. Each field is also a template variable."""

    name: str
    protocol: Mapping[str, Any]  # the dataset name, the filter and the split
    config: Mapping[str, Any]  # the portable config, without local paths
    methods: EstimatorResults
    rankers: EstimatorResults
    evaluation: Mapping[str, Any]
    summary: Mapping[str, Any]
    funnel: Rows
    graph: Mapping[str, Any]
    cold_start: Mapping[str, Any] | None
    samples: Rows  # one example list each from at most two rankers
    serializable_rankers: Collection[str]  # the names that `recommend.method` accepts
    ablations: Rows = ()  # the rows of ablations.csv
    custom_sweeps: Rows = ()  # see `sensitivity.describe_sweeps`
    topics: Rows = ()  # the rows of topics.csv

    @cached_property
    def dataset(self) -> DatasetMetadata | None:
        """The dataset of benchmarks.yaml whose counts match the unfiltered data, if any."""
        return identify_dataset(read_dataset_metadata(), self.funnel[0], self.summary["synthetic"])

    @cached_property
    def papers(self) -> dict[str, Paper]:
        """The papers with at least one testable claim, by short name."""
        return {
            name: paper
            for name, paper in read_papers().items()
            if any(row["verdict"] != Outcome.NOT_TESTABLE for row in self.get_claims(name))
        }

    @property
    def table_context(self) -> str:
        """A description of the data, the filter and the split, for the caption of a downloaded table."""
        return f"Data: {describe_protocol(self.protocol, self.summary)}"

    def get_claims(self, paper: str) -> Rows:
        """Returns the evaluated claims of `paper`, a short name such as "Ha 2014"."""
        return [row for row in self.evaluation["claims"] if row["paper"] == paper]
