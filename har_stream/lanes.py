"""Sixteen float32 values that a kernel treats as one number.

Numba vectorises only simple loops; sorts, FFTs and recursions stay scalar. With this type a kernel runs them
on sixteen signals or landmarks at once, and LLVM picks the instructions (AVX-512, AVX2, NEON). The order of
operations is fixed by the source, so a result never depends on the size of a batch.

`+ - * /` work between lanes, and between lanes and numbers. Indexes count values from the start of a
C-contiguous float32 array and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from har_stream.jit import part
from har_stream.records import Floats

WIDTH = 16
Lanes: TypeAlias = Any
_intrinsic: Callable[..., Any] = intrinsic  # its own annotations count the typing context as an argument

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def padded(count: int) -> int:
    """`count` rounded up to whole lanes."""
    return -(-count // WIDTH) * WIDTH


@part
def sheet(rows: int, columns: int) -> Floats:
    """Zeros that start on a cache line, where lanes load twice as fast."""
    memory = np.zeros(rows * columns + WIDTH, np.float32)
    start = -np.int64(memory.ctypes.data) // 4 % WIDTH
    return memory[start : start + rows * columns].reshape(rows, columns)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _operation(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    """An intrinsic that widens its arguments to lanes and hands them to `emit`, which writes LLVM code."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(
            builder, *(_widen(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        )

    by_arguments = {
        1: lambda _, a: (result(a), generate),
        2: lambda _, a, b: (result(a, b), generate),
        4: lambda _, a, b, c, d: (result(a, b, c, d), generate),
    }
    return intrinsic(by_arguments[emit.__code__.co_argcount - 1])


def _llvm(name: str) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32"), [a])

    return _operation(emit)


def _emit_total(builder: Any, a: Any) -> Any:
    for step in (8, 4, 2, 1):
        a = builder.fadd(a, builder.shuffle_vector(a, a, _INTS([lane ^ step for lane in range(WIDTH)])))
    return builder.extract_element(a, ir.IntType(32)(0))


spread = _operation(lambda _, a: a)
absolute, sqrt, floor = _llvm("fabs"), _llvm("sqrt"), _llvm("floor")
lesser = _operation(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
greater = _operation(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
if_less = _operation(lambda b, x, y, then, otherwise: b.select(b.fcmp_ordered("<", x, y), then, otherwise))
less_bits = _operation(lambda b, x, y: b.bitcast(b.fcmp_ordered("<", x, y), ir.IntType(WIDTH)), types.uint16)
total = _operation(_emit_total, types.float32)
_exponent = _operation(
    lambda b, x: b.sitofp(b.sub(b.lshr(b.bitcast(x, _INTS), _INTS(23)), _INTS(127)), _FLOATS)
)
_power_of_two = _operation(
    lambda b, x: b.bitcast(b.shl(b.add(b.fptosi(x, _INTS), _INTS(127)), _INTS(23)), _FLOATS)
)


def _define(instruction: str, *operators: Any) -> None:
    apply = _operation(lambda b, x, y: getattr(b, instruction)(x, y, flags=("contract",)))

    def choose(x, y):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature
        return (lambda x, y: apply(x, y)) if _LANES in (x, y) else None

    for each in operators:
        overload(each)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return (_LANES(array, types.intp), generate) if _holds_lanes(array) else None


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return (types.none(array, types.intp, _LANES), generate) if _holds_lanes(array) else None


@part
def log(x: Lanes) -> Lanes:
    """Natural logarithm of positive values: the exponent, plus the atanh series of what remains."""
    exponent = _exponent(x * math.sqrt(2))
    rest = x * _power_of_two(0 - exponent)
    s = (rest - 1) / (rest + 1)
    q = s * s
    return exponent * math.log(2) + s * (2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7))))


@part
def exp(x: Lanes) -> Lanes:
    """Exponential of values up to 0, by Taylor series. It stops at exp(-60), clear of slow subnormals."""
    x = greater(x, -60)
    exponent = floor(x * (1 / math.log(2)) + 0.5)
    r = x - exponent * math.log(2)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _power_of_two(exponent)


@part
def transpose(rows: Floats, columns: Floats) -> None:
    """Copy `rows` (16, n) to `columns` (n, 16), so that each row becomes a lane."""
    for t in range(rows.shape[1]):
        for lane in range(WIDTH):
            columns[t, lane] = rows[lane, t]
