"""The steps of a search give the same result in threads as in turn."""

import threading

from tsum_spark.core.threads import map_in_threads


def test_results_keep_the_order_of_the_items_whichever_ends_first(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    second_ended = threading.Event()

    def run_step(index):
        if index:
            second_ended.set()
        return index, second_ended.wait(timeout=10)

    assert map_in_threads(run_step, [0, 1], row_count=10**6) == [(0, True), (1, True)]


def test_a_small_table_is_searched_in_the_calling_thread():
    assert map_in_threads(lambda _: threading.get_ident(), [0, 1], row_count=1000) == [threading.get_ident()] * 2
