import multiprocessing
import os
import threading
import time

import pytest

from itk_transforms.points.threads import in_parallel


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2,1")  # OpenMP's form for nested levels.


def squares(count):
    return list(in_parallel(lambda n: n * n, range(count)))


def test_results_keep_their_order_and_work_may_be_nested():
    assert list(in_parallel(squares, [3, 4, 5])) == [[0, 1, 4], [0, 1, 4, 9], [0, 1, 4, 9, 16]]


def test_a_job_that_is_given_one_core_of_many_starts_no_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {5}, raising=False)
    assert set(in_parallel(lambda _: threading.get_ident(), range(8))) == {threading.get_ident()}


def test_no_work_goes_on_after_an_error():
    begun, ended = [], []

    def work(number):
        begun.append(1 / number)
        time.sleep(0.02)
        ended.append(1 / number)

    with pytest.raises(ZeroDivisionError):
        list(in_parallel(work, range(100)))
    assert len(begun) == len(ended) < 50


def test_one_threads_work_does_not_wait_for_anothers():
    busy, release = threading.Barrier(3), threading.Event()
    other = threading.Thread(
        target=lambda: list(in_parallel(lambda _: (busy.wait(), release.wait(20)), range(2)))
    )
    other.start()
    busy.wait()
    assert squares(3) == [0, 1, 4]
    assert other.is_alive()
    release.set()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_works_as_its_parent_did():
    expected = squares(4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(squares, [4]).get(20) == expected
