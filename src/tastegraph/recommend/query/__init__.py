"""Requests to a recommender: users, their ratings and filters."""
