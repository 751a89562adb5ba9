from pathlib import Path

import pytest
from helpers import r2, smooth

import tfann


@pytest.fixture
def parts():
    frame = smooth(24_000).sort_values("y")
    Path("parts").mkdir()
    frame[:9000].to_csv("parts/1.csv", index=False)
    frame[9000:][["y", "c", "b", "a"]].to_parquet("parts/2.parquet")
    return frame


@pytest.mark.parametrize(
    "settings", [{"optimizer": "sgd", "batch_size": 64, "total_step": 3000}, {}], ids=str
)
def test_a_sorted_table_streams_and_fits(parts, settings):
    model, fresh = tfann.train("parts", cells_in_memory=20_000, **settings), smooth(seed=1)
    assert model.outcome["rows"] == 24_000 and "streamed" in " ".join(model.outcome["notes"])
    assert r2(model.predict(fresh), fresh.y) > 0.95
    assert model.fitted.schema.targets[0].high == parts.y.max()
    scores = model.validate("parts/*")
    assert scores["rows"] == 24_000
    assert scores["targets"]["y"]["r2"] == pytest.approx(r2(model.predict(parts), parts.y))


def test_full_batch_on_a_streamed_table_names_the_way_out(parts):
    with pytest.raises(tfann.TfannError, match="batch_size"):
        tfann.train("parts", cells_in_memory=20_000, optimizer="sgd")
