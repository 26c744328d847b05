"""Generates the demo's review texts from templates. All phrases are fictional."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EMPTY_FRACTION = 0.02
SENTIMENT_NOISE = 0.9  # the standard deviation, in stars, between a sentence's sentiment and the rating

# Four subjects by primary category. Any other category has `DEFAULT_SUBJECTS`.
SUBJECTS = {
    "Mexican": "tacos, salsa, carnitas, burrito",
    "American (Traditional)": "meatloaf, wings, ribs, fries",
    "Pizza": "pizza, crust, calzone, pepperoni",
    "Sandwiches": "sandwich, pastrami, pickles, bread",
    "American (New)": "scallops, flatbread, risotto, cocktails",
    "Chinese": "dumplings, noodles, duck, rice",
    "Burgers": "burger, fries, milkshake, bacon",
    "Italian": "lasagna, gnocchi, tiramisu, risotto",
    "Breakfast & Brunch": "pancakes, omelet, bacon, coffee",
    "Fast Food": "nuggets, fries, wings, soda",
    "Japanese": "ramen, tempura, gyoza, miso",
    "Sushi Bars": "sushi, sashimi, nigiri, miso",
    "Steakhouses": "ribeye, filet, lobster, wine",
    "Barbeque": "brisket, ribs, cornbread, coleslaw",
    "Thai": "khao soi, green curry, pad thai, papaya salad",
    "Mediterranean": "hummus, falafel, pita, kebab",
    "Greek": "gyro, feta, pita, baklava",
    "Seafood": "oysters, chowder, lobster, scallops",
    "Vietnamese": "pho, banh mi, noodles, broth",
    "Indian": "naan, masala, samosas, curry",
    "Vegetarian": "tofu, kale, quinoa, falafel",
    "French": "escargot, souffle, duck, wine",
    "Korean": "bulgogi, kimchi, bibimbap, rice",
    "Ethiopian": "injera, lentils, tibs, coffee",
}
DEFAULT_SUBJECTS = "selection, prices, parking, hours"
# Four phrases for each sentiment, from 1 to 5 stars.
ADJECTIVES = (
    "awful, inedible, disgusting, terrible",
    "bland, stale, not good, disappointing",
    "okay, average, decent, not bad",
    "good, tasty, fresh, very nice",
    "amazing, perfect, outstanding, delicious",
)
CLOSINGS = (
    "Rude manager, never again; Waited an hour for nothing; Asked for a refund; Avoid this place",
    "Slow service; Overpriced and noisy; Our order came out wrong; Probably won't return",
    "Nothing special; Service was fine; Might try it again; Reasonable for a quick stop",
    "Friendly staff; Would come back; Cozy patio; Worth the drive",
    "Highly recommend; Our favorite spot; Can't wait to return; Best in town",
)


def sample_texts(
    categories: list[str], businesses: np.ndarray, stars: np.ndarray, rng: np.random.Generator
) -> pa.Array:
    """Returns a text of three sentences for each review, or "" for a fraction `EMPTY_FRACTION` of them.

    Args:
        categories: The primary category of each business.
        businesses: The business index of each review, shape (n_reviews,).
        stars: The rating of each review, from 1 to 5, shape (n_reviews,).
        rng: The random generator.
    """

    def sample_phrases(phrase_lists: list[list[str]], list_indices: np.ndarray) -> pa.Array:
        phrases = pa.array([phrase for phrase_list in phrase_lists for phrase in phrase_list])
        return phrases.take(4 * list_indices + rng.integers(4, size=len(stars)))

    def sample_sentiments() -> np.ndarray:
        return np.rint(rng.normal(stars, SENTIMENT_NOISE)).clip(1, 5).astype(int) - 1

    subjects = [SUBJECTS.get(category, DEFAULT_SUBJECTS).split(", ") for category in categories]
    adjectives, closings = [row.split(", ") for row in ADJECTIVES], [row.split("; ") for row in CLOSINGS]
    parts = []
    for opening in ("We tried the ", ". Also the "):
        parts += [
            opening,
            sample_phrases(subjects, businesses),
            ": ",
            sample_phrases(adjectives, sample_sentiments()),
        ]
    texts = pc.binary_join_element_wise(*parts, ". ", sample_phrases(closings, sample_sentiments()), ".", "")
    return pc.if_else(rng.random(len(stars)) < EMPTY_FRACTION, "", texts)
