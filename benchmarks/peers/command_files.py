"""Connects a peer's `predict` to the files of a `command` entry."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd


def write_predictions(predict: Callable[..., np.ndarray]) -> None:
    """Calls `predict` for the arguments {train} {test} {businesses} {params} {output} in `sys.argv`."""
    *table_files, params_file, output_file = sys.argv[1:]
    train, pairs, businesses = map(pd.read_parquet, table_files)
    values = predict(train, pairs, businesses, **json.loads(Path(params_file).read_text()))
    pairs.assign(prediction=np.asarray(values, float)).to_parquet(output_file)
