import threading
import time

import pytest

from vascdask.engine import cluster
from vascdask.engine.window import TASKS_PER_SLOT, TaskWindow, run_tasks


def test_results_come_in_order_though_tasks_end_out_of_it():
    last_has_run = threading.Event()

    def task(number):
        assert number or last_has_run.wait(60)
        if number == 19:
            last_has_run.set()
        return number**2

    with cluster.in_this_process(2) as workers:
        assert run_tasks(workers, "square", task, ((number,) for number in range(20))) == [n**2 for n in range(20)]


@pytest.mark.parametrize(("least_size", "size"), [(1, 3 * TASKS_PER_SLOT), (10, 10)])
def test_arguments_are_made_only_as_there_is_room(least_size, size):
    ended, in_flight = [], []

    def calls():
        for number in range(30):
            in_flight.append(number + 1 - len(ended))
            yield number, (0.001,)

    with cluster.in_this_process(3) as workers, TaskWindow(workers, "sleep", least_size) as window:
        for label, _ in window.map(time.sleep, calls()):
            ended.append(label)
    assert max(in_flight) == size and sorted(ended) == list(range(30))


def test_leaving_the_window_cancels_the_tasks_that_wait():
    release, ran = threading.Event(), []
    with cluster.in_this_process(1) as workers:
        with TaskWindow(workers, "wait") as window:
            window.submit("first", release.wait, 60)
            window.submit("second", ran.append, "second")
        release.set()
    assert ran == []


def test_a_failed_task_can_be_collected_without_losing_the_others():
    with TaskWindow(cluster.in_this_thread(), "parse") as window:
        for text in ("1", "x"):
            window.submit(text, int, text)
        results = dict(window.collect(until_empty=True))
    assert results["1"]() == 1
    with pytest.raises(ValueError, match="'x'"):
        results["x"]()
