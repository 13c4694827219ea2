"""The sources' parsers on their own. Each source's own tests have those on cutting and reordering honest calls."""

import itertools
import json
import struct
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from support import clips
from support.fuzzing import altered, damaged, many, names
from support.telephony import media_events, message, twilio_start

from samevoice import SamevoiceError
from samevoice.daemon.sources.audiosocket import Messages
from samevoice.daemon.sources.reordering import Reorderer
from samevoice.daemon.sources.rtp_packets import ahead, is_rtcp, says_goodbye
from samevoice.daemon.sources.settings import WebSocketSettings
from samevoice.daemon.sources.websocket_dialects import Events, Media, RawPcm, Start
from samevoice.dsp.encodings import MAX_RATE, MIN_RATE

SETTINGS = WebSocketSettings(listen="")
JAMBONZ = {"callSid": "a", "sampleRate": 16000, "mixType": "stereo", "metadata": {"claim": "jo", "track": "outbound"}}
FRAMES = [twilio_start("a", claim="jo", false_accept_rate="0.01"), *media_events(b"abc"), JAMBONZ]
rates = st.integers(MIN_RATE, MAX_RATE)


@many
@given(
    damaged(message(1, bytes(16)) + 3 * message(0x10, b"abcd") + message(0)), st.lists(st.integers(1, 9), min_size=1)
)
def test_damaged_audiosocket_bytes_read_the_same_however_they_are_cut(wire, sizes):
    def read(chunks):
        parser = Messages()
        messages = [each for chunk in chunks for each in parser.push(chunk)]
        return [(kind, byte) for kind, payload in messages for byte in payload]

    assert read(clips.cut(wire, sizes)) == read([wire])


@given(st.lists(st.tuples(st.integers(200, 204), st.integers(1, 3), st.integers(0, 5)), min_size=1, max_size=5))
def test_a_goodbye_is_found_anywhere_in_compound_rtcp_and_only_from_its_source(parts):
    packets = (struct.pack(">BBHI", 0x81, kind, 1 + words, ssrc) + bytes(4 * words) for kind, ssrc, words in parts)
    datagram = b"".join(packets)
    assert is_rtcp(datagram)
    assert {ssrc for ssrc in (1, 2, 3) if says_goodbye(datagram, ssrc)} == {n for kind, n, _ in parts if kind == 203}


@given(st.sampled_from([16, 32]), st.data())
def test_a_counter_s_step_is_recovered_across_its_wrap(bits, data):
    start, step = (
        data.draw(st.integers(0, 2**bits - 1)),
        data.draw(st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)),
    )
    assert ahead((start + step) % 2**bits, start, bits) == step


@many
@given(st.lists(st.integers(-5, 40) | st.integers(), min_size=12))
def test_any_arrivals_come_out_rising_with_exact_gaps_and_few_held_back(numbers):
    order = Reorderer()
    released = [each for number in numbers for each in order.push(number, number)]
    held = order.flush()
    gaps, out = zip(*released, *held, strict=True)
    assert len(held) <= 10 and not order.waiting and out[-1] == max(numbers) and min(gaps) >= 0
    assert list(gaps[1:]) == [later - earlier - 1 for earlier, later in itertools.pairwise(out)]


@given(names, names, rates, st.binary(max_size=50), st.sampled_from(["inbound", "outbound"]))
def test_json_events_give_back_what_was_sent(call, claim, rate, audio, track):
    dialect = Events(SETTINGS, {})
    [start] = dialect.read(json.dumps(twilio_start(call, "audio/x-L16", rate, [track], claim=claim)))
    assert (*start[:4], start.parameters.claim) == (call, "s16le", rate, track, claim)
    said = [each for event in media_events(audio, track, 7) for each in dialect.read(json.dumps(event))]
    assert said == [Media(track, number, chunk) for number, chunk in enumerate(clips.cut(audio, [7]), 1)]


@given(names, rates, st.sampled_from(["query", "frame", "metadata"]))
def test_raw_pcm_takes_its_fields_from_any_of_their_places(claim, rate, place):
    fields = {"claim": claim, "sampleRate": str(rate)}
    frame = {"query": {}, "frame": fields, "metadata": {"metadata": fields}}[place]
    [start] = RawPcm(SETTINGS, fields if place == "query" else {}).read(json.dumps(frame))
    assert (start.parameters.claim, start.rate) == (claim, rate)


odd_frames = st.sampled_from(FRAMES).flatmap(
    lambda frame: altered(frame).map(json.dumps) | damaged(json.dumps(frame), ["[" * 5000, '"\\ud800"', "1e999"])
)


@many
@given(st.sampled_from([Events, RawPcm]), st.lists(odd_frames | st.binary(max_size=9), min_size=1, max_size=3))
def test_odd_frames_give_usable_sayings_or_a_refusal(kind, frames):
    dialect = kind(SETTINGS, {})
    with suppress(SamevoiceError, ValueError, RecursionError):  # the server ends the call with bad_message for these
        for said in (each for frame in frames for each in dialect.read(frame)):
            if isinstance(said, Start):
                assert MIN_RATE <= said.rate <= MAX_RATE and said.name != ""
            else:
                assert said == "stop" or (isinstance(said.data, bytes) and said.track in ("inbound", "outbound"))
