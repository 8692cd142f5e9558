"""The Gram pass on categorical columns, from their codes: a row costs the same however many levels there are."""

from itertools import accumulate, combinations

import numpy as np

from ..._base import Floats
from ..._kernels import gram
from ..._kernels.table import DenseTable
from ..blocks import Block, Coded


def summarise_coded(block: Block, x: Coded) -> tuple[float, Floats, Floats, bool]:
    """As `gram.summarise`."""
    factors, widths = x.pipeline.factors, x.pipeline.widths()
    *starts, d = accumulate(widths, initial=0)
    p = block.schema.n_columns
    numbers = DenseTable((*(part for j, part in enumerate(x.parts) if j not in factors), *block.y), block.weight)
    places = np.array([*(start for j, start in enumerate(starts) if j not in factors), *range(d, p)])
    means, products = np.zeros((p, 2)), np.zeros((p, p))
    weight, means[places], products[np.ix_(places, places)], is_in_range = gram.summarise(numbers)
    codes = {j: np.require(x.parts[j], np.intp, ["C", "A"]) for j in factors}
    if not (is_in_range and weight) or any(column.min() < 0 for column in codes.values()):
        return weight, means, products, is_in_range and not weight

    shares, dummies, kept = {}, {}, {}
    for j, factor in factors.items():
        sums = gram.level_sums(numbers, means[places, 0], codes[j], len(factor.levels))
        totals, shares[j] = sums[:, -1], sums[:, -1] / weight
        dummies[j], kept[j] = slice(starts[j], starts[j] + widths[j]), slice(int(factor.has_reference), None)
        with_numbers = _balanced(sums[:, :-1] - np.outer(totals, means[places, 1]), totals)[kept[j]]
        products[dummies[j], places], products[places, dummies[j]] = with_numbers, with_numbers.T

        commonest = int(totals.argmax())
        rest = float(np.delete(shares[j], commonest).sum())
        level_means = np.column_stack([shares[j], np.zeros(len(totals))])
        level_means[commonest] = 1 - rest, (1 - (1 - rest)) - rest
        means[dummies[j]], others = level_means[kept[j]], 1 - shares[j]
        others[commonest], scaled = rest, totals[kept[j]] / np.sqrt(weight)
        among = np.multiply(scaled[:, None], -scaled, out=products[dummies[j], dummies[j]])
        np.fill_diagonal(among, (totals * others)[kept[j]])

    for a, b in combinations(factors, 2):
        shape = len(shares[a]), len(shares[b])
        pairs = codes[a] * shape[1] + codes[b]
        together = gram.level_sums(DenseTable((pairs,), block.weight), np.zeros(1), pairs, shape[0] * shape[1])[:, -1]
        table = together.reshape(shape) - weight * np.outer(shares[a], shares[b])
        table = _balanced(_balanced(table, shares[a]).T, shares[b]).T[kept[a], kept[b]]
        products[dummies[a], dummies[b]], products[dummies[b], dummies[a]] = table, table.T
    return weight, means, products, True


def _balanced(products: Floats, weights: Floats) -> Floats:
    """Centred dummies sum to 0. The commonest level's row may have cancelled, so it is taken from the others'."""
    commonest = weights.argmax()
    products[commonest] = 0
    products[commonest] = -products.sum(axis=0)
    return products
