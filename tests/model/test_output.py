import pandas as pd
import pytest

from gcnkit.model.output import write_table


@pytest.mark.parametrize("last", ["2025-06-23 17:18:32", "2025-06-23 17:18:32.250000"])
def test_a_time_has_a_fraction_in_csv_only_where_one_is_needed(tmp_path, last):
    times = pd.to_datetime(["2025-06-01", last], format="ISO8601").as_unit("us")
    write_table(pd.DataFrame({"time": times}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[-1] == last
