"""Rankers that are linear in the interaction matrix."""
