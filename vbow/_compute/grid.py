"""Points on a regular grid."""

import numpy as np

from vbow._compute.jit import brief_kernel


@brief_kernel
def grid_points(indices: np.ndarray, top: int, left: int, n_cols: int, step: int) -> np.ndarray:
    """The (row, col) of ascending raster `indices` on a grid that starts at (top, left)."""
    points = np.empty((len(indices), 2), np.int32)
    row = row_start = 0
    for i in range(len(indices)):
        if indices[i] >= row_start + n_cols:
            row = indices[i] // n_cols
            row_start = row * n_cols
        points[i, 0], points[i, 1] = top + row * step, left + (indices[i] - row_start) * step
    return points


@brief_kernel
def rescale(points: np.ndarray, down: float, across: float, shift: float) -> np.ndarray:
    """Where the pixel coordinates `points + shift` lie once their image is zoomed."""
    positions = np.empty((len(points), 2), np.float32)
    for i in range(len(points)):
        positions[i, 0] = (points[i, 0] + shift + 0.5) * down - 0.5
        positions[i, 1] = (points[i, 1] + shift + 0.5) * across - 0.5
    return positions


@brief_kernel
def grid_cells(positions: np.ndarray, height: float, width: float, grids: np.ndarray) -> np.ndarray:
    """The cell of each position in each (rows, cols) grid, numbered on through all grids."""
    cells = np.empty((len(positions), len(grids)), np.int32)
    first = 0
    for grid in range(len(grids)):
        n_rows, n_cols = grids[grid, 0], grids[grid, 1]
        for i in range(len(positions)):
            row = min(max(int((positions[i, 0] + 0.5) * n_rows / height), 0), n_rows - 1)
            col = min(max(int((positions[i, 1] + 0.5) * n_cols / width), 0), n_cols - 1)
            cells[i, grid] = first + row * n_cols + col
        first += n_rows * n_cols
    return cells


@brief_kernel
def append_positions(
    descriptors: np.ndarray, positions: np.ndarray, height: float, width: float, weight: float
) -> None:
    """Fill the last two columns with `weight` times positions from -0.5 to 0.5 across the image."""
    for i in range(len(descriptors)):
        descriptors[i, -2] = (positions[i, 0] - (height - 1) / 2) * (weight / height)
        descriptors[i, -1] = (positions[i, 1] - (width - 1) / 2) * (weight / width)
