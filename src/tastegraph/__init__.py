"""A reproducible study of Yelp restaurant recommendation."""
