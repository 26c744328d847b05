"""Rating errors, ranking metrics and significance tests."""
