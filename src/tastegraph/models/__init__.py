"""Rating predictors. This file imports none, so that editing a model reruns only the methods that use it."""
