"""Replaying an epoch as a CUDA graph, which spares Python's time for launching each kernel."""

from collections.abc import Callable

import torch
from torch import Tensor

from gcnkit import ops

# Above this many numbers in a nodes by width matrix, kernels should outlast their launches.
CAPTURED_FLOATS = 2**23
WARM_UP = 3  # Epochs that run as usual, and so compile kernels and put the graph on the device.


def worth_capturing(device: torch.device, floats: int) -> bool:
    return ops.uses_triton(device) and floats <= CAPTURED_FLOATS


class Captured:
    """Calls ``epoch`` a few times, and then replays it. Its inputs must be changed in place."""

    def __init__(self, epoch: Callable[[], Tensor], device: torch.device) -> None:
        self._epoch = epoch
        self._device = device
        self._calls = 0
        self._stream = torch.cuda.Stream(device)
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> Tensor:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= WARM_UP:
                self._stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self._stream):
                    self._result = self._epoch()
                torch.cuda.current_stream().wait_stream(self._stream)
                return self._result
            if self._calls == WARM_UP + 1:  # Capturing records the kernels, and runs none.
                with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                    self._result = self._epoch()
            self._graph.replay()
        return self._result
