"""Marks are stored data: the literals here must stay readable for ever."""

from ansible_collections.gpufleet.cloud.plugins.module_utils.model import marks
from ansible_collections.gpufleet.cloud.plugins.module_utils.model.cluster import Place, State, Unit
from hypothesis import given
from hypothesis import strategies as st

MARK = marks.Mark("train", "0ifieg0y", 12, 1_798_211_220)
LABELS = {
    "gpufleet-format": "1",
    "gpufleet-cluster": "train",
    "gpufleet-launch": "0ifieg0y",
    "gpufleet-rank": "12",
    "gpufleet-expires": "1798211220",
}
moments = st.integers(marks.EPOCH + 1, marks.EPOCH + 60 * 365 * 86400)


def test_format_1():
    assert MARK.packed(with_rank=True) == "train-g10ifieg0y0b2h7-12"
    assert marks.unpack("train-g10ifieg0y0b2h7-12", with_rank=True) == MARK
    assert marks.unpack("a-1-g10ifieg0y00000", with_rank=False) == marks.Mark("a-1", "0ifieg0y", 0, None)
    assert (MARK.labels(), marks.from_labels(LABELS)) == (LABELS, MARK)
    assert marks.launched_at(MARK.launch_id) == 1_798_182_376


def test_a_node_id_never_changes():
    assert Unit("i-1", MARK, Place("fluidstack"), State.RUNNING).node_ids == ["fluidstack-0ifieg0y-12-f105b1"]


def test_part_of_a_mark_is_no_mark():
    for name in (None, 7, "train", "train-g10ifieg0y0b2h7", "train-g10ifieg0y0b2h7-01", "train-g10ifieg0y0b2h7-1\n"):
        assert marks.unpack(name, with_rank=True) is None
    for missing in LABELS:
        assert marks.from_labels({key: value for key, value in LABELS.items() if key != missing}) is None
    assert marks.from_labels(None) is None


@given(st.from_regex(r"[a-z][a-z0-9-]{0,23}", fullmatch=True), moments, st.integers(0, 999), st.none() | moments)
def test_any_mark_survives_and_fits_forty_characters(name, launched, rank, expiry):
    mark = marks.Mark(name, marks.new_launch_id(launched), rank, expiry and marks.storable_expiry(expiry))
    assert marks.unpack(mark.packed(with_rank=True), with_rank=True) == mark == marks.from_labels(mark.labels())
    assert len(mark.packed(with_rank=False)) <= 40


@given(moments, st.integers(1, 10**6))
def test_launch_ids_sort_by_time(moment, later):
    assert marks.new_launch_id(moment) < marks.new_launch_id(moment + later)
