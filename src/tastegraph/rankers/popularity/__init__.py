"""Non-personalized rankers."""
