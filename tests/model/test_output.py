import pandas as pd
import pytest
import torch

from gcnkit.model.answering import output


@pytest.mark.parametrize("last", ["2025-06-23 17:18:32", "2025-06-23 17:18:32.250000"])
def test_a_time_has_a_fraction_in_csv_only_where_one_is_needed(tmp_path, last):
    times = pd.to_datetime(["2025-06-01", last], format="ISO8601").as_unit("us")
    output.write_table(pd.DataFrame({"time": times}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[-1] == last


def test_a_csv_that_is_spelled_in_parts_has_every_row_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_PART_CELLS", 7)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    frame = pd.DataFrame({"id": [f"n,{k}" for k in range(50)], "p": [k / 8 for k in range(50)]})
    output.write_table(frame, tmp_path / "out.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), frame)
