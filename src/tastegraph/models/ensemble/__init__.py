"""Stacked generalization: the ensemble, its meta-learner and the meta-learner's features."""
