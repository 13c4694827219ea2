import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.daemons import refused
from support.fuzzing import damaged, many, names, value_or_refusal

from samevoice.daemon.archive import read_archive, write_archive
from samevoice.daemon.store import Entry, KeptRecording, Record

times = st.floats(0, 4e9)
entries = st.builds(Entry, speaker=names, revision=names, updated=times, expires=st.none() | times)
records = st.builds(
    Record,
    entries,
    st.lists(st.builds(KeptRecording), max_size=2),
    st.dictionaries(names, st.binary(), max_size=2),
    st.lists(names, max_size=2),
)
RECORD = Record(Entry("jo", "enrolled", "r", 1.0), [KeptRecording("tel", b"fLaC")], {"model": b"print"}, ["staff"])


def archived(folder, records):
    (folder / "export").unlink(missing_ok=True)
    assert write_archive(folder / "export", records) == len(records)
    return (folder / "export").read_bytes()


def read(folder, data):
    (folder / "import").write_bytes(data)
    return list(read_archive(folder / "import"))


@given(st.lists(records, max_size=3), st.data())
def test_an_archive_reads_back_whole_and_any_cut_is_noticed(scratch, records, data):
    whole = archived(scratch, records)
    assert read(scratch, whole) == records
    with refused("bad_file"):
        read(scratch, whole[: data.draw(st.integers(0, len(whole) - 1))])


@many
@given(st.data())
def test_a_damaged_archive_is_refused_unless_its_records_are_intact(scratch, data):
    broken = data.draw(damaged(archived(scratch, [RECORD, RECORD]), [b"\xc1", b"\xd6\xff", b"\xc7\1\5", b"\x81\x90"]))
    assert value_or_refusal("bad_file", read, scratch, broken) in (None, [RECORD, RECORD])


def test_one_changed_byte_of_a_voiceprint_is_noticed(scratch):
    with refused("bad_file"):
        read(scratch, archived(scratch, [RECORD]).replace(b"\5print", b"\5paint"))


@pytest.mark.parametrize("wrap", [bytes, lambda body: msgpack.packb(b"\x81\xa1x" + body)], ids=["bare", "in a record"])
@pytest.mark.parametrize("body", [b"\x91" * 100_000, b"\xdd\xff\xff\xff\xff", b"\xc6\xff\xff\xff\xff"], ids=len)
def test_deep_nesting_and_huge_lengths_are_refused(scratch, body, wrap):
    with refused("bad_file"):
        read(scratch, msgpack.packb({"samevoice_voices": 1}) + wrap(body))
