"""Merge the orders in which the parts of the data declare a category's levels."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

import pandas as pd


def merge_level_orders(orders: Sequence[pd.Index]) -> pd.Index:
    """An order that agrees with every part's, though each part may declare only its own levels.

    Where the parts leave it open, it is sorted if theirs are, and else by first appearance.
    """
    if len(orders) == 1:
        return orders[0]
    levels = orders[0].append(list(orders[1:])).unique()
    graph = TopologicalSorter(dict.fromkeys(range(len(levels)), ()))
    for order in orders:
        for before, after in pairwise(levels.get_indexer(order).tolist()):
            graph.add(after, before)
    try:
        graph.prepare()
    except CycleError:  # Parquet lists each row group's values as they appear.
        return levels
    ready: list[int] = []
    positions, is_determined = [], True
    while graph.is_active():
        for position in graph.get_ready():
            heappush(ready, position)
        is_determined &= len(ready) == 1
        positions.append(heappop(ready))
        graph.done(positions[-1])
    is_sorted = max(map(len, orders)) > 1 and all(o.is_monotonic_increasing for o in orders)
    if is_sorted and not is_determined and not levels.inferred_type.startswith("mixed"):
        return levels.sort_values()
    return levels[positions]
