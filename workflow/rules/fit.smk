# `split.folds_per_job` shards a method's folds across jobs. A shard is named after its first fold.
HAS_FOLD_SHARDS = FOLDS_PER_JOB < len(FOLD_INDICES)


wildcard_constraints:
    first=r"\d+",


for method, entry in study.methods.items():
    predictions_file, fit_file = (
        OUTPUT_DIRECTORY / f"predictions/{method}.parquet",
        OUTPUT_DIRECTORY / f"fits/{method}.json",
    )
    shard_prefix = f"{OUTPUT_DIRECTORY}/parts/{method}.{{first}}"
    reusable_batches = find_reusable_batches(study.sweeps, entry)

    if entry.spec:

        rule:
            name:
                f"fit_{method}"
            input:
                **get_training_inputs(entry.required_tables),
                **get_environment_inputs(entry, f"fit_{method}"),
                sweeps=[OUTPUT_DIRECTORY / f"sweeps/{name}.json" for name in reusable_batches],
            output:
                predictions=f"{shard_prefix}.parquet" if HAS_FOLD_SHARDS else predictions_file,
                fit=f"{shard_prefix}.json" if HAS_FOLD_SHARDS else fit_file,
            log:
                OUTPUT_DIRECTORY
                / (f"logs/fit_{method}.{{first}}.log" if HAS_FOLD_SHARDS else f"logs/fit_{method}.log"),
            priority: resource_estimator.get_priority(f"fit_{method}")
            conda:
                ENVIRONMENT_FILE
            threads: resource_estimator.make_thread_function(f"fit_{method}")
            resources:
                **resource_estimator.make_model_resource_functions(f"fit_{method}"),
            params:
                **FOLD_PARAMS,
                spec=entry.spec,
                swept=list(reusable_batches.values()),
                folds=get_job_folds,
                skip_reason=entry.skip_reason,
                modules=entry.modules,
                files=entry.paths,
            shell:
                step("tastegraph.steps.train.fit")

    if entry.spec and HAS_FOLD_SHARDS:

        rule:
            name:
                f"merge_{method}"
            input:
                predictions=expand(f"{shard_prefix}.parquet", first=FOLD_INDICES[::FOLDS_PER_JOB]),
                fits=expand(f"{shard_prefix}.json", first=FOLD_INDICES[::FOLDS_PER_JOB]),
            output:
                predictions=predictions_file,
                fit=fit_file,
            log:
                OUTPUT_DIRECTORY / f"logs/merge_{method}.log",
            conda:
                ENVIRONMENT_FILE
            resources:
                **resource_estimator.make_resource_functions(),
            shell:
                step("tastegraph.steps.train.merge")
