"""What the numba kernels need from the compiler. Importing this module imports numba."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

WINDOW = 16


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code. Sums may be reordered, to vectorize."""
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc"}}
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return njit(function, **options)


def _count_beyond(_: Any, values: Any, start: Any, top: Any, gap: Any) -> Any:
    """``sum(top - values[start : start + WINDOW] > gap)``, in a few vector instructions.

    Numba unrolls so short a loop into scalar code. The window must lie inside ``values``.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, offset, *scalars = arguments
        vector, bits = ir.VectorType(ir.DoubleType(), WINDOW), ir.IntType(WINDOW)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), WINDOW), None)
        firsts = [builder.insert_element(vector(None), each, bits(0)) for each in scalars]
        tops, gaps = (builder.shuffle_vector(each, each, zeros) for each in firsts)
        data = context.make_array(signature.args[0])(context, builder, array).data
        address = builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())
        beyond = builder.fcmp_ordered(">", builder.fsub(tops, builder.load(address, align=8)), gaps)
        return builder.zext(builder.ctpop(builder.bitcast(beyond, bits)), offset.type)

    return types.intp(types.float64[::1], types.intp, types.float64, types.float64), emit


count_beyond: Any = intrinsic(_count_beyond)
