import numpy as np
import pyarrow as pa
import pytest

from gcnkit.data.cells.ids import positions


@pytest.mark.parametrize("count", [0, 3, 500])
@pytest.mark.parametrize("kind", [int, str])
def test_few_keys_and_many_are_found_at_their_first_places(count, kind):
    rng = np.random.default_rng(count)
    ids = rng.integers(0, 300, 400).tolist()
    keys = [*rng.integers(0, 400, count).tolist(), 999, ids[-1], None]
    listed = pa.chunked_array([[key if key is None else kind(key) for key in keys]])
    found = positions(listed, pa.chunked_array([ids[:100], ids[100:]]))
    assert found.tolist() == [ids.index(key) if key in ids else -1 for key in keys]
