"""Annotations for the flat, contiguous arrays that kernels take.

Each tells mypy the NumPy type and `kernel` the Numba type. A `Const` array may be read-only, as
views of Arrow buffers are.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

# Casts for kernels. An unsigned index skips the check for a negative one; but mixed with a signed
# number, an unsigned one gives a float. To mypy, every integer in a kernel is an int.
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uint64


def _const(element: types.Type) -> types.Array:
    return types.Array(element, 1, "C", readonly=True)


Bytes = Annotated[NDArray[np.uint8], types.uint8[::1]]
UInt16s = Annotated[NDArray[np.uint16], types.uint16[::1]]
Int32s = Annotated[NDArray[np.int32], types.int32[::1]]
UInt32s = Annotated[NDArray[np.uint32], types.uint32[::1]]
Int64s = Annotated[NDArray[np.int64], types.int64[::1]]
UInt64s = Annotated[NDArray[np.uint64], types.uint64[::1]]
Float64s = Annotated[NDArray[np.float64], types.float64[::1]]

ConstBytes = Annotated[NDArray[np.uint8], _const(types.uint8)]
ConstUInt16s = Annotated[NDArray[np.uint16], _const(types.uint16)]
ConstInt32s = Annotated[NDArray[np.int32], _const(types.int32)]
ConstUInt32s = Annotated[NDArray[np.uint32], _const(types.uint32)]
ConstInt64s = Annotated[NDArray[np.int64], _const(types.int64)]
ConstUInt64s = Annotated[NDArray[np.uint64], _const(types.uint64)]
ConstFloat64s = Annotated[NDArray[np.float64], _const(types.float64)]
