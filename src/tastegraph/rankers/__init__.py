"""Top-k rankers, one per module. This module imports none, so an edit reruns only the affected rankers."""
