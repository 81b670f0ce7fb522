"""From every product's score to the page that the manual says a request gets."""

from collections import Counter
from functools import cached_property

import numpy as np

from nextpick.engine.stages.diversity import FOUND_POOL, POOL
from nextpick.engine.stages.score import HOLDER_BOOST
from nextpick.schema import Request, RerankRequest, SimilarRequest


def body_of(request):
    """A dict with ``id`` is for ``/similar``, and one with ``ids`` for ``/rerank``."""
    kind = SimilarRequest if "id" in request else RerankRequest if "ids" in request else Request
    return kind(**request)


def fields_for(kind, request):
    return {name: value for name, value in request.items() if name in kind.model_fields}


class Listing:
    """Of one request to any endpoint."""

    def __init__(self, shelves, task, request, owned=frozenset(), disliked=frozenset()):
        """``owned`` and ``disliked`` are the user's nodes, with the very variants."""
        self.shelves, self.task, self.request = shelves, task, request
        self._owned, self._disliked = owned, disliked
        self._filter = request.get("filter", {})
        self._cart = shelves.tags.keys() & request.get("cart", ())
        self._theirs = self._cart | {id for kind, id in owned if kind == "items"}
        if task == "items" and "id" in request:
            self._theirs = {request["id"]}
        self._usual = Counter(option for id in self._theirs for option in shelves.options(id))

    def scores(self, unboosted, unit):
        """Of every entry. ``unboosted`` has those of the products, or of the bundles."""
        boosts = {}
        for id, amount in self.request.get("boost", {}).items():
            boosts.setdefault(self.product(id), []).append(amount)
        scores = {}
        for id in self.shelves.ids(self.task):
            boost = max(boosts.get(self.product(id), [0]))
            if self.task == "bundles" and self._cart and self._cart & self.shelves.holds(id):
                boost += HOLDER_BOOST
            scores[id] = unboosted[self.product(id)] + unit * boost
        return scores

    @cached_property
    def allowed(self):
        shelves, request = self.shelves, self.request
        ids = set(shelves.offered[self.task])
        if "ids" in request:
            return ids & set(request["ids"])
        ids &= set(request.get("candidates", ids))
        ids -= set(request.get("exclude", ()))
        ids = {id for id in ids if self._passes_filter(id)}
        if "id" in request:
            return ids - (shelves.group(request["id"]) if self.task == "items" else {request["id"]})
        ids -= self._in_cart_already()
        if request.get("only_seen"):
            return ids & self._bought()
        return ids - self._seen() if request.get("exclude_seen", True) else ids

    def page(self, scores, centres):
        """The ids that have a score. ``centres`` are those of the products' points."""
        request = self.request
        order = sorted(self.allowed, key=self._usual_first if self.task == "items" else None)
        order.sort(key=lambda id: (-scores[id], self.product(id)))
        if "ids" in request:
            return order
        offset = request.get("offset", 0)
        depth = offset + request.get("k", 10)
        pool = FOUND_POOL if self.task == "bundles" and self.shelves.found else POOL
        order = self._within_caps(order, max(depth, pool if request.get("diversity") else 0))
        if order and (weight := request.get("diversity")):
            centres = {id: centres[self.product(id)] for id in order}
            order[:pool] = _varied(order[:pool], scores, centres, weight, depth)
        return order[offset:depth]

    def unscored(self):
        """The results that end a rerank."""
        ids = dict.fromkeys(self.request.get("ids", ()))
        return [{"id": id, "score": None} for id in ids if id not in self.allowed]

    def details(self, id):
        """A result's fields, apart from its id, score and title."""
        has_details = self.request.get("details")
        fields = dict(self._attributes(id)) if has_details else {}
        if self.task == "bundles" and (has_details or id in self.shelves.found):
            fields["items"] = self._items_of(id)
            if has_details and "cart" in self.request:
                fields["missing"] = [item for item in fields["items"] if item not in self._cart]
        return fields

    def product(self, id):
        return self.shelves.by_product(self.task, id)[1]

    def _usual_first(self, item):
        """A sort key for the variants of one product."""
        n_matches = sum(self._usual[option] for option in self.shelves.options(item))
        return item not in self._theirs, -n_matches, -self.shelves.buyers.get(item, -1), item

    def _items_of(self, bundle):
        """A found bundle has the variant that the request names, or else the usual one."""
        if bundle not in self.shelves.found:
            return sorted(self.shelves.contents[bundle])
        named = [*self.request.get("cart", ()), *self._filter.get("contains_items", ())]
        items = []
        for choice in self.shelves.choices(bundle).values():
            offered = choice & self.shelves.offered["items"]
            best_first = [id for id in named if id in offered]
            best_first += sorted(offered, key=self._usual_first)
            items.append(best_first[0])
        return sorted(items)

    def _attributes(self, id):
        attributes = self.shelves.attributes[self.task, id]
        if self.task == "items" or "price" in attributes:
            return attributes
        prices = [self.shelves.attributes["items", own].get("price") for own in self._items_of(id)]
        if not prices or None in prices:
            return attributes
        return attributes | {"price": round(sum(prices), 6)}

    def _passes_filter(self, id):
        wanted = self._filter
        if not wanted:
            return True
        items = self.shelves.holds(id) if self.task == "bundles" else {id}
        tags = set().union(*(self.shelves.tags[item] for item in items))
        return (
            tags >= set(wanted.get("all_tags", ()))
            and not (wanted.get("any_tags") and tags.isdisjoint(wanted["any_tags"]))
            and tags.isdisjoint(wanted.get("no_tags", ()))
            and items >= set(wanted.get("contains_items", ()))
            and all(
                _meets(self._attributes(id).get(name), condition)
                for name, condition in wanted.get("where", {}).items()
            )
        )

    def _in_cart_already(self):
        """The cart's items and their variants; or the found bundles that would add nothing."""
        shelves = self.shelves
        if self.task == "items":
            return set().union(*map(shelves.group, self._cart))
        return {
            id
            for id in shelves.found
            if all(self._cart & own for own in shelves.choices(id).values())
        }

    def _bought(self):
        bought = {id for kind, id in self._owned if kind == self.task}
        if self.task == "bundles":
            return bought
        # A found bundle does not say which variant they got, so their own word comes first.
        known = bought | {id for kind, id in self._disliked if kind == "items"}
        for bundle in (id for kind, id in self._owned if kind == "bundles"):
            choices = self.shelves.choices(bundle).items()
            bought |= {item for item, choice in choices if not choice & known}
        return bought

    def _seen(self):
        shelves, seen = self.shelves, self._owned | self._disliked
        items = {id for kind, id in seen if kind == "items"}
        items |= {
            own for kind, id in self._owned if kind == "bundles" for own in shelves.contents[id]
        }
        items = set().union(*map(shelves.group, items))
        if self.task == "items":
            return items
        with_nothing_new = {id for id, own in shelves.contents.items() if own and own <= items}
        return with_nothing_new | {id for kind, id in seen if kind == "bundles"}

    def _within_caps(self, order, count):
        most_per = {"group_id": 1} | self.request.get("max_per", {})
        taken, counts = [], Counter()
        for id in order:
            attributes = self.shelves.attributes[self.task, id]
            values = [(name, own) for name, own in attributes.items() if most_per.get(name)]
            if any(counts[name, value] == most_per[name] for name, value in values):
                continue
            if self.task == "bundles" and self._is_too_like(id, taken):
                continue
            taken.append(id)
            counts.update(values)
            if len(taken) == count:
                break
        return taken

    def _is_too_like(self, bundle, others):
        """Two have equal contents; or one was found, and they share over half of the smaller."""
        shelves, products = self.shelves, self.shelves.bundle_products
        own = products[bundle]
        for other in [id for id in others if not own.isdisjoint(products[id])]:
            if bundle in shelves.found or other in shelves.found:
                if len(own & products[other]) > min(len(own), len(products[other])) / 2:
                    return True
            elif shelves.contents[bundle] == shelves.contents[other]:
                return True
        return False


def _meets(value, condition):
    if condition == []:
        return True
    if value is None:
        return False
    if isinstance(condition, list):
        return value in condition
    return condition.get("at_least", value) <= value <= condition.get("at_most", value)


def _varied(order, scores, centres, weight, count):
    """By maximal marginal relevance, for the first ``count`` places."""
    looks = np.array([centres[id] / np.linalg.norm(centres[id]) for id in order])
    values = np.array([scores[id] for id in order])
    relevance = (values - values[-1]) / (np.ptp(values) or 1)
    picks = [0]
    while len(picks) < min(count, len(order)):
        likeness = (looks[:, None] * looks[picks]).sum(axis=2).max(axis=1)
        merits = (1 - weight) * relevance - weight * likeness
        merits[picks] = -np.inf
        picks.append(int(merits.argmax()))
    return [order[at] for at in picks]
