if study_config.data == "demo":

    rule acquire:
        output:
            businesses=PARSED_DIRECTORY / "demo/business.json",
            reviews=PARSED_DIRECTORY / "demo/review.json",
        log:
            PARSED_DIRECTORY / "logs/acquire.log",
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(is_unfiltered=True),
        shell:
            step("tastegraph.steps.data.acquire_demo")


if study.source.download:

    rule acquire:
        output:
            download=PARSED_DIRECTORY / "download.json",
        log:
            PARSED_DIRECTORY / "logs/acquire.log",
        localrule: True  # compute nodes often cannot reach the internet
        conda:
            ENVIRONMENT_FILE
        resources:
            **resource_estimator.make_resource_functions(memory_mb=0),
        params:
            url=Secret(study.source.download["url"]),
            url_digest=study.source.content_digest,
            checksum=study.source.download["checksum"],
            page=study.source.download.get("page"),
        shell:
            step("tastegraph.steps.data.acquire_download")


ACQUIRED_FILES = {} if study.source.path else {name: str(file) for name, file in rules.acquire.output.items()}
READ_PARAMS = {
    "path": Location(study.source.path),
    "files": study.source.files,
    "layout": study.source.layout,
    "sha256": study.source.sha256,
    "checksum": study.source.checksum,
    "reading": study_config.reader_options,
}


rule read:
    input:
        **ACQUIRED_FILES,
    output:
        reviews=PARSED_DIRECTORY / "reviews.parquet",
        businesses=PARSED_DIRECTORY / "businesses.parquet",
        summary=PARSED_DIRECTORY / "summary.json",
    log:
        PARSED_DIRECTORY / "logs/read.log",
    conda:
        ENVIRONMENT_FILE
    resources:
        **resource_estimator.make_resource_functions(memory_mb=300, seconds=20, is_unfiltered=True),
    params:
        **READ_PARAMS,
    shell:
        step("tastegraph.steps.data.read")
