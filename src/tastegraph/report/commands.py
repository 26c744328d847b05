"""Builds the shell commands that a study's page suggests. Each one reads the study's saved config."""

from collections.abc import Iterable, Mapping
from math import inf
from typing import Any

import yaml
from markupsafe import Markup

from tastegraph.config_format import IMPORT_KEYS, is_null
from tastegraph.papers.published import StudyCount
from tastegraph.report.prose import format_code, format_command, format_html, join_with_and
from tastegraph.report.results import Results


def suggest_variant(
    results: Results,
    purpose: str,
    suffix: str,
    overrides: Mapping[str, Any],
    extra_methods: Iterable[str] = (),
) -> Markup:
    """Returns an HTML sentence with the command that runs a variant of the study.

    The variant runs the study's methods and rankers. Imported entries are omitted, because their files match
    only the original folds.

    Args:
        results: The original study.
        purpose: The text that precedes the command.
        suffix: The variant is named `<study name>-<suffix>`.
        overrides: The config values in which the variant differs.
        extra_methods: Additional methods to run. Names that the config does not define are ignored.

    Returns:
        The sentence, with a leading space. It is empty if no entry remains, or if `split.kind` is "given",
        because those files cannot be split again.
    """
    if results.protocol["split"]["kind"] == "given":
        return Markup()
    config, overrides = results.config, {"study": f"{results.name}-{suffix}", **overrides}
    methods, imported_methods = _partition_imported_entries(
        config, "methods", [*config["run"], *extra_methods]
    )
    rankers, imported_rankers = _partition_imported_entries(config, "rankers", config["ranking"]["run"])
    if methods != sorted(config["run"]):
        overrides["run"] = methods
    if config["reference"] in imported_methods:
        overrides["reference"] = None
    if imported_rankers:
        overrides["ranking"] = {"run": rankers}
        if config["ranking"]["reference"] in imported_rankers:
            overrides["ranking"]["reference"] = None
    if not (methods or rankers):
        return Markup()
    imported = [*imported_methods, *imported_rankers]
    omission_clause = (
        format_html(", without the imported {}", join_with_and(map(format_code, imported)))
        if imported
        else ""
    )
    return format_html(
        " {}{}: {}", purpose, omission_clause, _format_snakemake_command(results, "report", overrides)
    )


def suggest_recommender(results: Results, ranker: str) -> Markup:
    """Returns the HTML commands that save `ranker` as the study's recommender and query it.

    `ranker` is always explicit, because the command for another ranker rewrites the saved config.
    """
    query_arguments = (
        ["--like", "NAME"] if results.evaluation["counts"][StudyCount.CUISINES] else ["--user", "ID"]
    )
    return format_html(
        "{} {}",
        _format_snakemake_command(results, "recommender", {"recommend": {"method": ranker}}),
        format_command(["tastegraph", "recommend", "--study", results.name, *query_arguments]),
    )


def _partition_imported_entries(
    config: Mapping[str, Any], section: str, names: Iterable[str]
) -> tuple[list[str], list[str]]:
    """Returns the sorted `names` that `config[section]` defines, as (entries with a model, imported)."""
    defined_names = sorted({name for name in names if config[section].get(name)})
    imported = [
        name for name in defined_names if not is_null(config[section][name].get(IMPORT_KEYS[section]))
    ]
    return [name for name in defined_names if name not in imported], imported


def _format_snakemake_command(results: Results, target: str, overrides: Mapping[str, Any]) -> Markup:
    arguments = ["snakemake", target, "--cores", "8", "--configfile", f"results/{results.name}/config.yaml"]
    assignments = [f"{key}={_format_value(value)}" for key, value in overrides.items()]
    return format_command([*arguments, "--config", *assignments])


def _format_value(value: Any) -> str:
    if isinstance(value, dict | list):
        return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=inf).strip()
    return "null" if value is None else str(value)
