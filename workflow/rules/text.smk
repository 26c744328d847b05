# The text is read only if a running entry lists "tokens" or "texts" in `required_tables`.

if current_run.owns_parsed_data(study):

    rule read_text:
        input:
            **ACQUIRED_FILES,
            summary=PARSED_DIRECTORY / "summary.json",  # `read` validates the data first
        output:
            texts=PARSED_DIRECTORY / "texts.parquet",
            text_index=PARSED_DIRECTORY / "text_index.parquet",
        log:
            PARSED_DIRECTORY / "logs/read_text.log",
        priority: 100_000  # the longest jobs depend on it
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(memory_mb=300, seconds=20, is_unfiltered=True),
        params:
            **READ_PARAMS,
        shell:
            step("tastegraph.steps.data.read_text")


TEXT_SCOPES = {  # the tables whose pairs are tokenized; the recommender also uses those below the thresholds
    "kept": ["rolling" if study_config.split.kind == "rolling" else "ratings"],
    "all": ["ratings", "below_thresholds"],
}

for scope, tables in TEXT_SCOPES.items():
    text_files = get_text_files(scope)

    rule:
        name:
            f"tokenize_{scope}"
        input:
            texts=PARSED_DIRECTORY / "texts.parquet",
            text_index=PARSED_DIRECTORY / "text_index.parquet",
            ratings=expand(OUTPUT_DIRECTORY / "data/{table}.parquet", table=tables),
        output:
            reviews=text_files["tokenized_reviews"],
            tokens=text_files["tokens"],
            terms=text_files["terms"],
        log:
            OUTPUT_DIRECTORY / f"logs/tokenize_{scope}.log",
        priority: 100_000
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(memory_mb=300, seconds=20, is_unfiltered=True),
        shell:
            step("tastegraph.steps.data.tokenize")

    rule:
        name:
            f"select_texts_{scope}"
        input:
            texts=PARSED_DIRECTORY / "texts.parquet",
            reviews=text_files["tokenized_reviews"],
        output:
            texts=text_files["texts"],
        log:
            OUTPUT_DIRECTORY / f"logs/select_texts_{scope}.log",
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(memory_mb=2000, is_unfiltered=scope == "all"),
        shell:
            step("tastegraph.steps.data.select_texts")


TOPIC_METHOD = next(
    (
        name
        for name, entry in study.selected_methods.items()
        if entry.resolved_config.get("model") == "text_topics"
    ),
    None,
)
TOPIC_INPUTS = {"topics": OUTPUT_DIRECTORY / "topics.csv"} if TOPIC_METHOD else {}

if TOPIC_METHOD:

    rule topics:
        input:
            **get_training_inputs(study.methods[TOPIC_METHOD].required_tables),
        output:
            **TOPIC_INPUTS,
        log:
            OUTPUT_DIRECTORY / "logs/topics.log",
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(
                memory_mb=700, seconds=study.methods[TOPIC_METHOD].estimated_seconds
            ),
        params:
            **FOLD_PARAMS,
            method=TOPIC_METHOD,
            spec=study.methods[TOPIC_METHOD].spec,
            modules=study.methods[TOPIC_METHOD].modules,
            files=study.methods[TOPIC_METHOD].paths,
            remove_if_disabled=True,
        shell:
            step("tastegraph.steps.evaluate.topics")
