"""Flow and pressure in a bed with known inlets and outlets, as a network of Poiseuille resistors."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from vascdask.errors import VascdaskError

PLASMA_VISCOSITY = 1.05e-3  # Pa s, at body temperature
PASCALS_PER_MMHG = 133.322
CUBIC_UM_PER_NL = 1e6
SHEAR_STRESS = 2.0  # Pa at the wall of an end, as in small vessels; sets the scale if nothing given does
NARROWEST_UM = 2.5  # the diameter below which red cells cannot pass, and the viscosity law no longer holds
LEAST_LENGTH = 0.1  # of its radius; a segment of no length would be a short circuit
IMBALANCE = 0.01  # the share by which given inflow and outflow may differ, as rounded figures do
SOLVER_TOLERANCE = 1e-10  # of the solver's residual
NEGLIGIBLE_FLOW = 1e-9  # of a bed's inflow; less is rounding error, as in a dead end
MOST_NAMED_IDS = 8  # the most ids in a message


@dataclass(frozen=True)
class Ends:
    """Where blood enters and leaves. What was not given is NaN."""

    id: np.ndarray
    node: np.ndarray
    inlet: np.ndarray
    pressure_mmhg: np.ndarray
    flow_nl_per_min: np.ndarray


@dataclass(frozen=True)
class Circulation:
    flow_nl_per_min: np.ndarray  # by segment; positive from source to target
    relative_flow: np.ndarray  # by segment; its share of what enters its connected part
    pressure_mmhg: np.ndarray  # by node; NaN in a part with no ends


def relative_viscosity(diameter: np.ndarray) -> np.ndarray:
    """Of blood in a living vessel, over that of plasma: Pries's law of 1994 at a haematocrit of 0.45. In µm."""
    diameter = np.maximum(diameter, NARROWEST_UM)
    in_glass = 6 * np.exp(-0.085 * diameter) + 3.2 - 2.44 * np.exp(-0.06 * diameter**0.645)
    wall_layer = (diameter / (diameter - 1.1)) ** 2
    return (1 + (in_glass - 1) * wall_layer) * wall_layer


