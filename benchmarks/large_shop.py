"""Writes a large shop that has all that a real one has, as CSV files to train on."""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

WORDS = np.array([*(f"word{n}" for n in range(2000)), "bag", "grinder", "Café", "crème"], object)
BRANDS = 500
PRODUCTS_IN_A_CATEGORY = 200
YEAR_SECONDS = 365 * 86_400
FIRST_SECOND = 1_735_689_600
TEST_SHARE = 0.01

Columns = dict[str, np.ndarray]


def draw(random: np.random.Generator, size: int, count: int, power: float) -> np.ndarray:
    """Numbers below ``size``, by a power law."""
    odds = (np.arange(size) + 10.0) ** -power
    return random.choice(size, count, p=odds / odds.sum())


def named(pattern: str, numbers: np.ndarray) -> np.ndarray:
    return np.array([pattern.format(n) for n in numbers.tolist()], object)


def catalogue(random: np.random.Generator, n_items: int) -> Columns:
    """Items 2n and 2n + 1 are the variants of product n."""
    rows, n_products = np.arange(n_items), n_items // 2
    products = rows // 2
    titles = np.array([*map(" ".join, WORDS[draw(random, len(WORDS), (n_products, 5), 1)])], object)
    return {
        "item_id": named("i{}", rows),
        "title": titles[products] + np.where(rows % 2, " large", " small").astype(object),
        "price": random.lognormal(3, 1, n_products).round(2)[products] + rows % 2,
        "group_id": named("p{}", products),
        "brand": named("brand {}", draw(random, BRANDS, n_products, 1))[products],
        "url": named("https://shop.example/products/p{}", products),
        "image": named("https://cdn.example/{}.jpg", rows),
        "available": random.random(n_items) < 0.95,
    }


def order_lines(random: np.random.Generator, items: Columns, n_lines: int) -> Columns:
    """In order of time. A user has two categories, and most orders keep to one of those.

    Product n is in the category n modulo their number. A line often holds the product that
    follows the last line's in its category, so there are bundles to find.
    """
    n_products = len(items["item_id"]) // 2
    n_categories = n_products // PRODUCTS_IN_A_CATEGORY
    n_orders, n_users = n_lines // 4, n_lines // 10
    buyers = random.permutation(n_users)[draw(random, n_users, n_orders, 0.5)]
    liked = draw(random, n_categories, (n_users, 2), 0.5)
    own = liked[buyers, random.integers(2, size=n_orders)]
    categories = np.where(random.random(n_orders) < 0.8, own, random.permutation(own))
    orders = np.sort(random.integers(n_orders, size=n_lines))
    places = draw(random, PRODUCTS_IN_A_CATEGORY, n_lines, 1.2)
    for _ in range(2):
        follows = random.random(n_lines) < 0.3
        places = np.where(follows, (np.roll(places, 1) + 1) % PRODUCTS_IN_A_CATEGORY, places)
    rows = 2 * (places * n_categories + categories[orders]) + random.integers(2, size=n_lines)
    return {
        "user_id": named("u{}", buyers[orders]),
        "item_id": items["item_id"][rows],
        "timestamp": (FIRST_SECOND + orders * YEAR_SECONDS // n_orders).astype("datetime64[s]"),
        "order_id": named("o{}", orders),
        "quantity": random.geometric(0.8, n_lines),
        "price": items["price"][rows],
    }


def write_shop(folder: Path, n_items: int, n_lines: int) -> None:
    random = np.random.default_rng(0)
    items = catalogue(random, n_items)
    lines = order_lines(random, items, n_lines)
    categories = np.arange(n_items) // 2 % (n_items // 2 // PRODUCTS_IN_A_CATEGORY)
    tags = named("category {}", categories), named("tag {}", draw(random, 2000, n_items, 1))
    cut = round((1 - TEST_SHARE) * n_lines)
    tables = {
        "items": items,
        "item_tags": {"item_id": np.tile(items["item_id"], 2), "tag": np.concatenate(tags)},
        "user_items": {name: column[:cut] for name, column in lines.items()},
        "user_items.test": {name: column[cut:] for name, column in lines.items()},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        csv.write_csv(pa.table(columns), folder / f"{name}.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, default=200_000)
    parser.add_argument("--lines", type=int, default=1_000_000)
    options = parser.parse_args()
    write_shop(options.folder, options.items, options.lines)


if __name__ == "__main__":
    main()
