"""Portable kernels (see `core.devices`) on tangent lines and pairs of them.

A line is four rows of z, y, x: two unit vectors across it, its unit tangent, and a point on it. A step moves it by four
numbers: a shift along each of the two vectors across it, and then a tilt towards each.
"""

import math

import numpy as np

from vascdask.core.jit import fused, share_out

TANGENT, POINT = 2, 3  # rows of a line
OFFSET, CHORD, FIRST_ACROSS, SECOND_ACROSS, OTHER_TANGENT = range(5)  # what `compare_pairs` puts in a line's frame
LINE_RESIDUALS, PAIR_RESIDUALS = 4, 5


@fused
def compare_pairs(lines: np.ndarray, pairs: np.ndarray, chords: np.ndarray, out: np.ndarray) -> None:
    """Express five vectors in the frame of each line of each pair; `out` has the shape (pair, 2, 5, 3).

    They are the way to the other line's point, the chord that leads from this line, and the other line's frame.
    """
    for end in share_out(2 * len(pairs)):
        pair, side = end // 2, end % 2
        own, other, chord = (
            pairs[pair, side],
            pairs[pair, 1 - side],
            (chords[pair, 0], chords[pair, 1], chords[pair, 2]),
        )
        offset = _add(_row(lines, other, POINT), -1.0, _row(lines, own, POINT))
        for c in range(3):
            axis = _row(lines, own, c)
            out[pair, side, OFFSET, c] = _dot(axis, offset)
            out[pair, side, CHORD, c] = _dot(axis, chord) * (1 - 2 * side)
            for d in range(3):
                out[pair, side, FIRST_ACROSS + d, c] = _dot(axis, _row(lines, other, d))


