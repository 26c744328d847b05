"""Test sets and validation sets."""
