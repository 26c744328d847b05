"""Rankers that combine other estimators."""
