# Each member of a comparison includes the rules of a single study, with a prefix on their names.
# Each cluster job parses the workflow again, and includes only the members that it needs.

from tastegraph.paths import BUNDLE, PACKAGE

with current_run.workflow.cache_parsing():
    for prefix, member_study in study.select_studies(current_run.cluster_job_rules).items():

        module:
            name: prefix
            snakefile:
                "../stages.smk"
            config:
                {"member": (current_run, member_study)}

        use rule * from prefix as prefix*


OUTPUT_DIRECTORY, CAPTION_DIRECTORY = study.folder, BUNDLE / "report/captions"
ENVIRONMENT_FILE = current_run.environment_file
GAIN_FIGURES = ["gain_rating", "gain_ranking"]


rule comparison:
    input:
        evaluations=[member_study.folder / "evaluation.json" for member_study in study.studies],
        summaries=[member_study.folder / "data/summary.json" for member_study in study.studies],
        rankings=[
            member_study.folder / "ranking.csv"
            for member_study in study.studies
            if member_study.selected_rankers
        ],
        ranker_fits=[
            member_study.folder / f"lists/{name}.json"
            for member_study in study.studies
            for name in member_study.selected_rankers
        ],
    output:
        table=OUTPUT_DIRECTORY / "comparison.csv",
        latex=OUTPUT_DIRECTORY / "comparison.tex",
        markdown=OUTPUT_DIRECTORY / "comparison.md",
        summary=OUTPUT_DIRECTORY / "comparison.json",
    log:
        OUTPUT_DIRECTORY / "logs/comparison.log",
    localrule: True
    conda:
        ENVIRONMENT_FILE
    params:
        members=[member.description | {"metrics": member.study.metric_metadata} for member in study.members],
    shell:
        step("tastegraph.steps.evaluate.comparison")


rule figure_comparison:
    input:
        scores=OUTPUT_DIRECTORY / "comparison.csv",
        summary=OUTPUT_DIRECTORY / "comparison.json",
    output:
        svg=expand(OUTPUT_DIRECTORY / "figures/{figure}.svg", figure=GAIN_FIGURES),
        pdf=expand(OUTPUT_DIRECTORY / "figures/{figure}.pdf", figure=GAIN_FIGURES),
    log:
        OUTPUT_DIRECTORY / "logs/figure_comparison.log",
    localrule: True
    conda:
        ENVIRONMENT_FILE
    params:
        modules=["tastegraph.report.figures.comparison"],
    shell:
        step("tastegraph.steps.report.figure")


rule compare:
    input:
        scores=OUTPUT_DIRECTORY / "comparison.csv",
        summary=OUTPUT_DIRECTORY / "comparison.json",
        figures=expand(OUTPUT_DIRECTORY / "figures/{figure}.svg", figure=GAIN_FIGURES),
        linked=[member_study.report_path for member_study in study.studies],
    output:
        page=study.report_path,
    log:
        OUTPUT_DIRECTORY / "logs/compare.log",
    localrule: True
    conda:
        ENVIRONMENT_FILE
    params:
        study=study.name,
        captions=[CAPTION_DIRECTORY / f"{figure}.rst" for figure in GAIN_FIGURES],
        templates=PACKAGE / "report/templates",
        claims=PACKAGE / "papers/claims.yaml",
    shell:
        step("tastegraph.steps.report.comparison_page")


for sweep_name in sorted({name for member_study in study.studies for name in member_study.sweeps}):

    rule:
        name:
            f"sweep_{sweep_name}"
        input:
            [
                member_study.folder / f"sweeps/{sweep_name}.csv"
                for member_study in study.studies
                if sweep_name in member_study.sweeps
            ],
        localrule: True


rule report:
    input:
        study.report_path,
    localrule: True