@fused
def move_lines(lines: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    """Take each line's step, and make its frame orthonormal again by Gram-Schmidt, starting from the tangent."""
    for i in share_out(len(lines)):
        first, second = _row(lines, i, 0), _row(lines, i, 1)
        point = _add(_add(_row(lines, i, POINT), steps[i, 0], first), steps[i, 1], second)
        tangent = _unit(_add(_add(_row(lines, i, TANGENT), steps[i, 2], first), steps[i, 3], second))
        first = _unit(_add(first, -_dot(first, tangent), tangent))
        second = _add(second, -_dot(second, tangent), tangent)
        second = _unit(_add(second, -_dot(second, first), first))
        for a in range(3):
            out[i, 0, a], out[i, 1, a], out[i, TANGENT, a], out[i, POINT, a] = first[a], second[a], tangent[a], point[a]


# The Jacobian is never stored as a matrix. The residuals are four for each line (two of distance, two of tilt), and
# then five for each pair (two of curvature at each end, and one of divergence). `of_lines` has, for each line, the
# slopes of distance by shift, of distance by tilt and of tilt by tilt. `of_ends` has the shape (pair, 2, 8):
BY_SHIFT, BY_TILT, BY_OTHER_SHIFT, DIVERGENCE_BY_TILT = 0, 1, 2, 6  # one, one, 2 x 2 and two slopes


@fused
def compute_line_terms(
    lines: np.ndarray, measured: np.ndarray, slack: np.ndarray, tilt: float, residuals: np.ndarray, of_lines: np.ndarray
) -> None:
    """How far each line is from its measured point, over its `slack`, and from its tangent, times `tilt`."""
    for i in share_out(len(lines)):
        away, tangent = _add(_row(measured, i, POINT), -1.0, _row(lines, i, POINT)), _row(measured, i, TANGENT)
        for c in range(2):
            residuals[4 * i + c] = _dot(_row(lines, i, c), away) / slack[i]
            residuals[4 * i + 2 + c] = _dot(_row(lines, i, c), tangent) * tilt
        along = _row(lines, i, TANGENT)
        of_lines[i, 0], of_lines[i, 1] = -1 / slack[i], -_dot(along, away) / slack[i]
        of_lines[i, 2] = -_dot(along, tangent) * tilt


@fused
def compute_pair_terms(
    compared: np.ndarray,
    curvature: np.ndarray,
    divergence: np.ndarray,
    wanted: np.ndarray,
    residuals: np.ndarray,
    of_ends: np.ndarray,
) -> None:
    """Each pair's offsets across its lines, and its divergence less that `wanted`, times the weights of those names."""
    for pair in share_out(len(compared)):
        row, excess = PAIR_RESIDUALS * pair, -wanted[pair]
        for side in range(2):
            seen, slopes, weight = compared[pair, side], of_ends[pair, side], curvature[pair, side]
            slopes[BY_SHIFT], slopes[BY_TILT] = -weight, -weight * seen[OFFSET, TANGENT]
            for c in range(2):
                residuals[row + 2 * side + c] = weight * seen[OFFSET, c]
                slopes[BY_OTHER_SHIFT + c] = weight * seen[FIRST_ACROSS, c]
                slopes[BY_OTHER_SHIFT + 2 + c] = weight * seen[SECOND_ACROSS, c]
                slopes[DIVERGENCE_BY_TILT + c] = -divergence[pair] * seen[CHORD, c]
            excess -= seen[CHORD, TANGENT]
        residuals[row + 4] = divergence[pair] * excess


@fused
def apply_jacobian(
    of_lines: np.ndarray, of_ends: np.ndarray, pairs: np.ndarray, step: np.ndarray, out: np.ndarray
) -> None:
    """The change in the residuals that a small step makes."""
    for i in share_out(len(of_lines)):
        for c in range(2):
            out[4 * i + c] = of_lines[i, 0] * step[4 * i + c] + of_lines[i, 1] * step[4 * i + 2 + c]
            out[4 * i + 2 + c] = of_lines[i, 2] * step[4 * i + 2 + c]
    for pair in share_out(len(pairs)):
        row, divergence = len(step) + PAIR_RESIDUALS * pair, 0.0
        for side in range(2):
            own, other, slopes = 4 * pairs[pair, side], 4 * pairs[pair, 1 - side], of_ends[pair, side]
            for c in range(2):
                change = slopes[BY_SHIFT] * step[own + c] + slopes[BY_TILT] * step[own + 2 + c]
                change += slopes[BY_OTHER_SHIFT + c] * step[other] + slopes[BY_OTHER_SHIFT + 2 + c] * step[other + 1]
                out[row + 2 * side + c] = change
                divergence += slopes[DIVERGENCE_BY_TILT + c] * step[own + 2 + c]
        out[row + 4] = divergence


@fused
def apply_transpose(
    of_lines: np.ndarray, of_ends: np.ndarray, starts: np.ndarray, ends: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """The Jacobian's transpose times a value for each residual.

    `ends[starts[i]:starts[i + 1]]` lists 2 * pair + side wherever line i takes part. Each line gathers its own sum, so
    the order of the additions is the same on any device.
    """
    for i in share_out(len(of_lines)):
        shift_0, shift_1 = of_lines[i, 0] * values[4 * i], of_lines[i, 0] * values[4 * i + 1]
        tilt_0 = of_lines[i, 1] * values[4 * i] + of_lines[i, 2] * values[4 * i + 2]
        tilt_1 = of_lines[i, 1] * values[4 * i + 1] + of_lines[i, 2] * values[4 * i + 3]
        for slot in range(starts[i], starts[i + 1]):
            pair, side = ends[slot] >> 1, ends[slot] & 1
            own, other, row = of_ends[pair, side], of_ends[pair, 1 - side], values[len(out) + PAIR_RESIDUALS * pair :]
            here_0, here_1, there_0, there_1 = row[2 * side], row[2 * side + 1], row[2 - 2 * side], row[3 - 2 * side]
            shift_0 += own[BY_SHIFT] * here_0 + other[BY_OTHER_SHIFT] * there_0 + other[BY_OTHER_SHIFT + 1] * there_1
            shift_1 += (
                own[BY_SHIFT] * here_1 + other[BY_OTHER_SHIFT + 2] * there_0 + other[BY_OTHER_SHIFT + 3] * there_1
            )
            tilt_0 += own[BY_TILT] * here_0 + own[DIVERGENCE_BY_TILT] * row[4]
            tilt_1 += own[BY_TILT] * here_1 + own[DIVERGENCE_BY_TILT + 1] * row[4]
        out[4 * i], out[4 * i + 1], out[4 * i + 2], out[4 * i + 3] = shift_0, shift_1, tilt_0, tilt_1


@fused
def _row(lines: np.ndarray, i: int, row: int) -> tuple:
    return lines[i, row, 0], lines[i, row, 1], lines[i, row, 2]


@fused
def _add(a: tuple, times: float, b: tuple) -> tuple:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@fused
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@fused
def _unit(a: tuple) -> tuple:
    return _add((0.0, 0.0, 0.0), 1 / math.sqrt(_dot(a, a)), a)
