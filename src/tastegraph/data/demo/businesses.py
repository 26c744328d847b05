"""Generates synthetic businesses. The categories are Yelp's; all names and locations are fictional."""

from string import ascii_letters, digits
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

CHAIN_FRACTION = 0.16


class BusinessType(NamedTuple):
    """A primary category, and the parameters for generating its businesses."""

    category: str
    weight: float  # the relative frequency
    name_suffix: str
    price: float  # the mean price level, from 1 to 4
    secondary_category: str = ""  # added to the categories of some businesses


RESTAURANT_TYPES = (
    BusinessType("Mexican", 13, "Taquería", 1.2, "Tex-Mex"),
    BusinessType("American (Traditional)", 9, "Grill", 1.8, "Sports Bars"),
    BusinessType("Pizza", 9, "Pizzeria", 1.4, "Italian"),
    BusinessType("Sandwiches", 7, "Deli", 1.1, "Delis"),
    BusinessType("American (New)", 7, "Kitchen", 2.3, "Bars"),
    BusinessType("Chinese", 6, "Wok", 1.3, "Dim Sum"),
    BusinessType("Burgers", 6, "Burgers", 1.1, "Fast Food"),
    BusinessType("Italian", 4, "Trattoria", 2.2, "Wine Bars"),
    BusinessType("Breakfast & Brunch", 4, "Café", 1.4, "Diners"),
    BusinessType("Fast Food", 3, "Express", 1.0, "Chicken Wings"),
    BusinessType("Japanese", 2, "Izakaya", 2.0, "Ramen"),
    BusinessType("Sushi Bars", 2, "Sushi", 2.2, "Japanese"),
    BusinessType("Steakhouses", 2, "Chophouse", 3.2, "Seafood"),
    BusinessType("Barbeque", 2, "Smokehouse", 1.7, "Southern"),
    BusinessType("Thai", 2, "Thai", 1.7, "Asian Fusion"),
    BusinessType("Mediterranean", 2, "Mezze", 1.6, "Middle Eastern"),
    BusinessType("Greek", 1.5, "Taverna", 1.5, "Mediterranean"),
    BusinessType("Seafood", 1.5, "Oyster House", 2.6, "Cajun/Creole"),
    BusinessType("Vietnamese", 1.2, "Phở", 1.2, "Soup"),
    BusinessType("Indian", 1, "Tandoor", 1.8, "Pakistani"),
    BusinessType("Vegetarian", 0.8, "Greens", 1.7, "Vegan"),
    BusinessType("French", 0.6, "Bistro", 3.0, "Wine Bars"),
    BusinessType("Korean", 0.5, "Bulgogi", 1.8, "Barbeque"),
    BusinessType("Ethiopian", 0.3, "Injera", 1.6, "African"),
)
NON_RESTAURANT_TYPES = (
    BusinessType("Shopping", 20, "Emporium", 2.0, "Fashion"),
    BusinessType("Books, Mags, Music & Video", 2, "Books", 1.8, "Shopping"),
    BusinessType("Coffee & Tea", 10, "Roasters", 1.2, "Food"),
    BusinessType("Grocery", 8, "Market", 1.8, "Food"),
    BusinessType("Beauty & Spas", 12, "Salon", 2.2, "Hair Salons"),
    BusinessType("Automotive", 9, "Garage", 2.0, "Auto Repair"),
    BusinessType("Active Life", 8, "Gym", 2.0, "Gyms"),
    BusinessType("Hotels & Travel", 6, "Inn", 2.4, "Hotels"),
    BusinessType("Nightlife", 6, "Lounge", 1.9, "Bars"),
    BusinessType("Home Services", 6, "Repairs", 2.0, "Plumbing"),
    BusinessType("Restaurant Supplies", 0.3, "Supply", 2.0, "Wholesalers"),
)
BUSINESS_TYPES = RESTAURANT_TYPES + NON_RESTAURANT_TYPES
STYLE_WEIGHTS = {
    "casual": 76,
    "trendy": 6,
    "classy": 5,
    "romantic": 4,
    "hipster": 4,
    "divey": 4,
    "touristy": 1,
}

