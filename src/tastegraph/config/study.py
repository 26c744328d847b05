"""A validated config, with the derived values that the rules need."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from tastegraph.config.entries import EstimatorConfig, resolve_entries, select_entries
from tastegraph.config.metrics import find_user_references, resolve_metrics
from tastegraph.config.recommender import is_serializable
from tastegraph.config.schema import Config, check_config
from tastegraph.config.source import Source, get_source_name
from tastegraph.config.star_detection import detect_missing_stars
from tastegraph.config.sweeps import plan_sweeps
from tastegraph.config_format import IMPORT_KEYS
from tastegraph.data.filter_errors import build_missing_business_file_error
from tastegraph.data.sources.urls import redact_url
from tastegraph.errors import InputError
from tastegraph.hashing.code import CODE_HASHER
from tastegraph.paths import PACKAGE, RESULTS


class StudyProtocol(TypedDict):
    """The evaluation protocol of a study."""

    data: str  # the name of the source
    filter: dict[str, Any]  # the `filter` section
    split: dict[str, Any]  # `Split.effective_options`


def get_study_name(config: Config, suffix: str | None) -> str:
    """Returns `config.study` if it is set, else the sanitized source name followed by `suffix`."""
    name = re.sub(r"[^\w .+-]", "_", get_source_name(config.data)).lstrip("._- ") or "data"
    return config.study or (f"{name}-{suffix}" if suffix else name)


class Study:
    """The validated config, entries and output paths of the study that `raw_config` defines.

    Attributes:
        folder: The output directory, `results/<name>`.
        page: The path of the HTML report.
        methods, rankers: All entries, by name.
        selected_methods, selected_rankers: The entries that `run` and `ranking.run` select.
        sweeps: The enabled sweeps, by name.
        metrics: The metrics that `metrics` and `ranking.metrics` add, by task.
        recommender: The ranker to save as `recommender.npz`, if any.
    """

    def __init__(self, raw_config: Mapping[str, Any]) -> None:
        self.config = config = check_config(raw_config)
        self.source = Source(config)
        self.name = get_study_name(config, config.protocol)
        self.folder, self.report_path = RESULTS / self.name, Path("report", f"{self.name}.html")
        self.cuisine_tree = Path(
            config.cuisine_tree or PACKAGE / "data/business/cuisine_tree.csv"
        ).expanduser()

        self.methods, self.rankers = resolve_entries(config).values()
        self.selected_methods = select_entries(self.methods, config.run, "run", "method")
        self.selected_rankers = select_entries(self.rankers, config.ranking.run, "ranking.run", "ranker")
        sweeps = plan_sweeps(config, {"methods": self.methods, "rankers": self.rankers})
        self.sweeps = {
            name: sweep for name, sweep in sweeps.items() if not (sweep.built_in and self.lacks_stars)
        }
        self.metrics = {
            "rating": resolve_metrics("rating", config.metrics),
            "ranking": resolve_metrics("ranking", config.ranking.metrics),
        }
        references = find_user_references([*config.metrics, *config.ranking.metrics])
        CODE_HASHER.add_directories(reference.directory for reference in references)
        self.recommender = self._select_recommender()
        for key, reference, selected_entries in (
            ("reference", config.reference, self.selected_methods),
            ("ranking.reference", config.ranking.reference, self.selected_rankers),
        ):
            if reference and selected_entries and reference not in selected_entries:
                raise InputError(
                    f"{key}: {reference} does not run in this study. Selected: {', '.join(selected_entries)}."
                )
        self._validate_files()

    @property
    def studies(self) -> list[Study]:
        """A list of only this study, for the same interface as `Comparison`."""
        return [self]

    @property
    def targets(self) -> list[str]:
        """The default targets of `snakemake`."""
        return [str(self.report_path), *([str(self.folder / "recommender.npz")] if self.recommender else [])]

    @property
    def protocol(self) -> StudyProtocol:
        """The data name, filter and split, for captions and for comparison with a paper's protocol."""
        return {
            "data": self.source.name,
            "filter": self.config.filter.model_dump(),
            "split": self.config.split.effective_options,
        }

    @property
    def metric_metadata(self) -> dict[str, list[dict[str, Any]]]:
        """`metrics` as JSON values, for the params of the jobs that display them."""
        return {task: [metric.metadata for metric in metrics] for task, metrics in self.metrics.items()}

    @cached_property
    def lacks_stars(self) -> bool:
        """Whether the data is known to have no stars before it is parsed."""
        return detect_missing_stars(self.source, self.config)

    @cached_property
    def resolved_config(self) -> dict[str, Any]:
        """Every key with its value. As a `--configfile`, it reproduces this study under any config.yaml."""
        resolved = self.config.model_dump(mode="json", exclude={"overwrite"})
        resolved["compare"] = None  # disables any comparison in config.yaml
        resolved["data"] = redact_url(self.config.data)
        resolved["run"], resolved["ranking"]["run"] = list(self.selected_methods), list(self.selected_rankers)
        for key, entries in (("methods", self.methods), ("rankers", self.rankers)):
            resolved[key] |= {name: entry.resolved_config for name, entry in entries.items()}
        return resolved

    def iter_input_files(self) -> Iterator[tuple[str, Path]]:
        """Yields (config key, path) for each file that the config references."""
        yield from (("data", file) for file in self.source.files)
        yield "cuisine_tree", self.cuisine_tree
        yield from (
            (f"sweeps.{name}", file) for name, sweep in self.sweeps.items() for file in sweep.entry.paths
        )
        for section, entries in (("methods", self.methods), ("rankers", self.rankers)):
            for name, entry in entries.items():
                yield from (
                    (f"{section}.{name}", file) for file in filter(None, [entry.imported_file, *entry.paths])
                )

    def _select_recommender(self) -> EstimatorConfig | None:
        if (name := self.config.recommend.method) is None:
            return None
        entry = select_entries(self.rankers, [name], "recommend.method", "ranker")[name]
        if not is_serializable(entry):
            raise InputError(
                f"recommend.method: {name} cannot be saved as arrays or serve cold-start users. "
                "Choose a ranker of built-in models other than by_stars and bpr, or null for no recommender."
            )
        return entry

    def _validate_files(self) -> None:
        for key in ("categories", "cities", "states"):
            if self.source.lacks_businesses and getattr(self.config.filter, key):
                raise build_missing_business_file_error(key, self.config.split.kind == "given")
        if (
            self.source.lacks_businesses
            and self.selected_rankers
            and "diversity" in self.config.ranking.metrics
        ):
            raise InputError(
                "ranking.metrics: diversity requires categories, and the data has no business file."
            )
        if not self.cuisine_tree.is_file():
            raise InputError(f"cuisine_tree: the file {self.cuisine_tree} does not exist.")
        for section, entries in (("methods", self.selected_methods), ("rankers", self.selected_rankers)):
            for name, entry in entries.items():
                if entry.imported_file and not entry.imported_file.is_file():
                    raise InputError(
                        f"{section}.{name}.{IMPORT_KEYS[section]}: the file {entry.imported_file} does not "
                        "exist. To create the folds that it must be computed on, run `snakemake split` "
                        "without this entry."
                    )
