import subprocess
import sys
import threading
import weakref
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch

from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.launch import chunks, launch, taking_the_threads


def test_chunks_are_balanced_by_edges():
    degrees = np.concatenate([np.full(1000, 900), np.full(99_000, 1)])
    starts = np.append(0, np.cumsum(degrees))
    cuts = chunks(100_000, 10, starts, 1000)
    work = np.diff(starts[cuts])
    assert (cuts[0], cuts[-1]) == (0, 100_000)
    assert len(work) > 8
    assert work.max() < 2 * work.mean()


@pytest.fixture(params=[nullcontext, taking_the_threads], ids=["PyTorch's threads", "our own"])
def threads(request, many_chunks):
    with request.param():
        yield


def test_results_come_in_the_order_of_the_ranges(threads):
    assert launch(lambda lo, hi: (lo, hi), list(range(30))) == [(k, k + 1) for k in range(29)]


def test_ranges_run_at_the_same_time(threads):
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(launch(lambda lo, hi: meeting.wait(), [0, 1, 2, 3])) == [0, 1, 2]


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_in_any_thread_reaches_the_caller(threads, kind):
    def fail_once(lo, hi):
        if lo == 17:
            raise kind

    with pytest.raises(kind):
        launch(fail_once, list(range(30)))


def test_a_buffer_is_reused_only_when_nothing_holds_it():
    with buffers.reusing_buffers():
        first = buffers.matrix(1024, 512)
        address, view = first.ctypes.data, first[5:, 3]
        del first
        second = buffers.matrix(1024, 512)
        assert not np.shares_memory(second, view)
        del view
        assert buffers.matrix(1024, 512).ctypes.data == address


def test_only_a_brief_matrix_borrows_a_much_larger_ones_memory():
    with buffers.reusing_buffers():
        address = buffers.matrix(4096, 512).ctypes.data
        assert buffers.matrix(1024, 512).ctypes.data != address
        brief = buffers.matrix(1024, 512, brief=True)
        assert brief.ctypes.data == address
        assert not np.shares_memory(brief, buffers.matrix(4096, 512))


def test_small_buffers_are_always_reused_but_few_are_kept():
    held = [buffers.matrix(1024, 1024) for _ in range(100)]
    addresses = {matrix.ctypes.data for matrix in held}
    del held
    assert 0 < sum(block.nbytes for block in buffers._local.spare) <= 2**26
    assert buffers.matrix(1024, 1024).ctypes.data in addresses


def test_no_helper_holds_a_kernel_that_has_run(monkeypatch):
    """Its matrices would be free too late for the next, which would then take more memory."""
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with taking_the_threads():
        for _ in range(200):
            kernel = partial(max, 0)
            alive = weakref.ref(kernel)
            launch(kernel, [0, 1, 2, 3])
            del kernel
            assert alive() is None


UNJOINED = """
import threading, torch
from gcnkit.kernels.launch import launch, taking_the_threads
def run():
    torch.set_num_threads(2)
    with taking_the_threads():
        launch(max, [0, 1, 2])
        threading.main_thread().join()
        print(launch(max, [0, 1, 2]))
threading.Thread(target=run).start()
"""


def test_kernels_run_in_a_thread_that_outlives_the_main_one():
    done = subprocess.run([sys.executable, "-c", UNJOINED], capture_output=True, text=True)
    assert done.stdout == "[1, 2]\n", done.stderr


@pytest.mark.parametrize("callers_setting", [False, True])
def test_kernels_flush_subnormals_and_the_callers_setting_stays(callers_setting):
    tiny = np.full(4, 1e-40, np.float32)
    if not torch.set_flush_denormal(callers_setting):
        pytest.skip("this CPU has no such setting")
    try:
        assert launch(lambda lo, hi: (tiny[lo:hi] * 2).sum(), [0, 2, 4]) == [0, 0]
        doubled = tiny * 2
    finally:
        torch.set_flush_denormal(False)
    assert doubled.any() != callers_setting
