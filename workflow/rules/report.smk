from tastegraph.config.recommender import is_serializable
from tastegraph.config.portable import PortableConfig

EVALUATION_INPUTS = {"evaluation": OUTPUT_DIRECTORY / "evaluation.json"}
COLD_START_INPUTS = {"cold_start": OUTPUT_DIRECTORY / "cold_start.json"} if COLD_START_METHODS else {}
RANKING_INPUTS = {"ranking": OUTPUT_DIRECTORY / "ranking.csv"} if study.selected_rankers else {}
STATISTICS_INPUTS = {
    "funnel": OUTPUT_DIRECTORY / "data/funnel.json",
    "graph": OUTPUT_DIRECTORY / "data/graph.json",
}
RATING_INPUTS = {"ratings": OUTPUT_DIRECTORY / "data/ratings.parquet"}
ERROR_FIGURES = [
    f"error_by_{grouping}" for grouping in ("user_ratings", "business_ratings", "stars", "cuisine")
]
TUNED_METHODS = [method for method, entry in study.selected_methods.items() if entry.is_tuned]
TUNING_FIGURES = ["tuning_rating"] * bool(TUNED_METHODS) + ["tuning_ranking"] * bool(TUNED_RANKERS)
TUNING_INPUTS = {
    "fits": expand(OUTPUT_DIRECTORY / "fits/{method}.json", method=TUNED_METHODS),
    "ranker_fits": expand(OUTPUT_DIRECTORY / "lists/{ranker}.json", ranker=TUNED_RANKERS),
}
FIT_INPUTS = {
    "fits": expand(OUTPUT_DIRECTORY / "fits/{method}.json", method=study.selected_methods),
    "ranker_fits": expand(OUTPUT_DIRECTORY / "lists/{ranker}.json", ranker=study.selected_rankers),
}
RANKING_DETAIL_INPUTS = {"details": OUTPUT_DIRECTORY / "ranking_details.json"} if RANKING_INPUTS else {}
METHOD_COUNT, RANKER_COUNT = len(study.selected_methods) * HAS_RATING_SCORES, len(study.selected_rankers)
# With two entries, a matrix of wins or a Pareto front would only repeat their one difference.
HAS_MANY_METHODS, HAS_MANY_RANKERS = METHOD_COUNT > 2, RANKER_COUNT > 2
COMPARED_INPUTS = (EVALUATION_INPUTS if METHOD_COUNT > 1 else {}) | (
    RANKING_INPUTS if RANKER_COUNT > 1 else {}
)

FIGURE_SECTIONS = {  # module in tastegraph.report.figures -> (figure names, input files)
    "overview": (["overview"] if COMPARED_INPUTS else [], COMPARED_INPUTS),
    "times": (
        ["rmse_by_time"] * HAS_MANY_METHODS + ["ndcg_by_time"] * HAS_MANY_RANKERS,
        COMPARED_INPUTS | FIT_INPUTS,
    ),
    "results": (
        ["rmse", "rmse_difference", *["rmse_wins"] * HAS_MANY_METHODS] if HAS_RATING_SCORES else [],
        EVALUATION_INPUTS,
    ),
    "errors": ([*ERROR_FIGURES, "calibration"] if HAS_RATING_SCORES else [], EVALUATION_INPUTS),
    "published": (["published_errors"] if COLD_START_INPUTS else [], COLD_START_INPUTS),
    "ranking": (
        ["ranking_accuracy", "ranking_lists", "ranking_breakdowns"] * bool(RANKING_INPUTS)
        + ["ndcg_wins", "ndcg_by_novelty"] * HAS_MANY_RANKERS,
        RANKING_INPUTS | RANKING_DETAIL_INPUTS | {"breakdowns": OUTPUT_DIRECTORY / "ranking_breakdowns.csv"},
    ),
    "windows": (WINDOW_FIGURES, WINDOW_INPUTS),
    "topics": (["topics"] if TOPIC_INPUTS else [], TOPIC_INPUTS),
    "tuning": (TUNING_FIGURES, TUNING_INPUTS),
    "data": (
        ["map", "funnel", "user_degrees", "business_degrees", *["stars"] * (not study.lacks_stars)],
        STATISTICS_INPUTS | RATING_INPUTS | {"businesses": OUTPUT_DIRECTORY / "data/businesses.parquet"},
    ),
    "cuisines": (["cuisine_tree"], {"groups": OUTPUT_DIRECTORY / "data/groups.parquet"} | RATING_INPUTS),
}
FIGURES = [name for names, _ in FIGURE_SECTIONS.values() for name in names] + list(SWEEP_CAPTIONS)
PORTABLE_CONFIG = PortableConfig(study)

