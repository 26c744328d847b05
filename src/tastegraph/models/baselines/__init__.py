"""Predictors from means and biases."""
