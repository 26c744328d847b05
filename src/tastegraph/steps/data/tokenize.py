"""Tokenizes the reviews of a study, once for all folds and estimators."""

import pyarrow as pa
import pyarrow.parquet as pq

from tastegraph.data.text.encoding import encode_texts
from tastegraph.data.text.selection import iter_review_texts, select_reviews
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Writes the `tokens` of the pairs in the input `ratings`, their `terms`, and the `reviews` index."""
    pair_tables = (read_table(path, ["user_id", "business_id"]) for path in task.inputs["ratings"])
    reviews = select_reviews(read_table(task.inputs["text_index"]), task.inputs["texts"], pair_tables)
    with task.outputs["tokens"].open("wb") as output:
        token_counts, terms = encode_texts(iter_review_texts(reviews, task.inputs["texts"]), output)
    reviews = reviews.append_column("token_count", pa.array(token_counts))
    pq.write_table(reviews.combine_chunks(), task.outputs["reviews"])
    pq.write_table(pa.table({"term": terms}), task.outputs["terms"])
