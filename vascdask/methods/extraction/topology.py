"""What removing a voxel would do to the topology of a mask that is packed into bits."""

import numpy as np

from vascdask.core.jit import kernel

MEMO_SIZE = 2**17  # neighbourhoods remembered; the table fits in a core's cache

# Bit 9z + 3y + x stands for a voxel of the 3 x 3 x 3 neighbourhood.
_OFFSETS = np.array(list(np.ndindex(3, 3, 3))) - 1
_BITS = 1 << np.arange(27)
_FACES, _NEAR = (int(_BITS[np.isin(np.abs(_OFFSETS).sum(1), orders)].sum()) for orders in ([1], [1, 2]))
_NOT_X0, _NOT_X2, _NOT_Y0, _NOT_Y2 = (int(_BITS[_OFFSETS[:, a] != v].sum()) for a in (2, 1) for v in (-1, 1))
SIMPLE, END, ISTHMUS, SHEET, OTHER = range(5)


@kernel
def is_foreground(bits: np.ndarray, at: int) -> bool:
    return bits[at >> 3] >> (at & 7) & 1 == 1


@kernel
def find_remaining(bits: np.ndarray, indices: np.ndarray) -> np.ndarray:
    found = np.empty(len(indices), np.bool_)
    for i in range(len(indices)):
        found[i] = bits[indices[i] >> 3] >> (indices[i] & 7) & 1
    return np.flatnonzero(found)


@kernel
def clear_voxel(bits: np.ndarray, at: int) -> None:
    bits[at >> 3] &= ~(1 << (at & 7))


@kernel
def classify_voxel(bits: np.ndarray, at: int, row: int, plane: int, memo: np.ndarray) -> int:
    """Classify a voxel by its neighbourhood. `memo` remembers recent ones, as few are common."""
    around, shift, one = 0, (at - 1) & 7, np.uint64(1)  # unsigned indices spare numba its check for negative ones
    for k in range(9):
        left = np.uint64((at - 1 + (k // 3 - 1) * plane + (k % 3 - 1) * row) >> 3)
        around |= ((bits[left] + bits[left + one] * 256) >> shift & 7) << 3 * k
    slot = np.uint64(around * 2654435761 >> 14 & (MEMO_SIZE - 1))
    if memo[slot] >> 3 != around:
        memo[slot] = around << 3 | _classify_neighbourhood(around & ~(1 << 13))
    return memo[slot] & 7


@kernel
def _classify_neighbourhood(around: int) -> int:
    """By how many pieces of vessel (26-connected) and of background (6-connected) the middle voxel touches."""
    background = ~around & _NEAR
    if around == 0 or background & _FACES == 0:
        return OTHER
    if around & (around - 1) == 0:
        return END
    piece, before = around & -around, 0
    while piece != before:
        before = piece
        piece |= (piece & _NOT_X2) << 1 | (piece & _NOT_X0) >> 1
        piece |= (piece & _NOT_Y2) << 3 | (piece & _NOT_Y0) >> 3
        piece = (piece | piece << 9 | piece >> 9) & around
    if piece != around:
        return ISTHMUS
    faces = background & _FACES
    piece, before = faces & -faces, 0
    while piece != before and faces & ~piece:
        before = piece
        sideways = (piece & _NOT_X2) << 1 | (piece & _NOT_X0) >> 1 | (piece & _NOT_Y2) << 3 | (piece & _NOT_Y0) >> 3
        piece = (piece | sideways | piece << 9 | piece >> 9) & background
    return SHEET if faces & ~piece else SIMPLE
