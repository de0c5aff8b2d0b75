import re

import numpy as np
import pytest

import vascdask
from vascdask.evaluation.typed_graphs import graph_from_paths
from vascdask.methods.orientation.circuit import PLASMA_VISCOSITY, relative_viscosity

# Nodes are numbered by position: 0 - 1 = 2 - 3, with a dead end 2 - 4, and apart from them 5 - 6.
BED = graph_from_paths(
    [
        (5, (0, 0, 0), (0, 0, 100)),
        (3, (0, 0, 100), (0, 0, 200)),
        (3, (0, 0, 200), (0, 75**0.5 * 10, 150), (0, 0, 100)),
        (5, (0, 0, 200), (0, 0, 300)),
        (2, (0, 0, 200), (0, 50, 250)),
        (2, (9, 0, 0), (9, 0, 100)),
    ]
)
EQUAL_STRESS = (2 / 5) ** 3 * relative_viscosity(10.0) / relative_viscosity(4.0)  # the flow at node 4 over that at 3
HEADER = "node_id,kind,pressure_mmhg,flow_nl_per_min\n"


@pytest.fixture
def solve(tmp_path):
    def solve_with(text, graph=BED, **options):
        (tmp_path / "ends.csv").write_text(text)
        return vascdask.orient(graph, ends=tmp_path / "ends.csv", **options)

    return solve_with


@pytest.mark.parametrize("rows", ["0,inlet\n3,outlet", "0,inlet,60\n3,outlet,20", "0,inlet,,6\n3,outlet,20"])
def test_flow_divides_by_resistance_and_skips_dead_ends(solve, rows):
    found = solve(HEADER + rows)
    assert found.segments.flow.tolist() == [1, 1, -1, 1, 0, 0]
    np.testing.assert_allclose(found.segments.relative_flow, [1, 2 / 3, 1 / 3, 1, 0, np.nan], atol=1e-6)
    assert (np.diff(found.nodes.pressure_mmhg[:4]) < 0).all()
    assert found.nodes.pressure_mmhg[5:].isna().all()


def test_one_tube_obeys_poiseuille(solve):
    found = solve(HEADER + "5,inlet,30\n6,outlet,20").segments.flow_nl_per_min[5]
    cubic_metres_per_second = np.pi * 2e-6**4 * 1333.22 / (8 * PLASMA_VISCOSITY * relative_viscosity(4.0) * 100e-6)
    assert found == pytest.approx(cubic_metres_per_second * 1e12 * 60)


def test_given_conditions_are_kept_and_the_rest_have_equal_wall_stress(solve):
    found = solve(HEADER + "0,inlet,,10\n3,outlet,15\n4,outlet")
    flows = found.segments.flow_nl_per_min
    assert [flows[0], flows[4] / flows[3]] == pytest.approx([10, EQUAL_STRESS])
    assert found.nodes.pressure_mmhg[3] == 15


def test_estimated_flows_are_scaled_to_given_pressures(solve):
    flows = solve(HEADER + "0,inlet,20.01\n3,outlet,20\n4,outlet").segments.flow_nl_per_min
    assert flows[4] / flows[3] == pytest.approx(EQUAL_STRESS, rel=0.05)


def test_a_sheet_as_people_type_it_gives_the_same(solve):
    typed = solve("My ends\n\nKind;Node ID\n Inlet ;0\n\nOUTLET;3\nOUTLET;3\n")
    assert typed.segments.equals(solve(HEADER + "0,inlet\n3,outlet").segments)


def test_units_in_brackets_are_read(solve):
    found = solve("Node ID,Kind,Pressure [mm Hg],Flow (nL/min)\n0,inlet,,560\n3,outlet,13.8,")
    assert (found.segments.flow_nl_per_min[0], found.nodes.pressure_mmhg[3]) == pytest.approx((560, 13.8))


@pytest.mark.parametrize(
    "column",
    ["flow", "Flow (µl/min)", "inflowRate", "Q", "rate (nl/min)", "pressure", "presure_mmhg", "P (Pa)", "mmHg"],
)
def test_a_column_that_looks_like_a_condition_is_refused_by_name(solve, column):
    with pytest.raises(vascdask.VascdaskError, match=re.escape(f"has a column '{column}'")):
        solve(f"node_id,kind,{column}\n0,inlet,560\n3,outlet,")


def test_a_second_column_of_flows_is_refused_only_if_it_adds_one(solve):
    text = "node_id,kind,flow_nl_per_min,flow_ul_per_min,pressure,flow source,x_um,notes\n0,inlet,560,0.56,,,3,wide\n"
    assert solve(text + "3,outlet,,,,unknown,4,").segments.flow_nl_per_min[0] == pytest.approx(560)
    with pytest.raises(vascdask.VascdaskError, match="'flow_ul_per_min', which would not be read"):
        solve(text + "3,outlet,,0.2\n4,outlet")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,inlet\n77,outlet\n78,outlet", "node 77, 78 is not in the graph"),
        ("0,inlet\n3,outlet\n5,inlet\n6,inlet", "node 5, 6 have no outlet"),
        ("3,outlet", "node 3 have no inlet"),
        ("0,inlet,,5\n3,outlet,,6", "node 0, 3 have flows that cannot balance"),
        ("0,inlet,,5\n3,outlet,,6\n4,outlet", "cannot balance"),
        ("0,source\n3,outlet", "node 0 must be of kind"),
        ("0,inlet\n0,outlet", "node 0 is listed twice"),
        ("0,inlet,60,5\n3,outlet", "both a pressure and a flow"),
        ("0,inlet,,-5\n3,outlet", "negative flow"),
        ("", "no ends"),
    ],
)
def test_faulty_ends_are_named(solve, rows, message):
    with pytest.raises(vascdask.VascdaskError, match=message):
        solve(HEADER + rows)


def test_flows_need_radii(solve):
    with pytest.raises(vascdask.VascdaskError, match="segment 0 has none"):
        solve(HEADER + "0,inlet\n1,outlet", graph_from_paths([(0, (0, 0, 0), (0, 0, 9))]))
