# A parent is fitted for this table even if `run` or `ranking.run` does not select it.

from tastegraph.config.variants import group_variants, list_compared_names

METHOD_VARIANTS, RANKER_VARIANTS = (
    group_variants({name: entry.resolved_config for name, entry in entries.items()}, selected_names)
    for entries, selected_names in (
        (study.methods, study.selected_methods),
        (study.rankers, study.selected_rankers),
    )
)
COMPARED_METHODS, COMPARED_RANKERS = map(list_compared_names, (METHOD_VARIANTS, RANKER_VARIANTS))
RATING_METRIC_ITEMS = study_config.metrics if METHOD_VARIANTS else []
RANKING_METRIC_ITEMS = study_config.ranking.metrics if RANKER_VARIANTS else []
ABLATION_INPUTS = (
    {"ablations": OUTPUT_DIRECTORY / "ablations.json"} if METHOD_VARIANTS or RANKER_VARIANTS else {}
)

if ABLATION_INPUTS:

    rule ablations:
        input:
            **get_training_inputs(RANKING_METRIC_TABLES if RANKER_VARIANTS else []),
            predictions=expand(OUTPUT_DIRECTORY / "predictions/{method}.parquet", method=COMPARED_METHODS),
            fits=expand(OUTPUT_DIRECTORY / "fits/{method}.json", method=COMPARED_METHODS),
            lists=expand(OUTPUT_DIRECTORY / "lists/{ranker}.parquet", ranker=COMPARED_RANKERS),
            ranker_fits=expand(OUTPUT_DIRECTORY / "lists/{ranker}.json", ranker=COMPARED_RANKERS),
            summary=OUTPUT_DIRECTORY / "data/summary.json",
        output:
            table=OUTPUT_DIRECTORY / "ablations.csv",
            latex=OUTPUT_DIRECTORY / "ablations.tex",
            markdown=OUTPUT_DIRECTORY / "ablations.md",
            rows=OUTPUT_DIRECTORY / "ablations.json",
        log:
            OUTPUT_DIRECTORY / "logs/ablations.log",
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(memory_mb=700),
        params:
            **FOLD_PARAMS,
            rating_metrics=RATING_METRIC_ITEMS,
            ranking_metrics=RANKING_METRIC_ITEMS,
            modules=get_metric_params([*RATING_METRIC_ITEMS, *RANKING_METRIC_ITEMS])["modules"],
            method_variants=METHOD_VARIANTS,
            ranker_variants=RANKER_VARIANTS,
            ranking_options=study_config.ranking_options,
            metric_options=study_config.get_metric_options(None),
            protocol=study.protocol,
            remove_if_disabled=True,
        shell:
            step("tastegraph.steps.evaluate.ablations")
