"""Groups that change by date."""

import pandas as pd
import pytest

import backtester
from tests.data.helpers import walk

PRICES = walk(140, "ABCD")


def test_groups_count_from_their_date_and_rerun(tmp_path, caplog):
    PRICES.to_csv(tmp_path / "prices.csv")
    (tmp_path / "groups.csv").write_text(
        "date,ticker,sector\n2024-03-15,A,X\n2024-03-15,B,Y\n2024-03-15,C,Y\n"
        "2024-05-15,A,Y\n2024-05-15,B,X\n2024-05-15,D,x\n"
    )
    config = {
        "folder": str(tmp_path),
        "data": {"prices": "prices.csv"},
        "window": {"frequency": "daily", "length": 20},
        "portfolio": {"groups": {"members": "groups.csv", "bounds": {"X": [0.9, 0.9]}}},
        "strategies": {"a": "sample"},
    }
    result = backtester.run(config, jobs=1)
    weights = result.weights.pivot(index="date", columns="asset", values="weight").fillna(0)
    assert weights.index[0] >= pd.Timestamp("2024-03-15")
    assert weights.loc[:"2024-05-14", "A"].tolist() == pytest.approx([0.9] * 2)
    assert weights.loc["2024-05-15":, ["B", "D"]].sum(axis=1).tolist() == pytest.approx([0.9] * 2)
    assert [each for each in caplog.messages if "no group" in each and "D" in each]
    result.save(tmp_path / "out")
    again = backtester.run(tmp_path / "out" / "resolved.yaml", jobs=1)
    pd.testing.assert_frame_equal(again.weights, result.weights)
