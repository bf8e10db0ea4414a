import numpy as np
import pytest
import torch

from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.cpu.conv import calls


def dropped(dropout, rows=2000, width=256):
    activation = Activation(dropout=dropout)
    return calls.conv(
        None, torch.ones(rows, width), activation, None, torch.eye(width), None, torch.float32
    ).numpy()


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_the_rate_is_dropped_and_the_mean_is_kept(rate):
    out = dropped(Dropout(rate, torch.tensor(1)))
    assert np.mean(out == 0) == pytest.approx(rate, abs=0.003)
    assert out.mean() == pytest.approx(1, abs=0.02)


def test_a_rate_of_one_drops_everything():
    assert not dropped(Dropout(1.0, torch.tensor(1))).any()


def test_masks_are_independent_between_columns_rows_and_keys():
    mask, other = (dropped(Dropout(0.5, torch.tensor(key))) > 0 for key in (1, 2))
    for series in mask.T, mask[:400]:
        pairs = np.corrcoef(series)[np.triu_indices(len(series), 1)]
        z = pairs * np.sqrt(series.shape[1])
        assert abs(z).max() < 5.5
        assert z.std() == pytest.approx(1, abs=0.03)
    for shifted in other, np.roll(other, 1, axis=0), np.roll(other, -1, axis=1):
        assert abs(np.corrcoef(mask.ravel(), shifted.ravel())[0, 1]) < 4.5 / np.sqrt(mask.size)


def test_a_mask_follows_its_node():
    order = torch.randperm(2000)
    moved, plain = (dropped(Dropout(0.5, torch.tensor(3), nodes)) for nodes in (order, None))
    np.testing.assert_array_equal(moved, plain[order])


def test_both_backends_drop_the_same_entries():
    dropout = Dropout(0.3, torch.tensor(-1), torch.arange(2000) * 10**6)
    plain = reference.activate(torch.ones(2000, 256), Activation(dropout=dropout))
    np.testing.assert_array_equal(dropped(dropout) > 0, plain > 0)
