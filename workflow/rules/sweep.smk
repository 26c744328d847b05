# A sweep has a job for each batch of its grid, and the target `sweep_<name>` for its table and figure.

from tastegraph.config.sweeps import find_reusable_batches, get_ranking_options, get_validation_options

CUSTOM_SWEEPS = {name: sweep for name, sweep in study.sweeps.items() if not sweep.built_in}
BUILT_IN_SWEEPS = {name: sweep for name, sweep in study.sweeps.items() if sweep.built_in}
SWEEP_CAPTIONS = {  # figure -> caption; `snakemake --report` needs a file that exists
    f"sweep_{name}": (
        f"sweep_{name}" if sweep.built_in else "heat_map" if len(sweep.grid["labels"]) == 2 else "curve"
    )
    for name, sweep in study.sweeps.items()
}


for name, sweep in study.sweeps.items():
    entry, is_ranker = sweep.entry, sweep.section == "rankers"
    selectors = {sweep.built_in and sweep.built_in.tuned_method} & study.selected_methods.keys()

    for batch_name, batch in sweep.batches.items():

        rule:
            name:
                f"sweep_{batch_name}"
            input:
                **get_training_inputs(entry.required_tables),
                **get_environment_inputs(entry, f"sweep_{batch_name}"),
            output:
                points=OUTPUT_DIRECTORY / f"sweeps/{batch_name}.json",
            log:
                OUTPUT_DIRECTORY / f"logs/sweep_{batch_name}.log",
            priority: resource_estimator.get_priority(f"sweep_{batch_name}")
            conda:
                ENVIRONMENT_FILE
            threads: resource_estimator.make_thread_function(f"sweep_{batch_name}")
            resources:
                **resource_estimator.make_model_resource_functions(f"sweep_{batch_name}"),
            params:
                **FOLD_PARAMS,
                sweep=name,
                spec=batch.spec,
                grid=batch.values,
                labels=batch.labels,
                validation=get_validation_options(study_config) if sweep.has_validation else None,
                ranking_options=get_ranking_options(study_config) if is_ranker else None,
                modules=entry.modules,
                files=entry.paths,
            shell:
                step(f"tastegraph.steps.train.{'sweep_ranker' if is_ranker else 'sweep'}")

    rule:
        name:
            f"sweep_{name}"
        input:
            batches=get_batch_files(sweep),
            fits=expand(OUTPUT_DIRECTORY / "fits/{method}.json", method=selectors),
            summary=OUTPUT_DIRECTORY / "data/summary.json",
        output:
            table=OUTPUT_DIRECTORY / f"sweeps/{name}.csv",
            svg=mark_for_report(f"sweep_{name}", SWEEP_CAPTIONS[f"sweep_{name}"]),
            pdf=OUTPUT_DIRECTORY / f"figures/sweep_{name}.pdf",
        log:
            OUTPUT_DIRECTORY / f"logs/sweep_{name}.log",
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(memory_mb=100, seconds=1),
        params:
            sweep=sweep.description,
            top=study_config.ranking.top if is_ranker else None,
            claims=CLAIMS_FILE if sweep.built_in else None,
            remove_if_disabled=True,
        shell:
            step("tastegraph.steps.report.sweep")
