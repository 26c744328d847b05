# The workflow's entry point: one study, or several if `compare` is set. See docs/pipeline.md.

from snakemake.utils import min_version

from tastegraph.config.commands import list_conda_files
from tastegraph.config.comparison import Comparison
from tastegraph.pipeline.jobs import step
from tastegraph.pipeline.run import Run

min_version("9.27")

current_run = Run(config, workflow)
study = current_run.subject
with current_run.exit_on_error():
    COMMAND_CONDA_FILES = [
        file
        for member_study in current_run.studies
        for entry in [*member_study.methods.values(), *member_study.rankers.values()]
        for file in list_conda_files(entry)
    ]


report: "../report/captions/workflow.rst"


if COMMAND_CONDA_FILES:

    include: "rules/environment.smk"  # the conda environments of entries with `command`


if not isinstance(study, Comparison):

    include: "stages.smk"
    include: "rules/scores.smk"  # `snakemake pearson`


if isinstance(study, Comparison):

    include: "rules/compare.smk"  # the stages of every member, and tables across them


stamp_rules = current_run.stamp_rules
stamp_rules()
