"""Builds the index in which an entry's lookalikes are found."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from nextpick.arrays import Floats, Longs
from nextpick.engine.ranker.content import Terms, tf_idf_vectors, word_terms, words_of
from nextpick.model.ids import Vocabulary
from nextpick.model.links import WeightedLinks
from nextpick.model.ranker import ContentIndex
from nextpick.terms import Task
from nextpick_training.data.dataset import Dataset
from nextpick_training.models.ops.sparse import Matrix
from nextpick_training.models.ranker.products import (
    as_matrix,
    scale_columns,
    strongest_first,
    top_k,
)

_MOST_POSTINGS = 1024


class EntryWords(NamedTuple):
    """The words of one task's entries, which are the same at every cut."""

    vocabulary: Vocabulary
    titles: Terms
    descriptions: Terms

    @classmethod
    def of(cls, data: Dataset, task: Task) -> Self:
        words = cache(words_of)  # Texts repeat, the empty one above all.
        titles = list(map(words, data.shop.catalog(task).titles.tolist()))
        descriptions = list(map(words, data.descriptions(task)))
        vocabulary = Vocabulary.of(word for own in titles + descriptions for word in own)
        return cls(vocabulary, word_terms(vocabulary, titles), word_terms(vocabulary, descriptions))


def content_index(words: EntryWords, parts: Matrix, popularity: Longs) -> ContentIndex:
    n_entries, n_parts = parts.shape
    pairs = parts.tocoo()
    fields = [words.titles, words.descriptions, Terms(pairs.row, pairs.col, pairs.data)]
    sizes = [len(words.vocabulary), len(words.vocabulary), n_parts]
    field_starts = np.cumsum([0, *sizes])
    counts = [np.bincount(own.terms, minlength=n) for own, n in zip(fields, sizes, strict=True)]
    idf = inverse_frequencies(np.concatenate(counts), n_entries)
    vectors = tf_idf_vectors(fields, idf, field_starts, n_entries)
    return ContentIndex(vectors, _postings(vectors, len(idf), popularity), idf, field_starts)


def finding_only(index: ContentIndex, popularity: Longs) -> ContentIndex:
    """The same index, for entries that have these numbers of buyers."""
    return index._replace(postings=_postings(index.vectors, len(index.idf), popularity))


def _postings(vectors: WeightedLinks, n_terms: int, popularity: Longs) -> WeightedLinks:
    """Only sold entries are found. Of equal ones, the more popular come first."""
    preference = (popularity > 0) * (1 + 1e-3 * np.log1p(popularity))
    holders = scale_columns(as_matrix(vectors, n_terms).T.tocsr(), preference)
    return strongest_first(top_k(holders, _MOST_POSTINGS))


def inverse_frequencies(counts: Longs, n_rows: int) -> Floats:
    """Of terms that so many of the rows have. One that none has counts as if one did."""
    idf: Floats = np.log((1 + n_rows) / (0.5 + counts.clip(1))).clip(0.01).astype(np.float32)
    return idf
