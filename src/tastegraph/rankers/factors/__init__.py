"""Latent factor rankers."""
