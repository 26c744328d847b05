"""The Arrow schemas of the tables that every reader produces, for any input format."""

import pyarrow as pa

# `date` is null in every row or in none, and so is `stars`: rows without stars are implicit feedback.
REVIEWS = pa.schema(
    [
        ("user_id", pa.string()),
        ("business_id", pa.string()),
        ("stars", pa.float64()),
        ("date", pa.timestamp("ms")),
    ]
)

# An additional column with `order: file`: the row's index in the input, which orders each user's reviews.
POSITION = pa.field("position", pa.int64())

# An additional column with a given split: train, validation or test.
SPLIT = pa.field("split", pa.string())

# An additional column while text is read: the row of the review's text in the file of extracted texts.
TEXT_ROW = pa.field("text_row", pa.int64())

# One row per business; no rows when the data has no business file. Lists may be empty but are never null.
# Yelp's `stars` and `review_count` are deliberately excluded: they would leak the test ratings.
BUSINESSES = pa.schema(
    [
        ("business_id", pa.string()),
        ("name", pa.string()),
        ("address", pa.string()),  # on one line
        ("city", pa.string()),
        ("state", pa.string()),
        ("categories", pa.list_(pa.string())),
        ("latitude", pa.float64()),
        ("longitude", pa.float64()),
        ("is_open", pa.bool_()),
        ("price", pa.int8()),
        ("ambience", pa.list_(pa.string())),  # the flags that are true, in lower case
    ]
)
