"""A vector of eight doubles for Numba, which LLVM maps to whatever registers the CPU has.

Left to itself, LLVM vectorises a sum only under fast-math, in an order that may differ between two
compilations, and at half the width on many AVX-512 CPUs. Written with lanes, a loop always does
the same arithmetic. Arrays are indexed as if flattened.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from ..._base.types import Floats
from . import inlined, kernel

LANES = 8
Lanes: TypeAlias = Any  # a type that only compiled code knows
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_INT32 = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("fastlinreg.lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(order)), order))


def _spread(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INT32(0)), [0] * LANES)


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTEGERS([*range(LANES)]), _spread(builder, count))


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: Any = None) -> Any:
    """Where array.flat[at] is. Under NUMBA_BOUNDSCHECK, `count` values from there on are checked."""
    if kind.layout != "C" or kind.dtype != types.float64:
        raise TypeError(f"lanes are read from C-contiguous float64 arrays, not from {kind}")
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck and count is not None:
        cgutils.do_boundscheck(context, builder, at, builder.sub(array.nitems, builder.sub(count, at.type(1))))
    return builder.gep(array.data, [at])


def _elementwise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an operation on lanes, in which a number stands for eight of itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(value if value.type == _VECTOR else _spread(builder, value) for value in values))

    return _lanes(*(kind if kind == _lanes else types.float64 for kind in kinds)), generate


@_intrinsic
def spread(typing: Any, value: Any) -> Any:
    return _elementwise(lambda builder, vector: vector, value)


@_intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, fused where the CPU can."""
    return _elementwise(lambda builder, *values: _call(builder, "llvm.fmuladd.v8f64", _VECTOR, *values), a, b, c)


@_intrinsic
def absolute(typing: Any, a: Any) -> Any:
    return _elementwise(lambda builder, vector: _call(builder, "llvm.fabs.v8f64", _VECTOR, vector), a)


@_intrinsic
def zero_where_below(typing: Any, a: Any, test: Any, limit: Any) -> Any:
    def emit(builder: Any, a: Any, test: Any, limit: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", test, limit), _VECTOR(None), a)

    return _elementwise(emit, a, test, limit)


@_intrinsic
def power_of_two(typing: Any, a: Any) -> Any:
    """The doubles whose exponent fields are the low bits of a."""

    def emit(builder: Any, a: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(a, _INTEGERS), _INTEGERS([52] * LANES)), _VECTOR)

    return _elementwise(emit, a)


@_intrinsic
def total(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for half in (4, 2, 1):
            sums = builder.fadd(*(_shuffle(builder, sums, [*range(start, start + half)]) for start in (0, half)))
        return builder.extract_element(sums, _INT32(0))

    return types.float64(_lanes), generate


@_intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], values[1].type(LANES))
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=1, typ=_VECTOR)

    return _lanes(array, types.intp), generate


@_intrinsic
def load_first(typing: Any, array: Any, at: Any, count: Any) -> Any:
    """`count` values and then zeros, without touching the memory past them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, *values), _VECTOR.as_pointer())
        wanted = _first(builder, values[2])
        return _call(builder, "llvm.masked.load.v8f64.p0", _VECTOR, address, _INT32(1), wanted, _VECTOR(None))

    return _lanes(array, types.intp, types.intp), generate


@_intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], values[1].type(LANES))
        builder.store(values[2], builder.bitcast(address, _VECTOR.as_pointer()), align=1)

    return types.void(array, types.intp, _lanes), generate


@_intrinsic
def store_first(typing: Any, array: Any, at: Any, count: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *values[:3]), _VECTOR.as_pointer())
        wanted = _first(builder, values[2])
        _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), values[3], address, _INT32(1), wanted)

    return types.void(array, types.intp, types.intp, _lanes), generate


@_intrinsic
def transpose(typing: Any, matrix: Any, source: Any, destination: Any, stride: Any) -> Any:
    """Copy a square of LANES rows, `stride` apart, to another place, transposed."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(corner: Any, i: int) -> Any:
            at = builder.add(corner, builder.mul(values[3], corner.type(i)))
            address = _address(context, builder, matrix, values[0], at, at.type(LANES))
            return builder.bitcast(address, _VECTOR.as_pointer())

        rows = [builder.load(row(values[1], i), align=1, typ=_VECTOR) for i in range(LANES)]
        halves = [ir.VectorType(_INT32, LANES)([*range(parity, 2 * LANES, 2)]) for parity in (0, 1)]
        for _ in range(3):  # dealing the entries out into evens and odds, log2(LANES) times over
            rows = [builder.shuffle_vector(*rows[i : i + 2], half) for half in halves for i in range(0, LANES, 2)]
        for i, vector in enumerate(rows):
            builder.store(vector, row(values[2], i), align=1)

    return types.void(matrix, types.intp, types.intp, types.intp), generate


@_intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for a cache line. It may lie past the array's end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))

    return types.void(array, types.intp), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @_intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _elementwise(lambda builder, *values: getattr(builder, instruction)(*values), a, b)

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@inlined
def padded(n: int) -> int:
    """n, rounded up to whole vectors."""
    return (n + LANES - 1) // LANES * LANES


@kernel
def scratch(n: int) -> Floats:
    """padded(n) zeros that start on a cache line, so that no vector straddles two."""
    space = np.zeros(padded(n) + LANES)
    start = -(np.intp(space.ctypes.data) // 8) % LANES
    return space[start : start + padded(n)]


@inlined
def copy(source: Floats, destination: Floats, n: int) -> None:
    """As destination[:n] = source[:n], which takes seconds to compile."""
    for j in range(n):
        destination[j] = source[j]


@inlined
def dot(a: Floats, start: int, b: Floats, n: int) -> float:
    """The product of a.flat[start : start + n] and b[:n]."""
    even, odd, j = spread(0.0), spread(0.0), 0
    while j + 2 * LANES <= n:
        even = fma(load(a, start + j), load(b, j), even)
        odd = fma(load(a, start + j + LANES), load(b, j + LANES), odd)
        j += 2 * LANES
    while j < n:
        count = min(n - j, LANES)
        even = fma(load_first(a, start + j, count), load_first(b, j, count), even)
        j += LANES
    return float(total(even + odd))