def solve_flow(links: np.ndarray, radius: np.ndarray, length: np.ndarray, node_count: int, ends: Ends) -> Circulation:
    """`links` are the node numbers of each segment, whose radius is positive. Tips that are not `ends` are closed.

    Ends with no condition carry flows that give them equal wall shear stress, scaled to fit the rest.
    """
    resistance = 8 * PLASMA_VISCOSITY * relative_viscosity(2 * radius) * np.maximum(length, LEAST_LENGTH * radius)
    conductance = np.pi * radius**4 / resistance * PASCALS_PER_MMHG * 60 / CUBIC_UM_PER_NL
    incidence = coo_array((np.tile([1.0, -1.0], len(links)), (np.arange(links.size) // 2, links.ravel())))
    incidence.resize(len(links), node_count)
    laplacian = csr_array(incidence.T @ (incidence * conductance[:, None]))
    labels = connected_components(laplacian, directed=False)[1]
    parts, first, part = np.unique(labels[ends.node], return_index=True, return_inverse=True)
    widest = np.zeros(node_count)
    np.maximum.at(widest, links, radius[:, None])
    shear_rate = SHEAR_STRESS / PLASMA_VISCOSITY / relative_viscosity(2 * widest[ends.node])
    inflow = _inflows(ends, part, np.pi / 4 * shear_rate * widest[ends.node] ** 3 * 60 / CUBIC_UM_PER_NL)

    held = np.isfinite(ends.pressure_mmhg)
    floating = np.bincount(part, held) == 0
    free = np.isin(labels, parts)
    free[ends.node[held]] = free[ends.node[first[floating]]] = False
    given, fed = np.zeros((2, node_count))
    given[ends.node[held]], fed[ends.node] = ends.pressure_mmhg[held], inflow
    from_pressures, from_flows = _solve_pressures(laplacian, free, (given, 0 * fed), (0 * given, fed))

    # Where pressures are given and flows are not, scale the estimated flows to agree best with those that they drive.
    driven = (laplacian @ from_pressures)[ends.node] * held
    shortfall = (inflow - (laplacian @ from_flows)[ends.node]) * held
    agreement, size = np.bincount(part, driven * shortfall), np.bincount(part, shortfall**2)
    fitted = (np.bincount(part, np.isfinite(ends.flow_nl_per_min)) == 0) & (np.bincount(part, held) > 1)
    fitted &= (agreement > NEGLIGIBLE_FLOW * size) & (size > NEGLIGIBLE_FLOW * np.bincount(part, inflow**2))
    scale, lowest, entering = np.ones(labels.max() + 1), *np.zeros((2, labels.max() + 1))
    scale[parts[fitted]] = agreement[fitted] / size[fitted]
    pressure = from_pressures + scale[labels] * from_flows

    entering[parts] = np.bincount(part, (laplacian @ pressure)[ends.node].clip(0))
    flow, whole = conductance * (incidence @ pressure), entering[labels[links[:, 0]]]
    flow[np.abs(flow) <= NEGLIGIBLE_FLOW * np.maximum(whole, 1e-3 * conductance * np.abs(pressure[links[:, 0]]))] = 0
    np.minimum.at(lowest, labels, pressure)
    lowest[parts[~floating]] = 0
    pressure = np.where(np.isin(labels, parts), pressure - lowest[labels], np.nan)
    return Circulation(flow, np.abs(flow) / np.where(flow, whole, 1), pressure)


def format_ids(ids: Iterable[int]) -> str:
    names = [str(name) for name in ids]
    return ", ".join(names[:MOST_NAMED_IDS]) + (
        f" and {len(names) - MOST_NAMED_IDS} more" if len(names) > MOST_NAMED_IDS else ""
    )


def _inflows(ends: Ends, part: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """What enters at each end, or leaves if negative, so that each connected part is in balance."""

    def by_side(values: np.ndarray) -> np.ndarray:
        return np.bincount(2 * part + ends.inlet, values, 2 * part.max() + 2).reshape(-1, 2)

    def refuse(faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            raise VascdaskError(f"the vessels joined to node {format_ids(ends.id[part == faulty.argmax()])} {fault}")

    outlets, inlets = by_side(np.ones(len(part))).T
    refuse(outlets == 0, "have no outlet; tips that are not listed as ends are closed")
    refuse(inlets == 0, "have no inlet; tips that are not listed as ends are closed")
    known, flows = np.isfinite(ends.flow_nl_per_min), np.nan_to_num(ends.flow_nl_per_min)
    given, spare, matched = by_side(flows), by_side(usual * ~known), by_side(usual * known).sum(1)
    flow_scale = np.divide(given.sum(1), matched, out=np.ones(len(given)), where=given.any(1))
    closed, guessed = spare == 0, given + flow_scale[:, None] * spare
    total = np.where(closed.any(1), (given * closed).max(1), guessed.max(1))
    gap = total[:, None] - given
    refuse((np.where(closed, np.abs(gap), -gap) > IMBALANCE * total[:, None]).any(1), "have flows that cannot balance")
    shares = gap.clip(0)[part, ends.inlet.astype(int)] / np.where(closed, 1, spare)[part, ends.inlet.astype(int)]
    return np.where(ends.inlet, 1, -1) * np.where(known, flows, usual * shares)


def _solve_pressures(laplacian: csr_array, free: np.ndarray, *cases: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
    """The pressures for each case: those of the nodes that are not `free`, and what is fed in at those that are."""
    try:
        import pyamg
    except ImportError:
        raise VascdaskError(
            "--ends needs pyamg; on ARM Linux, install a C++ compiler and then: pip install pyamg"
        ) from None
    found = [held.copy() for held, _ in cases]
    if free.any():
        system = laplacian[free][:, free]
        system.indices, system.indptr = system.indices.astype(np.int32), system.indptr.astype(np.int32)
        solver = pyamg.ruge_stuben_solver(system, coarse_solver="splu")
        for pressure, (held, fed) in zip(found, cases, strict=True):
            load = (fed - laplacian @ held)[free]
            pressure[free] = solver.solve(load, tol=SOLVER_TOLERANCE, maxiter=500, accel="cg")
            if not np.linalg.norm(system @ pressure[free] - load) <= 1e-6 * np.linalg.norm(load):
                raise VascdaskError("the flows did not converge; look for radii or lengths that are far out of scale")
    return found
