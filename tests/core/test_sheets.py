import pandas as pd
import pytest

from vascdask.core.sheets import read_sheet, write_sheet
from vascdask.errors import VascdaskError

CLEAN = "node_id,kind,flow_um\n9007199254740993,007,60.5\n2,Größe,\n"
EXPECTED = pd.DataFrame({"node_id": [9007199254740993, 2], "kind": ["007", "Größe"], "flow_um": [60.5, None]})


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_sheet(tmp_path / "a.csv", {"node_id": int, "kind": str}, {"flow_um": float, "absent": str})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", ", ").replace("\n", ",\r\n\r\n") + ",,,\n",
        "sep=,\nEnds, by kind\n\n" + CLEAN.replace("node_id,kind,flow_um", "Node ID,KIND ,Flow (µm)"),
        CLEAN.replace("\n2,", "\n2.0,"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, text, encoding):
    pd.testing.assert_frame_equal(read(tmp_path, text, encoding), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("node_id,type\n1,a\n", "no column named kind"),
        ("node_id,kind\n1,a\n\n2,\n", "row 4, kind is empty"),
        ("node_id,kind\n1.5,a\n", "row 2, node_id '1.5' is not a whole number"),
        ("node_id,kind\n9999999999999999999,a\n", "held exactly"),
        ("node_id,kind,flow_um\n1,a,inf\n", "'inf' is not a number"),
        ("node_id;kind;flow_um\n1;a;1,234\n", "'1,234' is ambiguous"),
        ("node_id,kind,flow_um\n1,a,1,5\n", "row 2 has more cells"),
        ('node_id,kind\n1,"a\n2,b\n', "inside string"),
        ("node_id,kind,Kind\n1,a,b\n", "two columns are named kind"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(VascdaskError, match=message):
        read(tmp_path, text)


def test_a_no_break_space_is_a_space(tmp_path):
    assert read(tmp_path, "node_id,kind\n1,a\xa0b\n").kind[0] == "a b"


def test_a_header_alone_is_an_empty_table(tmp_path):
    assert read(tmp_path, "node_id,kind,flow_um\n").shape == (0, 3)


def test_text_stays_text_and_comes_back_unchanged(tmp_path):
    table = pd.DataFrame({"name": ["=1+1", "-/-", 'a,"b"\nµ'], "count": [-1, 2, 3], "=size": [-0.1, 1 / 3, None]})
    write_sheet(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8-sig").startswith("name,count,'=size\n'=1+1,-1,-0.1\n'-/-,")
    pd.testing.assert_frame_equal(read_sheet(tmp_path / "a.csv", ["name", "count"]), table, check_exact=True)


def test_numbers_come_back_exact(tmp_path):
    table = pd.DataFrame({"=id": [2**60 + 1, -2, 3], "size_µm": [1e-30, 1 / 3, None]})
    write_sheet(table, tmp_path / "a.csv")
    pd.testing.assert_frame_equal(read_sheet(tmp_path / "a.csv", ["=id"]), table, check_exact=True)


def test_a_typeset_minus_is_a_minus(tmp_path):
    assert read(tmp_path, "node_id,kind,flow_um\n1,a,−3.25\n").flow_um[0] == -3.25
