# The scores in each window of a rolling split. report.smk draws WINDOW_FIGURES from WINDOW_INPUTS.
WINDOW_INPUTS, WINDOW_FIGURES = {}, []

for table, figure, names, input_patterns, step_params in (
    (
        "windows",
        "rmse_by_window",
        study.selected_methods,
        {"predictions": "predictions/{name}.parquet", "fits": "fits/{name}.json"},
        {"reference": study_config.reference, **get_metric_params(study_config.metrics)},
    ),
    (
        "ranking_windows",
        "ndcg_by_window",
        study.selected_rankers,
        {"lists": "lists/{name}.parquet", "fits": "lists/{name}.json"},
        {
            **get_metric_params(study_config.ranking.metrics),
            "ranking_options": study_config.ranking_options,
            "metric_options": study_config.get_metric_options(study_config.ranking.reference),
        },
    ),
):
    if names and study_config.split.kind == "rolling":
        WINDOW_INPUTS[table] = OUTPUT_DIRECTORY / f"{table}.csv"
        WINDOW_FIGURES.append(figure)

        rule:
            name:
                table
            input:
                **get_training_inputs(RANKING_METRIC_TABLES if "lists" in input_patterns else []),
                **{key: expand(OUTPUT_DIRECTORY / path, name=names) for key, path in input_patterns.items()},
                cut=OUTPUT_DIRECTORY / "data/cut.json",
            output:
                table=WINDOW_INPUTS[table],
            log:
                OUTPUT_DIRECTORY / f"logs/{table}.log",
            conda:
                ENVIRONMENT_FILE
            resources:
                **resource_estimator.make_resource_functions(),
            params:
                **FOLD_PARAMS,
                **step_params,
                remove_if_disabled=True,
            shell:
                step("tastegraph.steps.evaluate.windows")
