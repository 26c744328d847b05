from tastegraph.pipeline.bundle import BUNDLE


configfile: Path(workflow.basedir, "config.yaml")


include: BUNDLE / "workflow/study.smk"


rule all:
    default_target: True
    input:
        study.targets,
