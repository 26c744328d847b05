TUNED_RANKERS = [ranker for ranker, entry in study.selected_rankers.items() if entry.is_tuned]
EVALUATED_METHODS = study.selected_methods | {
    sweep.entry_name: study.methods[sweep.entry_name] for sweep in BUILT_IN_SWEEPS.values()
}

HAS_RATING_SCORES = bool(study.selected_methods) and not study.lacks_stars
# The tables of `aggregate`: output name -> (file name, whether the study can have rows for it).
AGGREGATE_TABLES = {
    "metrics": ("metrics.csv", HAS_RATING_SCORES),
    "sweeps": ("sweeps.csv", HAS_RATING_SCORES or (EVALUATED_METHODS and not study.lacks_stars)),
    "claims": ("claims.csv", HAS_RATING_SCORES or (study_config.claims and not study.lacks_stars)),
    "trials": ("trials.csv", HAS_RATING_SCORES or TUNED_RANKERS),
    "breakdowns": ("breakdowns.csv", HAS_RATING_SCORES),
    "latex": ("metrics.tex", HAS_RATING_SCORES),
    "markdown": ("metrics.md", HAS_RATING_SCORES),
}
RANKING_METRIC_TABLES = (
    ["businesses", "groups"]
    if any(metric.function or metric.name == "diversity" for metric in study.metrics["ranking"])
    else []
)


rule aggregate:
    input:
        **get_training_inputs(["groups"]),
        predictions=expand(OUTPUT_DIRECTORY / "predictions/{method}.parquet", method=study.selected_methods),
        fits=expand(OUTPUT_DIRECTORY / "fits/{method}.json", method=study.selected_methods),
        ranker_fits=expand(OUTPUT_DIRECTORY / "lists/{ranker}.json", ranker=TUNED_RANKERS),
        sweeps=get_batch_files(*BUILT_IN_SWEEPS.values()),
        summary=OUTPUT_DIRECTORY / "data/summary.json",
        funnel=OUTPUT_DIRECTORY / "data/funnel.json",
        graph=OUTPUT_DIRECTORY / "data/graph.json",
    output:
        **{name: OUTPUT_DIRECTORY / file for name, (file, has_rows) in AGGREGATE_TABLES.items() if has_rows},
        evaluation=OUTPUT_DIRECTORY / "evaluation.json",
    log:
        OUTPUT_DIRECTORY / "logs/aggregate.log",
    priority: 100_000  # most figures depend on it
    conda:
        ENVIRONMENT_FILE
    resources:
        **resource_estimator.make_resource_functions(memory_mb=700, seconds=5 + len(study.selected_methods)),
    params:
        **FOLD_PARAMS,
        **get_metric_params(study_config.metrics),
        protocol=study.protocol,
        reference=study_config.reference,
        methods={method: flatten_spec(entry.spec) for method, entry in EVALUATED_METHODS.items()},
        claims=CLAIMS_FILE if study_config.claims else None,
    shell:
        step("tastegraph.steps.evaluate.aggregate")


if study.selected_rankers:

    rule ranking:
        input:
            **get_training_inputs(RANKING_METRIC_TABLES),
            lists=expand(OUTPUT_DIRECTORY / "lists/{ranker}.parquet", ranker=study.selected_rankers),
            fits=expand(OUTPUT_DIRECTORY / "lists/{ranker}.json", ranker=study.selected_rankers),
            summary=OUTPUT_DIRECTORY / "data/summary.json",
        output:
            table=OUTPUT_DIRECTORY / "ranking.csv",
            latex=OUTPUT_DIRECTORY / "ranking.tex",
            markdown=OUTPUT_DIRECTORY / "ranking.md",
            users=OUTPUT_DIRECTORY / "ranking_users.parquet",
            breakdowns=OUTPUT_DIRECTORY / "ranking_breakdowns.csv",
            details=OUTPUT_DIRECTORY / "ranking_details.json",
        log:
            OUTPUT_DIRECTORY / "logs/ranking.log",
        priority: 100_000
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(),
        params:
            **FOLD_PARAMS,
            **get_metric_params(study_config.ranking.metrics),
            ranking_options=study_config.ranking_options,
            metric_options=study_config.get_metric_options(study_config.ranking.reference),
            protocol=study.protocol,
            remove_if_disabled=True,
        shell:
            step("tastegraph.steps.evaluate.ranking")


COLD_START_METHODS = (
    sorted({"naive_baseline", "projection"} & study.selected_methods.keys())
    if study_config.claims and HAS_RATING_SCORES
    else []
)

if COLD_START_METHODS:

    rule cold_start:
        input:
            reviews=PARSED_DIRECTORY / "reviews.parquet",
        output:
            cold_start=OUTPUT_DIRECTORY / "cold_start.json",
        log:
            OUTPUT_DIRECTORY / "logs/cold_start.log",
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(memory_mb=320, is_unfiltered=True),
        params:
            methods=COLD_START_METHODS,
            seed=study_config.seed,
            scale=study_config.scale,
            remove_if_disabled=True,
        shell:
            step("tastegraph.steps.evaluate.cold_start")