COLOR_PARAMS = {
    "method_colors": get_entry_colors(study.methods, study.selected_methods),
    "ranker_colors": get_entry_colors(study.rankers, study.selected_rankers),
}
FIGURE_PARAMS = {
    "results": {"colors": get_entry_colors(study.methods, study.selected_methods)},
    "errors": {"colors": get_entry_colors(study.methods, study.selected_methods)},
    "ranking": {"colors": get_entry_colors(study.rankers, study.selected_rankers)},
    **dict.fromkeys(["overview", "times", "windows"], COLOR_PARAMS),
    "published": {"claims": CLAIMS_FILE},
    "data": {"filter": study.protocol["filter"]},
}


for section, (figures, figure_inputs) in FIGURE_SECTIONS.items():
    if figures:

        rule:
            name:
                f"figure_{section}"
            input:
                **figure_inputs,
                summary=OUTPUT_DIRECTORY / "data/summary.json",
            output:
                svg=[mark_for_report(figure) for figure in figures],
                pdf=expand(OUTPUT_DIRECTORY / "figures/{figure}.pdf", figure=figures),
            log:
                OUTPUT_DIRECTORY / f"logs/figure_{section}.log",
            priority: len(figures) / 100  # the longest start first, after all models
            conda:
                ENVIRONMENT_FILE
            resources:
                **resource_estimator.make_resource_functions(memory_mb=100, seconds=1),
            params:
                **FIGURE_PARAMS.get(section, {}),
                modules=[f"tastegraph.report.figures.{section}"],
                columns={
                    "ratings": ["business_id", "stars"],
                    "businesses": ["business_id", "city", "latitude", "longitude"],
                },
                remove_if_disabled=True,
            shell:
                step("tastegraph.steps.report.figure")


if RANKING_INPUTS:

    rule ranking_sample:
        input:
            **get_training_inputs(["groups"]),
            **RANKING_INPUTS,
            lists=expand(OUTPUT_DIRECTORY / "lists/{ranker}.parquet", ranker=study.selected_rankers),
        output:
            sample=OUTPUT_DIRECTORY / "ranking_sample.json",
        log:
            OUTPUT_DIRECTORY / "logs/ranking_sample.log",
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(),
        params:
            **FOLD_PARAMS,
            ranking_options=study_config.ranking_options,
            preferred=study_config.recommend.method,
        shell:
            step("tastegraph.steps.evaluate.ranking_sample")


rule report:
    input:
        **EVALUATION_INPUTS,
        **ABLATION_INPUTS,
        **COLD_START_INPUTS,
        **RANKING_INPUTS,
        **RANKING_DETAIL_INPUTS,
        **FIT_INPUTS,
        **({"sample": OUTPUT_DIRECTORY / "ranking_sample.json"} if RANKING_INPUTS else {}),
        **STATISTICS_INPUTS,
        **WINDOW_INPUTS,
        **TOPIC_INPUTS,
        summary=OUTPUT_DIRECTORY / "data/summary.json",
        sweeps=get_batch_files(*CUSTOM_SWEEPS.values()),
        figures=expand(OUTPUT_DIRECTORY / "figures/{figure}.svg", figure=FIGURES),
    output:
        page=study.report_path,
        provenance=OUTPUT_DIRECTORY / "provenance.json",
        times=expand(OUTPUT_DIRECTORY / "times.{suffix}", suffix=["csv", "tex", "md"]),
    log:
        OUTPUT_DIRECTORY / "logs/report.log",
    conda:
        ENVIRONMENT_FILE
    resources:
        **resource_estimator.make_resource_functions(memory_mb=0, seconds=0),
    params:
        study=study.name,
        protocol=study.protocol,
        config=PORTABLE_CONFIG.config,
        needed=sorted(PORTABLE_CONFIG.required_files),
        methods=get_report_metadata(study.methods, study.selected_methods),
        rankers=get_report_metadata(study.rankers, study.selected_rankers),
        metrics=study.metric_metadata,
        sweeps=[sweep.description for sweep in CUSTOM_SWEEPS.values()],
        serializable=[name for name, entry in study.selected_rankers.items() if is_serializable(entry)],
        captions=[CAPTION_DIRECTORY / f"{SWEEP_CAPTIONS.get(figure, figure)}.rst" for figure in FIGURES],
        templates=PACKAGE / "report/templates",
        claims=CLAIMS_FILE,
        benchmarks=BENCHMARKS_FILE,
    shell:
        step("tastegraph.steps.report.study_page")
