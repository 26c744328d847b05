"""Rankers that learn from the order of each user's ratings, and predict the next one."""
