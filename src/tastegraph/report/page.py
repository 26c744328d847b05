"""Renders the HTML page of one study."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields

from tastegraph.config_format import dump_config
from tastegraph.data.sources.urls import is_url
from tastegraph.evaluation.sweep_definitions import BUILT_IN_SWEEPS
from tastegraph.papers.published import Paper, read_papers
from tastegraph.report.components import EmbeddedFigure
from tastegraph.report.provenance import Provenance
from tastegraph.report.rendering import render_template
from tastegraph.report.results import Results
from tastegraph.report.sections import (
    ablations,
    added_metrics,
    benchmark,
    claims,
    data,
    glossary,
    published,
    ranking,
    rating,
    topics,
    tuning,
    windows,
)
from tastegraph.report.sections.caveats import describe_caveats
from tastegraph.report.sections.published_errors import make_tables as make_published_tables
from tastegraph.report.sections.sensitivity import summarize_sweeps
from tastegraph.report.tables.result_tables import describe_filter, describe_split
from tastegraph.report.terms import define_study_terms

_LIBRARIES = ("snakemake", "numpy", "scipy", "numba", "pyarrow", "pandas", "scikit-learn", "implicit")
_ERROR_FIGURES = (
    *("error_by_user_ratings", "error_by_business_ratings", "error_by_stars"),
    *("calibration", "error_by_cuisine"),
)


def render_study_page(
    results: Results,
    embedded_figures: Mapping[str, EmbeddedFigure],
    provenance: Provenance,
    required_files: Sequence[str],
) -> str:
    """Returns the page as a self-contained HTML document. Sections without content are omitted.

    Args:
        results: The study's config and outputs.
        embedded_figures: The figures by name.
        provenance: The inputs and software versions that produced the results.
        required_files: The files that the config references, other than the data.
    """
    methods, rankers, config = results.methods, results.rankers, results.config
    benchmark_section, mean_comparisons = (
        benchmark.make_section(results),
        list(published.describe_mean_comparisons(results)),
    )
    sweeps = {
        f"sweep_{name}": sweep
        for name, sweep in BUILT_IN_SWEEPS.items()
        if f"sweep_{name}" in embedded_figures
    }
    selectors = {sweep.tuned_method for sweep in sweeps.values()} & {*methods.names}
    sweep_summaries, published_tables = summarize_sweeps(results), list(make_published_tables(results))
    error_figures = [name for name in _ERROR_FIGURES if name in embedded_figures]
    papers_possessive = "papers'" if len(results.papers) > 1 else "paper's"
    findings = {  # by the section that has their details
        "stars": methods.scores and rating.make_finding(results),
        "ranking": rankers.scores and ranking.make_finding(results),
        "benchmark": benchmark_section and benchmark_section.finding,
        "claims": results.papers and claims.make_finding(results),
    }
    tuning_table = tuning.make_table(results)
    sections = {
        "findings": ("Findings", True),
        "stars": ("Predicting stars", methods.fits and results.summary["has_stars"]),
        "ranking": ("Recommending", rankers.fits),
        "windows": ("Scores over time", methods.window_scores or rankers.window_scores),
        "ablations": ("Ablations", results.ablations),
        "tuning": ("Tuning", tuning_table),
        "sensitivity": ("Sensitivity", sweep_summaries),
        "benchmark": ("Published results", benchmark_section and benchmark_section.table),
        "claims": (f"The {papers_possessive} claims", results.papers),
        "published": ("How low are the published errors?", mean_comparisons or published_tables),
        "sweeps": ("Clusters and walks", sweeps),
        "errors": ("Where the errors are", methods.scores and error_figures),
        "topics": ("What the reviews are about", results.topics),
        "glossary": ("What each name means", methods.scores or rankers.scores),
        "data": ("The data", True),
        "repeat": ("Repeat this study", True),
        "terms": ("Terms", True),
    }
    tasks = ["predicting stars"] * bool(methods.scores) + ["recommending"] * bool(rankers.scores)
    return render_template(
        "page.html",
        synthetic=results.summary["synthetic"],
        embedded_figures=embedded_figures,
        terms=define_study_terms(results),
        has_restaurants=results.summary["has_restaurants"],
        **{field.name: getattr(results, field.name) for field in fields(results)},
        dataset=results.dataset,
        papers=results.papers,
        cited_papers=_find_cited_papers(results, has_sweeps=bool(sweeps)),
        claim_coverage={name: claims.describe_coverage(results, name) for name in results.papers},
        error_figures=error_figures,
        figure_notes=_get_figure_notes(results) | {sweep.figure: sweep.note for sweep in sweep_summaries},
        title=f"{' and '.join(tasks).capitalize() or 'A study'} on {results.protocol['data']}",
        menu={key: title for key, (title, is_visible) in sections.items() if is_visible},
        filter_description=describe_filter(results.protocol["filter"]),
        split_description=describe_split(results.protocol["split"], results.summary),
        findings=list(filter(None, findings.values())),
        section_findings=findings,
        overview_figure="overview",
        overview_caveats=list(describe_caveats(results)),
        stars_table=methods.scores and rating.make_table(results),
        added_stars_tables=list(added_metrics.make_rating_tables(methods, results.table_context)),
        ranking_tables=rankers.scores and list(ranking.make_tables(results)),
        window_tables=list(windows.make_tables(results)),
        sample_tables=list(ranking.make_sample_tables(results)),
        benchmark_table=benchmark_section and benchmark_section.table,
        paper_sections=dict(claims.make_paper_sections(results)),
        mean_comparisons=mean_comparisons,
        diagnostic_table=published.make_diagnostic_table(results),
        published_tables=published_tables,
        sweep_summaries=sweep_summaries,
        sweeps=list(sweeps),
        selectors=[methods.format_link(name) for name in sorted(selectors)],
        estimator_summaries=[
            (estimators, glossary.summarize_by_family(estimators))
            for estimators in (methods, rankers)
            if estimators.scores
        ],
        tuning_table=tuning_table,
        ablation_tables=list(ablations.make_tables(results)),
        topic_table=topics.make_table(results),
        data_tables=data.make_tables(results),
        config_text=dump_config(config),
        source=config["data"]
        if config["data"] in ("demo", "yelp")
        else "url"
        if is_url(config["data"])
        else "files",
        required_files=required_files,
        provenance=provenance,
        libraries={
            name: provenance["libraries"][name] for name in _LIBRARIES if name in provenance["libraries"]
        },
    )


def _find_cited_papers(results: Results, has_sweeps: bool) -> dict[str, Paper]:
    """Returns the papers mentioned by a verdict, the sweeps, or an entry's description or family."""
    labels = [
        estimators.metadata[name].get(key, "")
        for estimators in (results.methods, results.rankers)
        for name in estimators.names
        for key in ("description", "family")
    ]
    tokens = set(re.findall(r"\w+", " ".join([*labels, *results.papers, published.SAWANT * has_sweeps])))
    return {name: paper for name, paper in read_papers().items() if {name.split()[0], "papers"} & tokens}


def _get_figure_notes(results: Results) -> dict[str, str]:
    """Returns the sentences to append to the static captions, by figure name."""
    notes = {}
    if results.config["cuisine_tree"] is None:
        notes["cuisine_tree"] = (
            "The grouping of Yelp's categories is tastegraph's own, and is model-labelled: a language model "
            "wrote it."
        )
    if len(results.methods.scores) > 1:
        for name in _ERROR_FIGURES[:3]:
            notes[name] = "A difference below zero is better than the reference."
    for name, estimators in (("rmse", results.methods), ("ranking_accuracy", results.rankers)):
        if len(estimators.scores) > 1 and estimators.has_intervals and estimators.scores[0]["reference"]:
            notes[name] = (
                f"Compare {estimators.estimator_type}s by their difference, and not by whether "
                "their bars overlap."
            )
    return notes
