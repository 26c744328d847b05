"""Rating predictors that learn from review text."""
