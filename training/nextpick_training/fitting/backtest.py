"""A ranker as it would have stood at a cut, with the examples that followed."""

from dataclasses import dataclass
from typing import Any, Self

from nextpick.arrays import Floats
from nextpick.engine import Engine
from nextpick.model.learned import Embeddings
from nextpick.model.model import Model
from nextpick.model.ranker import ListKind, Network
from nextpick.model.shop import Shop
from nextpick.terms import Task
from nextpick_training.evaluation.examples import Examples, shoppers_of
from nextpick_training.evaluation.lists import score_list
from nextpick_training.evaluation.validation import CUTOFF, with_everything_allowed
from nextpick_training.fitting.cuts import Cut
from nextpick_training.models.ranker.build import Built
from nextpick_training.terms import Measure

MOST_SHOPPERS = 20_000
FEWEST_EXAMPLES = 30
_MOST_SCORED = 1_500


@dataclass(frozen=True, eq=False)
class Backtest:
    shop: Shop
    task: Task
    built: Built
    examples: Examples

    @classmethod
    def of(cls, cut: Cut, task: Task, built: Built, presumed_buyers: Floats | None = None) -> Self:
        shop = with_everything_allowed(cut.before.facts())
        ids = shop.catalog(task).ids
        shoppers = shoppers_of(shop, task, cut.later, shop.users, ids, MOST_SHOPPERS)
        in_time = cut.time is not None
        examples = Examples(cut.before.shop, task, shoppers, in_time, CUTOFF, presumed_buyers)
        return cls(shop, task, built, examples)

    def engine(self, learned: Embeddings, networks: dict[ListKind, Network]) -> Engine:
        ranked = self.built.joined_to(learned, networks)
        return Engine(Model(self.shop, {self.task: ranked}), "cpu")

    def scores(self, engine: Engine, measures: list[Measure]) -> dict[str, Any]:
        """The figures of each of these kinds of list that has enough examples."""
        scores: dict[str, Any] = {}
        for measure in measures:
            examples = self.examples.of(measure, _MOST_SCORED)
            if len(examples) >= FEWEST_EXAMPLES:
                scores[measure] = score_list(engine, self.task, measure, examples)
        return scores
