import threading
from uuid import uuid4

import obstore
import pytest

from vascdask.core import transfers
from vascdask.core.storage import StorePath, read_all


@pytest.fixture
def folder():
    return StorePath.of(f"memory:///{uuid4().hex}")


def test_requests_are_in_flight_together(folder, monkeypatch):
    files, together = [folder / str(number) for number in range(8)], threading.Barrier(8, timeout=60)

    def after_the_others(request):
        return lambda *arguments, **options: (together.wait(), request(*arguments, **options))[1]

    for name in ("put", "get"):
        monkeypatch.setattr(obstore, name, after_the_others(getattr(obstore, name)))
    with transfers.overlapping():
        for file in files:
            file.write(file.name.encode())
    assert list(read_all(files)) == [file.name.encode() for file in files]


def test_a_thread_sees_its_own_writes_in_order(folder):
    with transfers.overlapping():
        for number in range(20):
            (folder / "a").write(b"%d" % number)
        assert (folder / "a").read() == b"19"
        (folder / "b").write(b"")
        (folder / "a").delete_file()
        assert folder.names() == ["b"]


def test_without_permission_nothing_is_written_and_the_block_fails(folder):
    with pytest.raises(ZeroDivisionError), transfers.overlapping(guard=lambda: 1 / 0):
        (folder / "a").write(b"")
    assert not folder.names()
