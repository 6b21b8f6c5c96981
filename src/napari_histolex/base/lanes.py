"""Sixteen numbers as one value in Numba, so that sixteen patches or restarts advance in the vector registers.

Numba's own vectoriser only takes innermost loops, and keeps every partial sum in memory. In CPU time on an EPYC with
AVX-512, plain Numba takes 4 to 5 times as long for 32 restarts of NMF, and twice as long even with 128 at once.
Encoding patches takes 1.25 to 1.6 times as long, with the products left to BLAS.

Numba's cache does not notice an edit to this file: after one, delete the `__pycache__` folders.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16
intrinsic: Any = extending.intrinsic  # its type hints count the typing context as an argument


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, context.get_value_type(_Lanes(array_type.dtype)).as_pointer()), [row])


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Row `row` of a C-ordered array that is seen as (n, LANES)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return _Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.intp, _Lanes(array.dtype)), generate


@intrinsic
def repeat(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_constant_undef(signature.return_type)
        first = builder.insert_element(empty, values[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _Lanes(number)(number), generate


def _unary(name: str) -> Any:
    @intrinsic
    def apply(_: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind, symbol = values[0].type, f"llvm.{name}.v{LANES}f{lanes.dtype.bitwidth}"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), symbol), values
            )

        return lanes(lanes), generate

    return apply


magnitude, root = _unary("fabs"), _unary("sqrt")


def _elementwise(function: Any, instruction: Any) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda context, builder, signature, values: instruction(builder, *values)

    @overload(function)
    def _(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, _Lanes) and left == right else None


_FUSED = ("contract",)
_elementwise(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_elementwise(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_elementwise(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_elementwise(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_elementwise(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
