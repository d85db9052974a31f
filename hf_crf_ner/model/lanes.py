"""Sixteen floats as one value inside numba, kept in vector registers.

A chain's rows are too short for numba's own loop vectoriser: most of their time would go to entering and leaving loops.
Lanes take `+ - *` and `max` with each other and with scalars; `==` gives 1 and 0.
"""

import operator
from collections.abc import Callable
from typing import Any

try:  # outside a `try`, transformers would demand numba of everyone who loads a model
    from llvmlite import ir
    from numba import types
    from numba.core.cgutils import get_item_pointer, get_or_insert_function
    from numba.extending import intrinsic, models, overload, register_model
except ImportError as error:
    raise ImportError("the compiled kernels need numba") from error

WIDTH = 16
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, WIDTH)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def _repeat(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(None), scalar, _INDEX(0))
    return builder.shuffle_vector(vector, vector, _INDICES(None))


def _convert(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    """A scalar or lanes, as lanes of `dtype`."""
    if not isinstance(kind, Lanes):
        return _repeat(builder, context.cast(builder, value, kind, dtype))
    resize = builder.fpext if kind.dtype.bitwidth < dtype.bitwidth else builder.fptrunc
    return resize(value, context.get_value_type(Lanes(dtype)))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    function = get_or_insert_function(builder.module, ir.FunctionType(result, [value.type for value in values]), name)
    return builder.call(function, values)


def _place(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any, str]:
    """For `matrix, row, column`: the address, its alignment, which lanes lie in the row, and LLVM's type suffix."""
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, values[0])
    row, column = (context.cast(builder, values[at], signature.args[at], types.intp) for at in (1, 2))
    address = get_item_pointer(context, builder, kind, matrix, [row, column])
    left = builder.trunc(builder.sub(builder.extract_value(matrix.shape, 1), column), _INDEX)
    inside = builder.icmp_signed("<", _INDICES(list(range(WIDTH))), _repeat(builder, left))
    pointer = builder.bitcast(address, context.get_value_type(Lanes(kind.dtype)).as_pointer())
    return pointer, _INDEX(1), inside, f"v{WIDTH}f{kind.dtype.bitwidth}.p0"


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any, fill: Any) -> Any:
    """`matrix[row, column:]`, with `fill` past the end of the row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        *place, name = _place(context, builder, signature, values)
        padding = _convert(context, builder, values[3], fill, matrix.dtype)
        return _call(builder, f"llvm.masked.load.{name}", padding.type, *place, padding)

    return Lanes(matrix.dtype)(matrix, row, column, fill), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Into `matrix[row, column:]`, as far as the row goes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *place, name = _place(context, builder, signature, values)
        converted = _convert(context, builder, values[3], lanes, matrix.dtype)
        _call(builder, f"llvm.masked.store.{name}", ir.VoidType(), converted, *place)

    return types.none(matrix, row, column, lanes), emit


@intrinsic
def get(_: Any, flat: Any, start: Any) -> Any:
    """`flat[start:start + WIDTH]`, which must all be there."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_whole(context, builder, signature, values), align=1)

    return Lanes(flat.dtype)(flat, start), emit


@intrinsic
def put(_: Any, flat: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        converted = _convert(context, builder, values[2], lanes, flat.dtype)
        builder.store(converted, _whole(context, builder, signature, values), align=1)

    return types.none(flat, start, lanes), emit


def _whole(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    address = builder.gep(context.make_array(kind)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(address, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@intrinsic
def repeat(_: Any, scalar: Any) -> Any:
    return Lanes(scalar)(scalar), lambda context, builder, signature, values: _repeat(builder, values[0])


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _equal(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", left, right), left.type([1.0] * WIDTH), left.type(None))


def _define(operation: Callable, instruction: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return instruction(builder, values[0], _convert(context, builder, values[1], right, left.dtype))

        return left(left, right), emit

    @overload(operation)
    def select(left: Any, right: Any) -> Any:
        def implement(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implement if isinstance(left, Lanes) else None


_define(operator.add, lambda builder, left, right: builder.fadd(left, right, flags=["contract"]))
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, lambda builder, left, right: builder.fmul(left, right, flags=["contract"]))
_define(operator.eq, _equal)
_define(max, _larger)


def _reduction(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, half = values[0], WIDTH
        while half := half // 2:
            partners = _INDICES([lane ^ half for lane in range(WIDTH)])
            vector = instruction(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, _INDEX(0))

    return intrinsic(lambda _, lanes: (lanes.dtype(lanes), emit))


total, largest = _reduction(ir.IRBuilder.fadd), _reduction(_larger)
