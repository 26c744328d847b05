"""Content-based and context-based rankers, which use categories, locations and dates."""
