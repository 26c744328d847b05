"""The threshold of practical significance for a difference in RMSE."""

MIN_EFFECT_SIZE = 0.002  # in stars; a smaller difference is negligible even if statistically significant
NO_PRACTICAL_DIFFERENCE = "No practical difference"


def format_effect_size(difference: float) -> str:
    """Returns the magnitude of a nonzero `difference`, for a sentence. It is never rounded to zero."""
    text = f"{abs(difference):.4f}"
    return text if float(text) else "less than 0.0001"
