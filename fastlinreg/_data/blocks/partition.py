"""Where rows are cut into blocks. It never depends on the number of threads, so neither do results."""

from collections.abc import Iterator

from .block import Block
from .categorical import Coded

# Work is counted as p (p + _READ_COST) for a row of p values: a unit is about 16 picoseconds.
_READ_COST = 50
_MIN_WORK_PER_THREAD = 2**24
_WORK_PER_BLOCK = 2**28  # enough to hide the overhead of a block
_MAX_WORK_PER_BLOCK = 2**34  # Ctrl-C is seen only between blocks
_SPARSE_PRODUCT_COST = 2**7
_CODED_SPEEDUP = 8
_TARGETS_IN_WIDTH = 16  # with more, a fit leaves out the products among them
_VALUES_IN_A_COPY = 1_400_000
_VALUES_IN_CACHE = 2**18


def for_reduce(rows: Block, *, as_dense: bool) -> int:
    """The number of blocks for a pass whose result, and so each merge, is of size p x p."""
    n, d, p = rows.n_rows, rows.schema.n_features, rows.schema.n_columns
    if rows.is_sparse and not as_dense:
        entries = rows.x.nnz // max(n, 1) + 2  # type: ignore[union-attr]
        work = n * (entries + p - d) * (entries + min(p - d, 4) + 8) * _SPARSE_PRODUCT_COST // 2
        work //= _CODED_SPEEDUP if isinstance(rows.x, Coded) else 1
        return min(n, _power_of_two(work // max(_WORK_PER_BLOCK // 2, 16 * p * min(p, d + 4) * _SPARSE_PRODUCT_COST)))
    return _for_dense(n, p, rows.is_deferred, min(p, d + _TARGETS_IN_WIDTH))


def for_densifying(rows: Block) -> int:
    """The number of pieces in which to sum sparse rows as dense ones. It is 0 if that would be slower."""
    if isinstance(rows.x, tuple | Coded) or not rows.n_rows:
        return 0
    n, d, entries = rows.n_rows, rows.schema.n_features, rows.x.nnz / rows.n_rows + 3
    if d * (d + 2 * _READ_COST) > entries * (entries + 4) * _SPARSE_PRODUCT_COST // 2:
        return 0
    return min(n, _divide_up(n * d, max(2 * _VALUES_IN_CACHE, 4 * d * d)))


def for_copies(n: int, p: int) -> int:
    """As `for_reduce`, for n rows that are each turned into p values first."""
    return max(_for_dense(n, p, False, p), min(n, _divide_up(n * p, min(max(_VALUES_IN_A_COPY, 4 * p * p), 3 * 2**20))))


def is_one_block(n: int, p: int) -> bool:
    """Whether n dense rows of p values are too few to share out."""
    return n * p * (p + _READ_COST) < 2 * _MIN_WORK_PER_THREAD


def _for_dense(n: int, p: int, is_copied: bool, width: int) -> int:
    """The result is p x width."""
    work = n * p * (width + _READ_COST)
    if work < 2 * _MIN_WORK_PER_THREAD:
        return 1
    count = max(
        min(2, n // min(width, 256)),
        min(8, n // (8 * max(width, min(p, 64))), work // _MIN_WORK_PER_THREAD),
        min(n // (32 * p), work // _WORK_PER_BLOCK),
        min(n // 2048, work // _MAX_WORK_PER_BLOCK // max(1, p // width)),
    )
    return max(_power_of_two(count), min(n // 512, _divide_up(n * p, _VALUES_IN_A_COPY)) if is_copied else 1)


def for_rows(rows: Block) -> int:
    """The number of blocks for a pass that may copy each block, and has nothing large to merge."""
    per_row = rows.x.nnz // max(rows.n_rows, 1) + 1 if rows.is_sparse else rows.schema.n_columns  # type: ignore[union-attr]
    return for_cache(rows.n_rows, per_row)


def for_cache(n: int, p: int) -> int:
    return max(1, min(n, _divide_up(n * p, _VALUES_IN_CACHE)))


def piece(rows: Block, index: int, count: int) -> Block:
    return rows.rows(rows.n_rows * index // count, rows.n_rows * (index + 1) // count)


def pieces(rows: Block, count: int | None = None) -> Iterator[Block]:
    """All of them in order. By default they are sized by `for_rows`."""
    count = count or for_rows(rows)
    return (piece(rows, index, count) for index in range(count))


def check_in_pieces(rows: Block, *, allow_missing: bool = False) -> None:
    """`Block.check`, which copies what it checks, without a copy of all the rows."""
    if rows.is_evidently_sound():
        return
    for part in pieces(rows):
        part.check(allow_missing=allow_missing)


def _power_of_two(at_least: int) -> int:
    """Such a count divides evenly among the usual numbers of threads."""
    return 1 << (max(at_least, 1) - 1).bit_length()


def _divide_up(a: int, b: int) -> int:
    return -(-a // b)
