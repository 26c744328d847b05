# The name of each method and ranker is a target. Its rule has no output, so it prints the scores even when
# they are up to date.

STUDY_PARAMS = {"study": study.name, "source": study.source.location}

for method in study.methods:
    if method in ("all", "acquire", "compare") or current_run.workflow.has_rule(method):
        sys.exit(f"Error: methods.{method}: a rule already has this name. Choose another.")

    rule:
        name:
            method
        input:
            predictions=OUTPUT_DIRECTORY / f"predictions/{method}.parquet",
            fit=OUTPUT_DIRECTORY / f"fits/{method}.json",
            summary=OUTPUT_DIRECTORY / "data/summary.json",
        log:
            OUTPUT_DIRECTORY / f"logs/{method}.scores.log",
        localrule: True
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(),
        params:
            **STUDY_PARAMS,
        shell:
            step("tastegraph.steps.evaluate.scores")


for ranker in study.rankers:
    if ranker != "all" and not current_run.workflow.has_rule(
        ranker
    ):  # a method of that name takes precedence

        rule:
            name:
                ranker
            input:
                **get_training_inputs(),
                lists=OUTPUT_DIRECTORY / f"lists/{ranker}.parquet",
                fit=OUTPUT_DIRECTORY / f"lists/{ranker}.json",
                summary=OUTPUT_DIRECTORY / "data/summary.json",
            log:
                OUTPUT_DIRECTORY / f"logs/{ranker}.scores.log",
            localrule: True
            conda:
                ENVIRONMENT_FILE
            resources:
                **resource_estimator.make_resource_functions(),
            params:
                **STUDY_PARAMS,
                **FOLD_PARAMS,
                ranking_options=study_config.ranking_options,
                metric_options=study_config.get_metric_options(None),
            shell:
                step("tastegraph.steps.evaluate.ranker_scores")


rule compare:
    input:
        lambda wildcards: sys.exit(
            "Error: there is nothing to compare. Set `compare.studies` or `compare.seeds`."
        ),
    localrule: True
