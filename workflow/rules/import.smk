# An imported file gets the rule name and the outputs of a fitted method or ranker.
for entries, rule_prefix, table, fit_directory, step_module, step_params in (
    (study.methods, "fit", "predictions", "fits", "tastegraph.steps.train.import_predictions", {}),
    (
        study.rankers,
        "rank",
        "lists",
        "lists",
        "tastegraph.steps.train.import_lists",
        {"ranking_options": study_config.ranking_options},
    ),
):
    for name, entry in entries.items():
        if entry.imported_file:

            rule:
                name:
                    f"{rule_prefix}_{name}"
                input:
                    **get_training_inputs(),
                output:
                    **{table: OUTPUT_DIRECTORY / f"{table}/{name}.parquet"},
                    fit=OUTPUT_DIRECTORY / f"{fit_directory}/{name}.json",
                log:
                    OUTPUT_DIRECTORY / f"logs/{rule_prefix}_{name}.log",
                conda:
                    ENVIRONMENT_FILE
                resources:
                    **resource_estimator.make_resource_functions(),
                params:
                    **FOLD_PARAMS,
                    **step_params,
                    file=entry.imported_file,
                shell:
                    step(step_module)
