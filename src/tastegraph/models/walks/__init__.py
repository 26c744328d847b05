"""Neighborhood models with random-walk similarities on the bipartite graph of users and businesses."""
