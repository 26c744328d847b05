"""Rankers from similar users or businesses."""
