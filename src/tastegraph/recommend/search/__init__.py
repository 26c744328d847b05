"""Text search over reviews: the term index, its construction and relevance scores."""
