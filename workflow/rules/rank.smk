from tastegraph.config.recommender import NO_RECOMMENDER_MESSAGE, NO_RECOMMENDER_OVERRIDES

for ranker, entry in study.rankers.items():
    if entry.spec:

        rule:
            name:
                f"rank_{ranker}"
            input:
                **get_training_inputs(entry.required_tables),
                **get_environment_inputs(entry, f"rank_{ranker}"),
            output:
                lists=OUTPUT_DIRECTORY / f"lists/{ranker}.parquet",
                fit=OUTPUT_DIRECTORY / f"lists/{ranker}.json",
            log:
                OUTPUT_DIRECTORY / f"logs/rank_{ranker}.log",
            priority: resource_estimator.get_priority(f"rank_{ranker}")
            conda:
                ENVIRONMENT_FILE
            threads: resource_estimator.make_thread_function(f"rank_{ranker}")
            resources:
                **resource_estimator.make_model_resource_functions(f"rank_{ranker}"),
            params:
                **FOLD_PARAMS,
                ranker=Location(ranker),
                spec=entry.spec,
                ranking_options=study_config.ranking_options,
                skip_reason=entry.skip_reason,
                modules=entry.modules,
                files=entry.paths,
            shell:
                step("tastegraph.steps.train.rank")


if study.recommender:

    rule recommender:
        input:
            **get_text_inputs(["tokens", *study.recommender.required_tables], "all"),
            ratings=OUTPUT_DIRECTORY / "data/ratings.parquet",
            below_thresholds=OUTPUT_DIRECTORY / "data/below_thresholds.parquet",
            repeats=OUTPUT_DIRECTORY / "data/repeats.parquet",
            businesses=OUTPUT_DIRECTORY / "data/businesses.parquet",
            groups=OUTPUT_DIRECTORY / "data/groups.parquet",
        output:
            model=OUTPUT_DIRECTORY / "recommender.npz",
        log:
            OUTPUT_DIRECTORY / "logs/recommender.log",
        priority: resource_estimator.get_priority("recommender")
        conda:
            ENVIRONMENT_FILE
        threads: resource_estimator.make_thread_function("recommender")
        resources:
            **resource_estimator.make_model_resource_functions("recommender"),
        params:
            spec=study.recommender.spec,
            relevant_stars=study_config.ranking.relevant_stars,
            seed=study_config.seed,
            scale=study_config.scale,
            modules=study.recommender.modules,
        shell:
            step("tastegraph.steps.train.recommender")

    rule recommend_all:
        input:
            model=OUTPUT_DIRECTORY / "recommender.npz",
        output:
            lists=OUTPUT_DIRECTORY / "recommendations.parquet",
        log:
            OUTPUT_DIRECTORY / "logs/recommend_all.log",
        conda:
            ENVIRONMENT_FILE
        threads: resource_estimator.make_thread_function("recommend_all")
        resources:
            **resource_estimator.make_model_resource_functions("recommend_all"),
        params:
            top=study_config.ranking.top,
        shell:
            step("tastegraph.steps.train.recommend_all")

else:

    for target in ("recommender", "recommend_all"):

        rule:
            name:
                target
            input:
                lambda wildcards: sys.exit(
                    current_run.command.format_error(NO_RECOMMENDER_MESSAGE, NO_RECOMMENDER_OVERRIDES)
                ),
            localrule: True
