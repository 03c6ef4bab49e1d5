"""What the numba kernels need from the compiler. Importing this module imports numba."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic, register_jitable

WINDOW = 16
# Sums may be reordered, to vectorize them.
OPTIONS: Any = {
    "error_model": "numpy",
    "fastmath": {"reassoc"},
    "no_cfunc_wrapper": True,
}
BLAS = ("dsyrk", "dtrsm")
LAPACK = ("dpotrf", "dpotrs", "dtrtri", "dlauum", "dgeqr2")

# Kept machine code finds scipy's routines by name, since their addresses differ between processes.
for name in BLAS + LAPACK:
    library = "scipy.linalg.cython_blas" if name in BLAS else "scipy.linalg.cython_lapack"
    binding.add_symbol(f"backtester_{name}", get_cython_function_address(library, name))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code until the function's own file changes."""
    try:
        return njit(function, cache=True, **OPTIONS)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return njit(function, **OPTIONS)


# For a function that only kernels call, which compiles sooner without an entry from Python.
subroutine: Any = register_jitable(**OPTIONS)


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


def _lapack(_: Any, name: Any, arguments: Any) -> Any:
    """Call a routine above with every argument by reference, and return LAPACK's info."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        int32, pointers = ir.IntType(32), []
        for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True):
            if isinstance(kind, types.Array):
                pointers.append(context.make_array(kind)(context, builder, value).data)
            else:  # A letter is passed as its code, which is the first byte of the integer.
                scalar = builder.trunc(value, int32) if isinstance(kind, types.Integer) else value
                pointers.append(cgutils.alloca_once_value(builder, scalar))
        info = cgutils.alloca_once_value(builder, int32(0))
        pointers += [info] if name.literal_value in LAPACK else []
        routine = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        symbol = f"backtester_{name.literal_value}"
        builder.call(cgutils.get_or_insert_function(builder.module, routine, symbol), pointers)
        return builder.load(info)

    return types.int32(name, arguments), emit


lapack: Any = intrinsic(prefer_literal=True)(_lapack)
