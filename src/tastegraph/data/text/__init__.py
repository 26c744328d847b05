"""Review text: reading, tokenization, the link to ratings, and term statistics."""
