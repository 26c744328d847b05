"""Steps from the raw data to the folds."""
