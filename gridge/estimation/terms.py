"""The structure of a formula's terms, as the term-wise prior needs it."""

from collections import Counter

import numpy as np

from gridge.design.arrays import ArrayEncoder
from gridge.design.base import Encoder
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.terms import Term


def list_terms(encoder: Encoder, likelihood: QuadraticLikelihood) -> list[Term]:
    """The penalised terms that are more than one first-order column."""
    if isinstance(encoder, ArrayEncoder) or not likelihood.is_standardized:
        return []
    penalized = likelihood.penalized
    slope_indices = np.where(penalized, np.cumsum(penalized) - 1, -1).tolist()
    all_columns = encoder.terms
    columns = {
        term: [slope_indices[column] for column in owned if slope_indices[column] >= 0]
        for term, owned in all_columns.items()
    }
    factors = encoder.term_factors
    terms_by_base: dict[str, list[str]] = {}
    for term, bases in factors.items():
        if bases:
            terms_by_base.setdefault(bases[0], []).append(term)

    terms = []
    for term, bases in factors.items():
        lower = [
            other
            for base in (dict.fromkeys(bases) if len(bases) > 1 else ())
            for other in terms_by_base.get(base, ())
            if len(factors[other]) < len(bases) and Counter(factors[other]) <= Counter(bases)
        ]
        if len(columns[term]) > 1 or (columns[term] and lower):
            order = 1 + len(bases) - min(len(factors[other]) for other in [term, *lower])
            lower_columns = [column for other in lower for column in columns[other]]
            is_mixed = len(lower_columns) < sum(len(all_columns[other]) for other in lower)
            terms.append(
                Term(np.array(columns[term]), np.array(lower_columns, int), order, is_mixed)
            )
    return terms
