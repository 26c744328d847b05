"""Loads the review text that a job's estimator requires."""

import numpy as np

from tastegraph.data.text.corpus import Corpus
from tastegraph.data.text.tokens import ReviewTokens
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext


def load_corpus(task: JobContext) -> Corpus | None:
    """Returns the corpus in the inputs that `get_text_inputs` in workflow/rules/common.smk lists, or None."""
    if "tokenized_reviews" not in task.inputs:
        return None
    reviews = read_table(task.inputs["tokenized_reviews"])
    token_counts = reviews["token_count"].to_numpy()
    # An empty file cannot be mapped.
    codes = np.memmap(task.inputs["tokens"], np.int32, "r") if token_counts.any() else np.empty(0, np.int32)
    terms = read_table(task.inputs["terms"])["term"].combine_chunks()
    texts = read_table(task.inputs["texts"])["text"].to_numpy() if "texts" in task.inputs else None
    return Corpus(reviews, ReviewTokens.from_counts(token_counts, np.asarray(codes), terms), texts)
