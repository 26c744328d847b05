rule filter:
    input:
        reviews=PARSED_DIRECTORY / "reviews.parquet",
        businesses=PARSED_DIRECTORY / "businesses.parquet",
        summary=PARSED_DIRECTORY / "summary.json",
    output:
        ratings=OUTPUT_DIRECTORY / "data/ratings.parquet",
        below_thresholds=OUTPUT_DIRECTORY / "data/below_thresholds.parquet",
        repeats=OUTPUT_DIRECTORY / "data/repeats.parquet",
        businesses=OUTPUT_DIRECTORY / "data/businesses.parquet",
        summary=OUTPUT_DIRECTORY / "data/summary.json",
        funnel=OUTPUT_DIRECTORY / "data/funnel.json",
        cut=OUTPUT_DIRECTORY / "data/cut.json",
    log:
        OUTPUT_DIRECTORY / "logs/filter.log",
    priority: 100_000  # a short job that the longest jobs depend on
    conda:
        ENVIRONMENT_FILE
    resources:
        **resource_estimator.make_resource_functions(memory_mb=250, is_unfiltered=True),
    params:
        categories=study_config.filter.categories,
        cities=study_config.filter.cities,
        states=study_config.filter.states,
        min_user_reviews=study_config.filter.min_user_reviews,
        min_business_reviews=study_config.filter.min_business_reviews,
        repeat=study_config.filter.repeat,
        test_fraction=study_config.split.test_share if study_config.split.kind == "temporal" else None,
        rolling=study_config.split.window_options,
    shell:
        step("tastegraph.steps.data.filter")


rule extra_columns:
    input:
        reviews=PARSED_DIRECTORY / "reviews.parquet",
        businesses=PARSED_DIRECTORY / "businesses.parquet",
    output:
        rating_columns=OUTPUT_DIRECTORY / "data/rating_columns.parquet",
        business_columns=OUTPUT_DIRECTORY / "data/business_columns.parquet",
    log:
        OUTPUT_DIRECTORY / "logs/extra_columns.log",
    conda:
        ENVIRONMENT_FILE
    resources:
        **resource_estimator.make_resource_functions(memory_mb=250, is_unfiltered=True),
    shell:
        step("tastegraph.steps.data.extra_columns")


rule groups:
    input:
        businesses=OUTPUT_DIRECTORY / "data/businesses.parquet",
    output:
        groups=OUTPUT_DIRECTORY / "data/groups.parquet",
    log:
        OUTPUT_DIRECTORY / "logs/groups.log",
    priority: 100_000
    conda:
        ENVIRONMENT_FILE
    resources:
        **resource_estimator.make_resource_functions(),
    params:
        tree=study.cuisine_tree,
    shell:
        step("tastegraph.steps.data.groups")


if study_config.split.kind == "rolling":

    rule split:
        input:
            ratings=OUTPUT_DIRECTORY / "data/ratings.parquet",
            below_thresholds=OUTPUT_DIRECTORY / "data/below_thresholds.parquet",
            repeats=OUTPUT_DIRECTORY / "data/repeats.parquet",
            cut=OUTPUT_DIRECTORY / "data/cut.json",
        output:
            folds=OUTPUT_DIRECTORY / "folds.parquet",
            validation=OUTPUT_DIRECTORY / "validation.parquet",
            rolling=OUTPUT_DIRECTORY / "data/rolling.parquet",
        log:
            OUTPUT_DIRECTORY / "logs/split.log",
        priority: 100_000
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(is_unfiltered=True),
        params:
            **study_config.filter.threshold_options,
        shell:
            step("tastegraph.steps.data.split_rolling")

else:

    rule split:
        input:
            ratings=OUTPUT_DIRECTORY / "data/ratings.parquet",
            cut=OUTPUT_DIRECTORY / "data/cut.json",
        output:
            folds=OUTPUT_DIRECTORY / "folds.parquet",
            validation=OUTPUT_DIRECTORY / "validation.parquet",
        log:
            OUTPUT_DIRECTORY / "logs/split.log",
        priority: 100_000
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(),
        params:
            **study_config.split.effective_options,
            seed=study_config.seed,
        shell:
            step("tastegraph.steps.data.split")


rule graph:
    input:
        reviews=PARSED_DIRECTORY / "reviews.parquet",
        ratings=OUTPUT_DIRECTORY / "data/ratings.parquet",
    output:
        graph=OUTPUT_DIRECTORY / "data/graph.json",
    log:
        OUTPUT_DIRECTORY / "logs/graph.log",
    conda:
        ENVIRONMENT_FILE
    resources:
        **resource_estimator.make_resource_functions(memory_mb=250, is_unfiltered=True),
    shell:
        step("tastegraph.steps.data.graph")
