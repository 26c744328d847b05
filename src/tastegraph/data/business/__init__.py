"""Attributes of businesses: chains, cities and cuisines."""
