# The stages of one study, in order.


include: "rules/common.smk"  # constants and helpers for all stages


if current_run.owns_parsed_data(study):

    include: "rules/read.smk"  # parses the raw files into tables that all studies of the data share


include: "rules/data.smk"  # filters those tables and splits them into folds
include: "rules/text.smk"  # extracts and tokenizes the review text
include: "rules/sweep.smk"  # scores as a function of one or two hyperparameters
include: "rules/fit.smk"  # each method's predictions
include: "rules/rank.smk"  # each ranker's lists, and the recommender
include: "rules/import.smk"  # predictions and lists from other tools
include: "rules/evaluate.smk"  # the tables
include: "rules/windows.smk"  # the scores in each window of a rolling split
include: "rules/ablations.smk"  # each variant against its parent
include: "rules/report.smk"  # the figures and the HTML report