# Each town's sampling weight, and its offset east and north of the region's center in kilometers.
TOWNS = {
    "Amberfield": (36, 0, 0),
    "Saltmere": (18, 14, 7),
    "Quillbrook": (12, 11, -9),
    "Dunharrow Flats": (9, 24, -12),
    "Peñaclara": (8, 18, -23),
    "Larkmoor": (7, -13, 9),
    "Tinwhistle": (6, -22, -4),
    "Oxbarrow": (4, 2, 25),
}
_FIRST_WORDS = """Amber Blue Brass Copper Crooked Dusty Early Golden Green Happy Hidden Humble Iron Jolly Lazy
Little Lucky Merry Midnight Nimble Old Painted Quiet Rambling Red Rusty Salty Silver Sleepy Smiling Sunny
Twin Velvet Wandering Wild Winking"""
_SECOND_WORDS = """Acorn Anchor Anvil Badger Barrel Bell Cactus Candle Comet Coyote Crane Dove Fig Finch Fox
Gecko Heron Juniper Kettle Ladle Lantern Lemon Magpie Mesa Moon Mule Olive Otter Owl Pepper Quail Raven Sage
Spoon Thimble Thistle Tortoise Wagon Willow Wren"""


class SyntheticBusinesses(NamedTuple):
    """The latent attributes of generated businesses. Shapes are (n_businesses,) unless stated."""

    region: np.ndarray
    town: np.ndarray
    position: np.ndarray  # kilometers east and north, shape (n_businesses, 2)
    type_index: np.ndarray  # an index into BUSINESS_TYPES
    style: np.ndarray
    price: np.ndarray
    brand: np.ndarray  # the index of the business whose name it uses; its own index outside a chain
    popularity: np.ndarray
    quality: np.ndarray  # standardized
    open_time: np.ndarray  # a fraction of the period, as is `close_time`
    close_time: np.ndarray


