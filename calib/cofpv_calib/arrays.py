"""The array type of this project, and the decorator that compiles a numeric kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with numba on first use, and keep the machine code on disk for the next start."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


@compiled
def solve_in_place(matrix: Array, right: Array) -> Array:
    """Solve a small positive definite system, and leave its inverse in `matrix`. Numba's takes seconds to compile."""
    size = len(right)
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(size):
            matrix[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                factor = matrix[row, pivot]
                matrix[row, pivot] = 0.0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[pivot, column]
    solution = np.zeros(size)
    for row in range(size):
        for column in range(size):
            solution[row] += matrix[row, column] * right[column]
    return solution
