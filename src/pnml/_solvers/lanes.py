"""A vector of numbers as one value in a kernel, so that the same code solves many problems at once.

Numba vectorises only an innermost loop, and keeps its sums in memory. A `Lanes` value stays in the
processor's vector registers. It has the arithmetic and comparisons of a number, lane by lane, and
mixes with plain numbers. The functions here exist only in compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from pnml._core.arrays import FloatArray

# A *line* is one cache line of an array. In a kernel it is a `Lanes` value.
_LINE_BYTES = 64

Lanes: TypeAlias = Any
Lines: TypeAlias = Any
# Its length, which is part of its type, is the number of cache lines that make one wider line.
Span: TypeAlias = tuple[int, ...]


def n_lanes(dtype: Any) -> int:
    return _LINE_BYTES // int(np.dtype(dtype).itemsize)


def empty_lines(length: int, dtype: Any, span: Span = (0,)) -> FloatArray:
    """Each starts a cache line, or reading it would touch two."""
    count = n_lanes(dtype) * len(span)
    room = np.empty((length + 1) * count, dtype)
    start = -room.ctypes.data % _LINE_BYTES // room.itemsize
    return room[start : start + length * count].reshape(length, count)


def lines(array: FloatArray, span: Span = (0,)) -> Lines:
    """A pointer to the lines of a contiguous array. It can be indexed and added to, unchecked."""


def repeated(array: FloatArray) -> Lines:
    """`lines` for reading the single entries of an array, each repeated in every lane."""


def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """As in NumPy. One of the two choices may be a plain number."""


def any_lane(condition: Lanes) -> Any:
    """Whether it holds in some lane."""


def sqrt(x: Lanes) -> Lanes:
    """As in NumPy."""


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"{count} lanes of {element}")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number | types.Boolean) else None


class _LinesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, is_repeated: bool, span: int) -> None:
        self.lanes, self.is_repeated = LanesType(element, span * n_lanes(element.name)), is_repeated
        super().__init__(f"pointer to {self.lanes}, {is_repeated=}")


@register_model(LanesType)  # type: ignore[untyped-decorator]
def _lanes_model(manager: Any, kind: LanesType) -> Any:
    element = manager.lookup(kind.element).get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(element, kind.count))


@register_model(_LinesType)  # type: ignore[untyped-decorator]
def _lines_model(manager: Any, kind: _LinesType) -> Any:
    element = manager.lookup(kind.lanes.element).get_value_type()
    return models.PrimitiveModel(manager, kind, element.as_pointer())


@lower_cast(types.Boolean, LanesType)  # type: ignore[untyped-decorator]
@lower_cast(types.Number, LanesType)  # type: ignore[untyped-decorator]
def _repeat(context: Any, builder: Any, source: Any, target: LanesType, value: Any) -> Any:
    vector, index = context.get_value_type(target), ir.IntType(32)
    number = context.cast(builder, value, source, target.element)
    first = builder.insert_element(vector(None), number, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, target.count)(None))


def _define(function: Any, typer: Callable[..., Any], *kinds: Any) -> Callable[..., None]:
    """Give `function` a meaning in kernels. `typer` returns its signature, or None to decline."""
    type_callable(function)(lambda _: typer)
    return lower_builtin(function, *kinds)  # type: ignore[no-any-return]


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _unary(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    def typer(x: Any) -> Any:
        return _first_lanes(x) and (result or x)(x)

    _define(function, typer, LanesType)(lambda _, builder, __, values: emit(builder, *values))


def _binary(function: Any, emit: Callable[..., Any], *, compares: bool = False) -> None:
    def typer(x: Any, y: Any) -> Any:
        kind = _first_lanes(x, y)
        return kind and (LanesType(types.boolean, kind.count) if compares else kind)(kind, kind)

    define = _define(function, typer, LanesType, LanesType)
    define(lambda _, builder, __, values: emit(builder, *values))


def _instruction(name: str, *leading: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*leading, *values, **options)


def _builtin(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        bits = 32 if x.type.element == ir.FloatType() else 64
        kind, full_name = ir.FunctionType(x.type, [x.type]), f"llvm.{name}.v{x.type.count}f{bits}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [x])

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    """As in Python, the first argument wins if either is NaN."""
    return lambda builder, x, y: builder.select(builder.fcmp_ordered(symbol, y, x), y, x)


def _any(builder: Any, condition: Any) -> Any:
    bits = ir.IntType(condition.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(condition, bits), bits(0))


def _define_arithmetic() -> None:
    for name, instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
        for prefix in "", "i":
            _binary(getattr(operator, prefix + name), _instruction(instruction, flags=["contract"]))
    for name, symbol in ("lt", "<"), ("le", "<="), ("eq", "=="), ("ge", ">="), ("gt", ">"):
        _binary(getattr(operator, name), _instruction("fcmp_ordered", symbol), compares=True)
    _binary(operator.and_, _instruction("and_"))
    _binary(operator.or_, _instruction("or_"))
    _binary(max, _extreme(">"))
    _binary(min, _extreme("<"))
    _unary(operator.neg, _instruction("fneg"))
    _unary(operator.invert, lambda builder, x: builder.xor(x, x.type([1] * x.type.count)))
    _unary(abs, _builtin("fabs"))
    _unary(sqrt, _builtin("sqrt"))
    _unary(any_lane, _any, types.boolean)

    def type_where(condition: Any, x: Any, y: Any) -> Any:
        kind = _first_lanes(x, y)
        return kind and kind(condition, kind, kind)

    define = _define(where, type_where, LanesType, LanesType, LanesType)
    define(lambda _, builder, __, values: builder.select(*values))


def _place(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, (pointer, index, *_) = signature.args[0], values
    if kind.is_repeated:
        return builder.gep(pointer, [index])
    vectors = builder.bitcast(pointer, context.get_value_type(kind.lanes).as_pointer())
    return builder.gep(vectors, [index])


def _define_pointers() -> None:
    def start(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(signature.args[0])(context, builder, values[0]).data

    def pointing(is_repeated: bool) -> Callable[..., Any]:
        def typer(array: Any, span: Any = (0,)) -> Any:
            return _LinesType(array.dtype, is_repeated, len(span)) if array.layout == "C" else None

        return typer

    def type_load(x: Any, _: Any) -> Any:
        return x.lanes(x, types.intp) if isinstance(x, _LinesType) else None

    def load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.args[0]
        value = builder.load(_place(context, builder, signature, values), align=4)
        return (
            context.cast(builder, value, kind.lanes.element, kind.lanes)
            if kind.is_repeated
            else value
        )

    def type_store(x: Any, _: Any, __: Any) -> Any:
        return types.void(x, types.intp, x.lanes) if isinstance(x, _LinesType) else None

    def store(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _place(context, builder, signature, values), align=4)

    def type_skip(x: Any, _: Any) -> Any:
        return x(x, types.intp) if isinstance(x, _LinesType) else None

    def skip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(_place(context, builder, signature, values), values[0].type)

    _define(lines, pointing(False), types.Array, types.VarArg(types.Any))(start)
    _define(repeated, pointing(True), types.Array)(start)
    _define(operator.getitem, type_load, _LinesType, types.intp)(load)
    _define(operator.setitem, type_store, _LinesType, types.intp, LanesType)(store)
    _define(operator.add, type_skip, _LinesType, types.intp)(skip)


_define_arithmetic()
_define_pointers()
