"""Whatever is typed, a parser gives a value or a clear refusal; and what it prints, it reads back."""

import time
from functools import partial

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base import values
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.model import gpus, marks, volumes
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import parse_spec
from hypothesis import given, settings
from hypothesis import strategies as st

PARSERS = {
    "accelerators": gpus.parse_accelerators,
    "memory": partial(values.size, "memory"),
    "cpus": values.cpus,
    "ttl": partial(values.duration, "ttl"),
    "ports": values.ports,
    "volumes": volumes.parse,
}
near_text = st.text("HhAx0189:.,-+ gGbtmd[]{}'\n\u0663\u212a", max_size=14)
scalars = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=8), near_text)
anything = st.one_of(scalars, st.lists(scalars, max_size=3), st.dictionaries(near_text, scalars, max_size=2))
models = st.sampled_from(["H100", "A100", "A10", "L4", "L40S", "RTX-A6000", "MI300X", "Z9000"])
some_gpus = st.builds(gpus.Gpu, models, st.sampled_from([None, 40, 80]), st.sampled_from([None, "SXM", "PCIE"]))
counts = st.sampled_from([0.125, 0.5, 1, 2, 8])
port_ranges = st.lists(st.tuples(st.integers(1, 65500), st.integers(0, 35)), max_size=6)


@pytest.mark.parametrize("option", PARSERS)
@given(value=anything)
def test_a_refusal_is_one_printable_line_that_names_the_option(option, value):
    try:
        PARSERS[option](value)
    except FleetError as error:
        api_error = (error.kind, str(error).startswith(option), str(error).isprintable())
        assert api_error == ("invalid", True, True)


@given(some_gpus, counts, st.sampled_from(["{name}:{count}", "{count}x{name}", " {name} : {count} "]), st.booleans())
def test_every_way_to_write_an_accelerator_means_the_same(gpu, count, way, is_lower):
    text = way.format(name=gpu, count=count)
    assert gpus.parse_accelerators(text.lower() if is_lower else text) == (gpus.Accelerator(gpu, count),)


@given(some_gpus, some_gpus, counts, counts)
def test_an_accelerator_matches_itself_and_never_another_model_or_count(one, other, count, other_count):
    assert gpus.Accelerator(one, count).matches(one, count)
    assert gpus.Accelerator(gpus.Gpu(one.model), count).matches(other, other_count) is (
        (one.model, count) == (other.model, other_count)
    )


@given(st.integers(1, 10**6), st.sampled_from([("", 1), ("GB", 1), ("gi", 1), (" TiB", 1024), ("mb", 1 / 1024)]))
def test_sizes(number, unit):
    assert values.size("memory", f"{number}{unit[0]}+") == values.Amount(number * unit[1], or_more=True)


@given(st.integers(0, 3000), st.integers(0, 99), st.integers(1, 999))
def test_durations_add_up(days, hours, minutes):
    assert values.duration("ttl", f"{days}d {hours}H{minutes}m") == ((days * 24 + hours) * 60 + minutes) * 60


@given(port_ranges)
def test_ports_keep_their_meaning_and_read_back(ranges):
    parsed = values.ports([f"{first}-{first + more}" for first, more in ranges])
    assert values.port_numbers(parsed) == sorted({first + step for first, more in ranges for step in range(more + 1)})
    assert values.ports(",".join(map(str, parsed))) == parsed


@settings(max_examples=200)
@given(st.one_of(st.text(max_size=30), st.text("ag1-09z", min_size=16, max_size=22)), st.booleans())
def test_a_name_is_a_mark_only_if_we_would_have_written_it(name, with_rank):
    mark = marks.unpack(name, with_rank=with_rank)
    assert mark is None or mark.packed(with_rank=with_rank) == name


@given(st.dictionaries(st.sampled_from(sorted(marks.Mark("a", "00000000").labels())), scalars), st.booleans())
def test_spoiled_labels_are_a_strangers_or_a_mark_that_can_be_shown(changes, as_text):
    spoiled = {key: str(value) if as_text else value for key, value in changes.items()}
    mark = marks.from_labels(marks.Mark("train", "0abcdefg").labels() | spoiled)
    if mark:
        assert 0 <= mark.rank < 1000
        assert mark.expires_at is None or time.gmtime(mark.expires_at).tm_year < 9999
        assert values.cluster_name(mark.cluster) == mark.cluster


@pytest.mark.parametrize(
    "requirement",
    [
        {"accelerators": ["H100"] * 100_000},
        {"accelerators": "H100," * 100_000},
        {"accelerators": "a" + " " * 100_000 + "!"},
        {"ports": list(range(1, 60_000))},
        {"infra": "gcp," * 100_000},
        {"ttl": "1m" * 100_000 + "!"},
        {"memory": "1" * 100_000},
        {"volumes": [{}] * 33},
        {"alternatives": [{}] * 17},
    ],
    ids=lambda requirement: next(iter(requirement)),
)
def test_input_past_a_limit_is_refused_at_once_and_briefly(requirement):
    started = time.process_time()
    with pytest.raises(FleetError) as caught:
        parse_spec(requirement, 0)
    assert (len(str(caught.value)) < 500, time.process_time() - started < 2) == (True, True)
