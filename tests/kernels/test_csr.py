import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gcnkit.kernels.csr import Csr, Pattern


def as_dense(matrix):
    out = np.zeros(matrix.shape)
    out[matrix.pattern.rows(), matrix.pattern.columns] = matrix.values
    return out


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 7)), max_size=40))
def test_entries_are_sorted_summed_and_transposed(entries):
    rows, columns = np.array(entries, int).reshape(-1, 2).T
    values, expected = np.arange(1.0, len(rows) + 1), np.zeros((5, 8))
    np.add.at(expected, (rows, columns), values)
    matrix = Csr.of_entries(rows, columns, torch.from_numpy(values), (5, 8))
    assert list(zip(matrix.pattern.rows(), matrix.pattern.columns, strict=True)) == sorted(
        set(entries)
    )
    np.testing.assert_array_equal(as_dense(matrix), expected)
    np.testing.assert_array_equal(as_dense(matrix.transposed), expected.T)


@pytest.mark.parametrize(("row", "column"), [(-1, 0), (0, -1), (2, 0), (0, 3), (0, 2**32)])
def test_an_index_out_of_range_is_refused(row, column):
    with pytest.raises(IndexError):
        Pattern.of_entries(np.array([row]), np.array([column]), (2, 3))
