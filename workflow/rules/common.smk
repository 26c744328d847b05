# `step(MODULE)` is the shell command that calls `run(task)` in that module. `task` has the rule's named
# inputs, outputs and params. A job reruns when these change, or the code that its step or the param `modules`
# imports. A param of type Path is hashed by content, so moving the file reruns nothing. With the param
# `remove_if_disabled`, the outputs move to the run cache once the config no longer defines the rule.

from functools import partial

from tastegraph.config.commands import list_conda_files
from tastegraph.config.entries import flatten_spec
from tastegraph.config.metrics import find_user_references
from tastegraph.config_format import TEXT_TABLES
from tastegraph.external.environments import get_marker_file
from tastegraph.paths import BUNDLE, PACKAGE
from tastegraph.pipeline.jobs import Location, Secret, step
from tastegraph.report.palette import assign_colors

current_run, study = config.get("member") or (current_run, study)  # set by compare.smk per module
study_config, resource_estimator = study.config, current_run.resource_estimators[study.folder]

ENVIRONMENT_FILE = current_run.environment_file
PARSED_DIRECTORY = study.source.directory  # shared by all studies of the same data
OUTPUT_DIRECTORY = study.folder
FOLD_INDICES = list(range(study_config.split.fold_count))
FOLDS_PER_JOB = min(study_config.split.folds_per_job or len(FOLD_INDICES), len(FOLD_INDICES))
CLAIMS_FILE = PACKAGE / "papers/claims.yaml"
BENCHMARKS_FILE = PACKAGE / "papers/benchmarks.yaml"
CAPTION_DIRECTORY = BUNDLE / "report/captions"
FOLD_PARAMS = {"scale": study_config.scale, "leave_last": study_config.split.kind == "last"}


def get_training_inputs(required_tables=()):
    """Returns the ratings, the folds and the business and text tables `required_tables`, as named inputs."""
    inputs = {"ratings": "data/ratings.parquet", "folds": "folds.parquet", "validation": "validation.parquet"}
    if study_config.split.kind == "rolling":
        inputs = {"rolling": "data/rolling.parquet", "folds": "folds.parquet"}
    elif study_config.filter.train_on == "all":
        inputs |= {"below_thresholds": "data/below_thresholds.parquet", "cut": "data/cut.json"}
    inputs |= {table: f"data/{table}.parquet" for table in required_tables if table not in TEXT_TABLES}
    text_inputs = get_text_inputs(required_tables, "all" if "below_thresholds" in inputs else "kept")
    return {name: OUTPUT_DIRECTORY / path for name, path in inputs.items()} | text_inputs


def get_text_files(scope):
    """Returns the files of text.smk by input name. `scope` is "kept", or "all" to ignore the thresholds."""
    names = {"tokenized_reviews": "reviews.parquet", "tokens": "tokens.int32", "terms": "terms.parquet"}
    names |= {"texts": "texts.parquet"}
    return {key: OUTPUT_DIRECTORY / f"text/{scope}_{name}" for key, name in names.items()}


def get_text_inputs(required_tables, scope):
    """Returns the files of `scope` that an entry with `required_tables` reads, as named inputs."""
    if study_config.columns.text is False or TEXT_TABLES.isdisjoint(required_tables):
        return {}
    return {
        key: path for key, path in get_text_files(scope).items() if key != "texts" or key in required_tables
    }


def get_environment_inputs(entry, rule_name):
    """Returns the inputs that make Snakemake create the conda environments of the commands in `entry`."""

    def get_marker(conda_file, wildcards):
        if not current_run.workflow.uses_conda:  # Snakemake would ignore the environment
            sys.exit(f"Error: {rule_name} has `conda: {conda_file}`. Add `--sdm conda` to the command line.")
        return get_marker_file(conda_file, f"{study.name}.{rule_name}")

    return {
        f"environment_{index}": partial(get_marker, file)
        for index, file in enumerate(list_conda_files(entry))
    }


def mark_for_report(figure, caption=None):
    """Returns the SVG output of `figure`, with its caption for `snakemake --report`."""
    return report(
        f"{OUTPUT_DIRECTORY}/figures/{figure}.svg",
        f"{CAPTION_DIRECTORY}/{caption or figure}.rst",
        category="Figures",
    )


def get_job_folds(wildcards):
    """Returns the fold indices of the fit job whose first fold is the wildcard `first`."""
    return FOLD_INDICES[int(wildcards.get("first", 0)) :][:FOLDS_PER_JOB]


def get_entry_colors(entries, selected_names):
    """Returns the colors of `selected_names`. They are assigned over all `entries`, by family."""
    colors_by_name = assign_colors({name: entry.labels.get("family") for name, entry in entries.items()})
    return {name: colors_by_name[name] for name in selected_names}


def get_report_metadata(entries, selected_names):
    """Returns the labels, color, model keys and use of dates of each of `selected_names` in `entries`."""
    return {
        name: entries[name].labels
        | {
            "color": color,
            "models": entries[name].model_keys,
            "uses_dates": flatten_spec(entries[name].spec).get("dates") is True,
        }
        for name, color in get_entry_colors(entries, selected_names).items()
    }


def get_metric_params(items):
    """Returns the params of a job that computes the metrics `items`. It reruns when their code changes."""
    return {"metrics": items, "modules": [reference.module for reference in find_user_references(items)]}


def get_batch_files(*sweeps):
    """Returns the output of each batch of `sweeps`."""
    return [OUTPUT_DIRECTORY / f"sweeps/{batch}.json" for sweep in sweeps for batch in sweep.batches]
