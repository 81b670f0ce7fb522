"""What a version stores of a task's ranker. docs/models.md describes how it works."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from nextpick.arrays import Bools, Bytes, Doubles, Floats, Longs, Rows, TwoD
from nextpick.model.ids import Texts, Vocabulary
from nextpick.model.links import WeightedLinks

ListKind = Literal["new_to_them", "next_order", "cart", "first_look", "interests"]
LIST_KINDS: tuple[ListKind, ...] = get_args(ListKind)

MOST_BEST_SELLERS = 32
UNITS_AT_ONCE = 4
"""A network's hidden units are a multiple of this."""

MAX_SIGNALS = 16
CONTENT_SIGNALS = ("title", "description", "parts", "holds", "share", "likeness")
"""Every ranker begins with these, since serving works them out for the entries that are added."""
TITLE, DESCRIPTION, PARTS, HOLDS, SHARE, LIKENESS = range(len(CONTENT_SIGNALS))
N_FIELDS = 3
"""The first three are the cosines of two entries' fields."""

ENTRY_FEATURES = (
    "is_new",
    "is_young",
    "nearest_likeness",
    "buyers",
    "sales_lately",
    "sales_recently",
    "sales_just_now",
    "age",
    "idleness",
    "repeat_rate",
)
IS_NEW, IS_YOUNG, NEAREST_LIKENESS = range(3)

PURCHASE_FEATURES = (
    "bought",
    "orders",
    "orders_slowly_decayed",
    "orders_decayed",
    "orders_quickly_decayed",
    "share_of_orders",
    "orders_since",
    "days_since",
    "views_decayed",
    "quantity",
)
"""Of a user and an entry."""

USER_FEATURES = ("nodes", "steps", "slow_weight", "fast_weight", "days_away", "repeats")

WEIGHTINGS = ("flat", "slow", "fast", "second_hop")
"""Each signal is summed over a user's sources in these four ways."""
FLAT, SLOW, FAST, SECOND_HOP = range(len(WEIGHTINGS))

PLAIN_FEATURES = ("prior", "best_prior", *ENTRY_FEATURES, *PURCHASE_FEATURES, *USER_FEATURES)
"""The features that come before the sums of the signals."""


class Neighbours(NamedTuple):
    """For each node, links to entries, the strongest first."""

    offsets: Longs
    targets: Rows
    strengths: Floats
    """The weighted sum of a link's signals."""
    codes: Bytes
    """255·√value for each signal of each link in turn, and then ``MAX_SIGNALS`` of padding."""


class Timelines(NamedTuple):
    """What some users did, oldest first. User ``n`` has the lines from ``starts[n]`` on."""

    starts: Longs
    nodes: Longs
    """Codes with no flags."""
    times: Doubles
    """In seconds since 1970, or −inf."""
    orders: Rows
    """A hash of the order's id, or 0."""
    quantities: Floats
    """Negative for a return, and 0 for a view."""

    def take(self, lines: Longs, starts: Longs) -> "Timelines":
        """These lines, divided between users at these ``starts``."""
        columns = self.nodes[lines], self.times[lines], self.orders[lines], self.quantities[lines]
        return Timelines(starts, *columns)

    def where(self, keep: Bools) -> "Timelines":
        return self.take(np.flatnonzero(keep), np.append(0, keep.cumsum())[self.starts])


class ContentIndex(NamedTuple):
    """TF-IDF vectors. A *term* is a word of titles, a word of descriptions, or a part."""

    vectors: WeightedLinks
    """From each entry to its terms. Each field has unit length."""
    postings: WeightedLinks
    """From each term to some of the sold entries that have it."""
    idf: Floats
    field_starts: Longs
    """The first term of each field, and then the number of terms."""


class EntryTable(NamedTuple):
    """What the ranker knows of the trained entries, or of the added ones."""

    features: TwoD[Floats]
    new_links: Neighbours
    """To and from the new entries, by their likeness."""
    originals: Rows
    """For a new entry, the sold one that it nearly copies. Otherwise −1."""
    handicaps: Floats
    """The most that such a copy's logit can be below its original's."""
    crowding: Floats
    """Taken from the logit in a first look, so that no entry stands beside everything."""


class Network(NamedTuple):
    """logit = bias + direct·x + outputs·relu(hidden·x + hidden_biases), for the inputs x."""

    inputs: Rows
    """Which of the features it reads."""
    lows: Floats
    highs: Floats
    """An input is kept within the range that training saw."""
    hidden: TwoD[Floats]
    hidden_biases: Floats
    outputs: Floats
    direct: Floats
    bias: float
    geometry_weight: float
    """A candidate's score offset is max(logit, 0) over this."""


class Recipe(NamedTuple):
    """The numbers by which candidates are chosen and their features are scaled."""

    signal_weights: Floats
    """Of each signal in a link's strength."""
    source_weights: Floats
    """Of the first three weightings in a source's importance."""
    repeat_weight: float
    """The strength of an owned entry's link to itself."""
    best_sellers: Rows
    """They are candidates for everyone."""
    summed: Rows
    """The sums that are features, each as ``weighting * MAX_SIGNALS + signal``."""
    scales: Floats
    """A feature is about log₂(1 + scale·value)."""
    latest_time: float
    new_handicap: float
    """Taken from the logit of an entry that has never sold. It is negative unless many have not."""


@dataclass(frozen=True, eq=False)
class Ranker:
    signals: Texts
    reasons: Texts
    """What each signal is called in an explanation."""
    neighbours: Neighbours
    """To the entries that have been bought."""
    entries: EntryTable
    words: Vocabulary
    content: ContentIndex
    timelines: Timelines
    current_sales: Doubles
    """For each entry, its buyers with the latest counting most. Strangers get this order."""
    recipe: Recipe
    networks: dict[ListKind, Network]

    def feature_names(self) -> list[str]:
        return feature_names(self.signals.tolist(), self.recipe.summed)


def feature_names(signals: list[str], summed: Rows) -> list[str]:
    sums = [divmod(place, MAX_SIGNALS) for place in summed.tolist()]
    names = [f"{signals[signal]}.{WEIGHTINGS[weighting]}" for weighting, signal in sums]
    return [*PLAIN_FEATURES, *names]
