import os

import dask.config

import vascdask
from vascdask.commands.ingest import command


def test_a_dataset_that_kills_its_worker_does_not_condemn_the_one_behind_it(places, stack, monkeypatch):
    def process(place, *_):
        return os._exit(1) if place.name == "bad.tif" else {"segments": 1, "length_um": 1.0}

    (places[0] / "bad.tif").write(stack(1))
    (places[0] / "good.tif").write(stack(2))
    monkeypatch.setattr(command, "process_alone", process)
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}):
        for _ in range(2):
            assert "bad.tif" in vascdask.ingest(*places, workers=1).retrying
    assert vascdask.status(places[1]).state.tolist() == ["retrying", "done"]