def sample_indices(weights: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws `count` indices into `weights` with replacement, with probability proportional to the weight."""
    cumulative_weights = np.cumsum(weights, dtype=float)
    return np.searchsorted(cumulative_weights, rng.random(count) * cumulative_weights[-1], side="right")


def get_town_weights() -> list[int]:
    """Returns the sampling weight of each town."""
    return [weight for weight, _, _ in TOWNS.values()]


def get_town_centers() -> np.ndarray:
    """Returns each town's offset east and north in kilometers, shape (n_towns, 2)."""
    return np.array([position for _, *position in TOWNS.values()], float)


def compute_region_weights(region_count: int) -> np.ndarray:
    """Returns the sampling weight of each region, shape (region_count,)."""
    return 1 / np.arange(3, region_count + 3)


def sample_businesses(
    count: int,
    region_count: int,
    restaurant_fraction: float,
    popularity_sigma: float,
    rng: np.random.Generator,
) -> SyntheticBusinesses:
    """Samples the latent attributes of businesses.

    Args:
        count: The number of businesses.
        region_count: The number of regions, each with all of `TOWNS`.
        restaurant_fraction: The probability that a business is a restaurant.
        popularity_sigma: The standard deviation of the logarithm of popularity, approximately.
        rng: The random generator.
    """
    is_restaurant = rng.random(count) < restaurant_fraction
    cuisine, other_type = (
        sample_indices([entry.weight for entry in types], count, rng)
        for types in (RESTAURANT_TYPES, NON_RESTAURANT_TYPES)
    )
    type_index = np.where(is_restaurant, cuisine, len(RESTAURANT_TYPES) + other_type)
    town = sample_indices(get_town_weights(), count, rng)

    # Each business type has three chains, named after its first three businesses.
    type_order = np.argsort(type_index, kind="stable")
    chain_head = type_order[
        np.minimum(
            np.searchsorted(type_index[type_order], type_index) + sample_indices([3, 2, 1], count, rng),
            count - 1,
        )
    ]
    in_chain = (rng.random(count) < CHAIN_FRACTION) & (type_index[chain_head] == type_index)
    brand = np.where(in_chain, chain_head, np.arange(count))

    business_effects, type_effects = rng.normal(size=count), rng.normal(size=len(BUSINESS_TYPES))
    quality = (
        np.where(in_chain, 0.75 * business_effects[brand] + 0.55 * business_effects - 0.35, business_effects)
        + 0.25 * type_effects[type_index]
    )
    popularity_score = 0.3 * quality + 0.95 * np.clip(rng.normal(size=count), -3, 2.6)
    popularity = np.exp(
        popularity_sigma * popularity_score * np.where(is_restaurant, 1, 0.85) - 0.5 * in_chain
    )
    popularity *= np.where(is_restaurant, 3.6, 1)
    popularity = 0.7 + popularity / (1 + popularity / 220)
    price = np.array([entry.price for entry in BUSINESS_TYPES])[type_index] + rng.normal(0, 0.45, count)
    open_time = np.where(rng.random(count) < 0.6, 0, rng.uniform(0, 0.95, count))
    is_closed = rng.random(count) < np.where(is_restaurant, 0.18, 0.07) * np.exp(-0.3 * quality)
    return SyntheticBusinesses(
        region=sample_indices(compute_region_weights(region_count), count, rng),
        town=town,
        position=get_town_centers()[town] + rng.normal(0, 2.5, (count, 2)),
        type_index=type_index,
        style=sample_indices(list(STYLE_WEIGHTS.values()), count, rng)[brand],
        price=np.clip(np.rint(price), 1, 4).astype(int)[brand],
        brand=brand,
        popularity=popularity,
        quality=(quality - quality.mean()) / quality.std(),
        open_time=open_time,
        close_time=np.where(is_closed, open_time + (1 - open_time) * rng.uniform(0.3, 1, count), 1),
    )


def generate_ids(count: int, rng: np.random.Generator) -> pa.Array:
    """Returns `count` random ids with the length and alphabet of Yelp's."""
    alphabet = np.frombuffer(f"{ascii_letters}{digits}-_".encode(), np.uint8)
    characters = alphabet[rng.integers(0, len(alphabet), (count, 22), np.uint8)]
    return pa.array(characters.view("S22").ravel(), pa.binary(22)).cast(pa.binary()).cast(pa.string())


def build_business_records(
    businesses: SyntheticBusinesses,
    ids: list[str],
    review_businesses: np.ndarray,
    stars: np.ndarray,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """Builds the records of Yelp's business file.

    Args:
        businesses: The latent attributes.
        ids: The id of each business.
        review_businesses: The business index of each review, shape (n_reviews,).
        stars: The stars of each review, shape (n_reviews,).
        rng: The random generator.
    """
    counts = np.bincount(review_businesses, minlength=len(ids))
    means = np.bincount(review_businesses, stars, len(ids)) / np.maximum(counts, 1)
    first_words, second_words = (
        rng.choice(words.split(), len(ids)) for words in (_FIRST_WORDS, _SECOND_WORDS)
    )
    has_second_category = rng.random(len(ids)) < 0.35
    has_attributes = rng.random(len(ids)) < 0.8
    towns, styles = list(TOWNS), list(STYLE_WEIGHTS)
    records = []
    for index, business_id in enumerate(ids):
        business_type, brand, region = (
            BUSINESS_TYPES[businesses.type_index[index]],
            businesses.brand[index],
            int(businesses.region[index]),
        )
        categories = (
            [business_type.category, business_type.secondary_category]
            if has_second_category[brand]
            else [business_type.category]
        )
        attributes = {"RestaurantsPriceRange2": str(businesses.price[index])}
        if businesses.type_index[index] < len(RESTAURANT_TYPES):
            categories.append("Restaurants")
            attributes["Ambience"] = str(
                {style: style == styles[businesses.style[index]] for style in styles}
            )
        east, north = businesses.position[index]
        records.append(
            {
                "business_id": business_id,
                "name": f"{first_words[brand]} {second_words[brand]} {business_type.name_suffix}",
                "city": towns[businesses.town[index]] + (f" {region + 1}" if region else ""),
                "latitude": round(33 + 3 * (region % 4) + float(north) / 111, 6),
                "longitude": round(-112 + 9 * (region // 4) + float(east) / 93, 6),
                "stars": round(2 * float(means[index])) / 2,
                "review_count": int(counts[index]),
                "is_open": int(businesses.close_time[index] == 1),
                "attributes": attributes if has_attributes[index] else None,
                "categories": ", ".join(categories),
                "synthetic": True,
            }
        )
    return records
