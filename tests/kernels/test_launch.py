import numpy as np
import pytest

from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.launch import chunks, launch


def test_chunks_are_balanced_by_edges():
    degrees = np.concatenate([np.full(1000, 900), np.full(99_000, 1)])
    starts = np.append(0, np.cumsum(degrees))
    cuts = chunks(100_000, 10, starts, 1000)
    work = np.diff(starts[cuts])
    assert (cuts[0], cuts[-1]) == (0, 100_000)
    assert len(work) > 8
    assert work.max() < 2 * work.mean()


def test_results_come_in_the_order_of_the_ranges(many_chunks):
    assert launch(lambda lo, hi: (lo, hi), list(range(30))) == [(k, k + 1) for k in range(29)]


def test_an_error_in_any_thread_reaches_the_caller(many_chunks):
    with pytest.raises(ZeroDivisionError):
        launch(lambda lo, hi: 1 / (lo - 17), list(range(30)))


def test_a_buffer_is_reused_only_when_nothing_holds_it():
    with buffers.reusing_buffers():
        first = buffers.matrix(1024, 512)
        address, view = first.ctypes.data, first[5:, 3]
        del first
        second = buffers.matrix(1024, 512)
        assert not np.shares_memory(second, view)
        del view
        assert buffers.matrix(1024, 512).ctypes.data == address
