"""A weighted sum over a small box of an array, in vector instructions.

numba vectorises only long loops, and the nodes that a spline weighs lie in rows of a dozen numbers.
So this one operation is given to LLVM as whole rows, which it fits to any processor. numba's cache
does not watch this file: after a change, delete the `__pycache__` beside it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _contracted(_: Any, array: Any, first: Any, strides: Any, weights: Any, like: Any) -> Any:
    """The sum over k, j and i of weights[0][k] weights[1][j] weights[2][i] box[k, j, i].

    The box is part of a flat `array`, whose end is not checked. It begins at `first`, and may have
    any number of axes. `strides` are those of all but the last axis, and each entry is a vector as
    long as the tuple `like`. Sums that share their last weights also share most of their work.
    """
    length, taps = like.count, weights[-1].count
    stored = ir.FloatType() if array.dtype == types.float32 else ir.DoubleType()

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data

        def weighted(axis: int, terms: list[Any]) -> Any:
            total = None
            for tap, term in enumerate(terms):
                weight = builder.extract_value(arguments[3], [axis, tap])
                weight = builder.insert_element(term, weight, ir.IntType(32)(0))
                term = builder.fmul(term, lanes(weight, [0] * term.type.count), flags=["contract"])
                total = builder.fadd(total, term, flags=["contract"]) if tap else term
            return total

        def lanes(vector: Any, chosen: list[int]) -> Any:
            mask = ir.VectorType(ir.IntType(32), len(chosen))(chosen)
            return builder.shuffle_vector(vector, vector, mask)

        def row(axis: int, start: Any) -> Any:
            """The sum along this axis and the later ones, but for the last."""
            if axis < len(weights) - 1:
                stride = builder.extract_value(arguments[2], axis)
                offsets = [builder.mul(stride, stride.type(k)) for k in range(len(weights[axis]))]
                return weighted(axis, [row(axis + 1, builder.add(start, each)) for each in offsets])
            pointer = ir.VectorType(stored, taps * length).as_pointer()
            numbers = builder.load(builder.bitcast(builder.gep(data, [start]), pointer), align=1)
            return builder.fpext(numbers, ir.VectorType(ir.DoubleType(), taps * length))

        whole = row(0, arguments[1])
        entries = [lanes(whole, [*range(i * length, (i + 1) * length)]) for i in range(taps)]
        total = weighted(len(weights) - 1, entries)
        components = [builder.extract_element(total, ir.IntType(32)(n)) for n in range(length)]
        return context.make_tuple(builder, like, components)

    return like(array, types.intp, strides, weights, like), generate


contracted = intrinsic(_contracted)
