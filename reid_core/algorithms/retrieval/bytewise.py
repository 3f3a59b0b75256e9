"""Inner products of bytes with AVX-512 VNNI, four times as many a cycle as of floats.

Neither BLAS nor Numba's vectoriser reaches this instruction, so the tile is written as LLVM IR.
"""

# mypy: allow-untyped-calls
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

AVAILABLE = "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2]
QUERIES, ROWS = 6, 64
"""A tile's size: its sums fill 24 of the 32 vector registers."""
_LANES = 16


def _tile(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    word, index = ir.IntType(32), ir.IntType(64)
    vector = ir.VectorType(word, _LANES)
    queries, rows, floors, scores = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, arguments, strict=True)
    )
    kind = ir.FunctionType(vector, [vector] * 3)
    add_products = cgutils.get_or_insert_function(
        builder.module, kind, "llvm.x86.avx512.vpdpbusd.512"
    )

    def at(array: Any, kind: Any, first: Any, offset: int) -> Any:
        start = builder.bitcast(array.data, kind.as_pointer())
        return builder.gep(start, [builder.add(first, index(offset))])

    def spread(pointer: Any) -> Any:
        lane = builder.insert_element(vector(None), builder.load(pointer), word(0))
        return builder.shuffle_vector(lane, lane, vector(None))

    across = ROWS // _LANES
    sums = [
        [cgutils.alloca_once_value(builder, vector(None)) for _ in range(across)]
        for _ in range(QUERIES)
    ]
    with cgutils.for_range(builder, builder.extract_value(rows.shape, 0)) as loop:
        row, query = (builder.mul(loop.index, index(size)) for size in (across, QUERIES))
        loaded = [builder.load(at(rows, vector, row, r), align=1) for r in range(across)]
        for q in range(QUERIES):
            weights = spread(at(queries, word, query, q))
            for total, values in zip(sums[q], loaded, strict=True):
                added = builder.call(add_products, [builder.load(total), values, weights])
                builder.store(added, total)

    above = index(0)
    for q in range(QUERIES):
        best = builder.load(sums[q][0])
        for r, total in enumerate(map(builder.load, sums[q])):
            builder.store(total, at(scores, vector, index(0), q * across + r), align=1)
            best = builder.select(builder.icmp_signed(">", total, best), total, best)
        lanes = builder.icmp_signed(">", best, spread(at(floors, word, index(0), q)))
        mask = builder.bitcast(lanes, ir.IntType(_LANES))
        bit = builder.select(cgutils.is_true(builder, mask), index(1 << q), index(0))
        above = builder.or_(above, bit)
    return above


def _typed(typing_context: Any, queries: Any, rows: Any, floors: Any, scores: Any) -> Any:
    """Fill ``scores``, (QUERIES, ROWS) int32; returns a bit per query that beat its floor.

    ``queries`` is (depth, QUERIES, 4) int8 and ``rows`` (depth, ROWS, 4) uint8, both contiguous.
    """
    return types.int64(queries, rows, floors, scores), _tile


tile: Any = intrinsic(_typed)
