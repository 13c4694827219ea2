"""A model with a speaker network: made by `calibrate`, and then used as any other."""

import hashlib
import http.server
import json
import os
import shutil
import sys
import threading
from concurrent.futures import Executor, Future
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import clips
from support.daemons import refused, run, running_daemon, until
from support.networks import write_network
from support.synthetic import speech, write_corpus

from samevoice import Verifier
from samevoice.cli.main import main
from samevoice.dsp.files import Audio
from samevoice.models import open_model
from samevoice.scoring import change, consultation
from samevoice.scoring.calibration import UNFAMILIAR_MARGIN
from samevoice.scoring.hearing import Hearing, Recording, hear
from samevoice.scoring.trials import Trial, judge
from samevoice.scoring.voice import enrol

RATE = 8000
BOTH, ALONE = ("jfa", "network"), ("jfa",)
NEVER_FIRM, ALWAYS_FIRM = (-1e9, 1e9), (0, 0)
ENROLMENT, CALL = speech(50, 0, 12, RATE), speech(50, 1, 40, RATE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("network")
    corpus, graph = write_corpus(root / "calls", range(24), seconds=10, rate=RATE), write_network(root / "tiny.onnx")
    assert main(["calibrate", str(corpus), "--embedder", str(graph), "--out", str(root / "model")]) == 0
    graph.unlink()  # the folder is whole without it
    return root / "model"


@pytest.fixture(scope="module")
def fused(folder):
    return open_model(folder)


@pytest.fixture(scope="module")
def voice(fused):
    return enrol(fused, [Recording(Audio(ENROLMENT, RATE))])


def with_fusion(model, **changes):
    entry = model.manifest.systems["narrow"]
    entry = msgspec.structs.replace(entry, fusion=msgspec.structs.replace(entry.fusion, **changes))
    return replace(model, manifest=msgspec.structs.replace(model.manifest, systems={"narrow": entry}))


class Counting(Executor):
    """Runs work at once or, while `held`, never."""

    def __init__(self):
        self.frames, self.held = [], False

    def submit(self, work):
        future = Future()
        self.frames.append(len(work.args[0]))
        if not self.held:
            future.set_result(work())
        return future


def look(hearing, voice, *, final=False):
    return judge([Trial(hearing, voice, 0.01, final)])[0]


def streamed(model, voice, samples, sizes=(RATE,), executor=None):
    hearing = Hearing(model, RATE, executor=executor)
    for chunk in clips.cut(samples, sizes):
        hearing.push(chunk)
        look(hearing, voice)
    hearing.push(samples[:0], last=True)
    return look(hearing, voice, final=True)


def test_it_tells_speakers_apart_with_both_scorers(folder):
    verifier, enrolment = Verifier(folder), (ENROLMENT, RATE)
    own, other = (verifier.compare(enrolment, (speech(speaker, 1, 10, RATE), RATE)) for speaker in (50, 51))
    assert own.scorers == other.scorers == BOTH
    assert own.llr > 0 > other.llr


def test_without_peers_a_fused_score_must_clear_the_network_s_larger_margin(fused, voice):
    def threshold(model):
        return look(hear(model, Recording(Audio(CALL[: 10 * RATE], RATE))), voice, final=True).threshold

    calibrations = fused.manifest.systems["narrow"].fusion.calibrations
    as_for_jfa = {
        pair: msgspec.structs.replace(each, unfamiliar_margin=UNFAMILIAR_MARGIN) for pair, each in calibrations.items()
    }
    assert threshold(fused) > threshold(with_fusion(fused, calibrations=as_for_jfa)) + 1


def test_a_band_that_the_recordings_lacked_is_scored_by_jfa_as_before(folder):
    pair = clips.path("linda-enrol"), clips.path("linda-call")
    after, before = Verifier(folder).compare(*pair), Verifier().compare(*pair)
    assert (after.scorers, after.llr, after.threshold) == (ALONE, before.llr, before.threshold)


@settings(max_examples=10)
@given(st.sampled_from([NEVER_FIRM, ALWAYS_FIRM]), st.floats(2, 40), st.lists(st.integers(3000, 90000), min_size=1))
def test_a_stream_ends_on_its_file_s_score(fused, voice, firm, seconds, sizes):
    model, samples = with_fusion(fused, firm=firm, other_speaker=-1e9), CALL[: round(seconds * RATE)]
    live, file = (
        streamed(model, voice, samples, sizes),
        look(hear(model, Recording(Audio(samples, RATE))), voice, final=True),
    )
    assert live.scorers == file.scorers == BOTH
    assert live.llr == pytest.approx(file.llr, abs=0.01)


def test_they_agree_too_when_jfa_finds_a_change(fused, voice):
    model = with_fusion(fused, other_speaker=-1e9)
    samples = np.concatenate((CALL[: 25 * RATE], speech(51, 1, 25, RATE)))
    live, file = streamed(model, voice, samples), look(hear(model, Recording(Audio(samples, RATE))), voice, final=True)
    assert live.reason == file.reason == "speaker_changed"
    assert live.llr == pytest.approx(file.llr, abs=0.01)


def test_the_network_is_asked_until_it_is_firm_and_then_only_now_and_then(fused, voice, monkeypatch):
    monkeypatch.setattr(change, "_SUSPICIOUS", 1e9)
    firm, unsure = Counting(), Counting()
    verdict = streamed(with_fusion(fused, firm=ALWAYS_FIRM, other_speaker=-1e9), voice, CALL, executor=firm)
    streamed(with_fusion(fused, firm=NEVER_FIRM, other_speaker=-1e9), voice, CALL, executor=unsure)
    assert 20 < verdict.speech_seconds < 40
    assert firm.frames == [200, 400, 800, 300]
    assert sum(unsure.frames) - sum(firm.frames) > 100 * (min(32, verdict.speech_seconds) - 9)


def test_late_in_a_call_a_change_takes_two_checks_in_a_row(fused, voice, monkeypatch):
    monkeypatch.setattr(change, "_BARS", {"narrow": 1e9})
    monkeypatch.setattr(consultation, "_CHECK_EVERY", 1000)
    distrustful = with_fusion(fused, other_speaker=1e9)

    def speech_until_the_change():
        hearing = Hearing(distrustful, RATE)
        for chunk in clips.cut(CALL, [RATE // 2]):
            hearing.push(chunk)
            if (verdict := look(hearing, voice)).reason == "speaker_changed":
                return verdict.speech_seconds

    assert speech_until_the_change() == pytest.approx(10, abs=0.6)
    monkeypatch.setattr(consultation, "_YOUNG", 500)
    assert speech_until_the_change() == pytest.approx(20, abs=0.6)


def test_the_network_confirms_a_change_that_jfa_only_suspects(fused, voice, monkeypatch):
    monkeypatch.setattr(change, "_BARS", {"narrow": 1e6})
    monkeypatch.setattr(change, "_SUSPICIOUS", 7e-6)
    takeover = np.concatenate((CALL[: 12 * RATE], speech(51, 1, 8, RATE)))
    assert streamed(fused, voice, CALL[: 20 * RATE]).reason != "speaker_changed"
    assert streamed(fused, voice, takeover).reason == "speaker_changed"
    monkeypatch.setattr(change, "_SUSPICIOUS", 1.0)
    assert streamed(fused, voice, takeover).reason != "speaker_changed"


def test_when_the_network_is_behind_the_score_is_jfa_s_own(fused, voice, model):
    executor = Counting()
    hearing = Hearing(fused, RATE, executor=executor)
    hearing.push(CALL[: 4 * RATE])
    assert look(hearing, voice).scorers == BOTH
    executor.held = True
    hearing.push(CALL[4 * RATE : 6 * RATE])
    assert 4 < hearing.speech_seconds < 6
    assert look(hearing, voice).scorers == BOTH  # its earlier opinion will do for a moment
    hearing.push(CALL[6 * RATE : 20 * RATE], last=True)
    plain = hear(model, Recording(Audio(CALL[: 20 * RATE], RATE))), enrol(model, [Recording(Audio(ENROLMENT, RATE))])
    for final in (False, True):
        found, expected = look(hearing, voice, final=final), look(*plain, final=final)
        assert found.scorers == ALONE
        assert (found.llr, found.threshold) == pytest.approx((expected.llr, expected.threshold), abs=0.01)


def test_a_stored_voice_gains_its_embedding_from_the_kept_speech(folder, tmp_path):
    Verifier(store=tmp_path / "voices.db").enroll("kim", (ENROLMENT, RATE))
    verifier, test = Verifier(folder, tmp_path / "voices.db"), (CALL[: 10 * RATE], RATE)
    verdict = verifier.verify("kim", test)
    assert verdict.scorers == BOTH
    assert verdict.llr == pytest.approx(verifier.compare((ENROLMENT, RATE), test).llr, abs=0.05)
    verifier.add_to_group("family", "kim")
    match = verifier.identify("family", test)
    assert (match.scorers, match.llr) == (BOTH, verdict.llr)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_daemon_waits_for_the_network_s_last_word(folder, workers):
    with running_daemon(model=str(folder), workers=workers) as daemon:
        client, verifier = daemon.client, Verifier(folder, daemon.settings["store"])
        client.enroll("kim", (ENROLMENT, RATE))
        for seconds in (3, 40):
            client.open("call", RATE, "f32le", claim="kim")
            client.audio("call", CALL[: seconds * RATE].tobytes())
            final, expected = client.close("call"), verifier.verify("kim", (CALL[: seconds * RATE], RATE))
            assert final["scorers"] == list(expected.scorers) == list(BOTH)
            assert final["llr"] == pytest.approx(expected.llr, abs=0.01)

        events = daemon.events("room")
        client.open("room", RATE, "f32le", claim="kim", utterances=True)
        client.audio("room", np.tile(np.concatenate((CALL[: 3 * RATE], np.zeros(2 * RATE, np.float32))), 2).tobytes())
        utterances = [until(events, "utterance")[-1] for _ in range(2)]
        assert [(each["utterance"], each["scorers"]) for each in utterances] == [(0, list(BOTH)), (1, list(BOTH))]


def test_an_altered_network_is_refused(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "copy")
    write_network(tmp_path / "copy" / "network.onnx", filters=79)
    with refused("bad_model"):
        open_model(tmp_path / "copy")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: write_network(path, filters=40), "takes feats tensor(float) ['B', 'T', 40]"),
        (lambda path: write_network(path, pooled=False), "gives (1, 333, 48)"),
        (lambda path: path.write_text("<html>"), "not an ONNX model"),
        (lambda path: None, "No such file"),
    ],
)
def test_a_model_of_another_shape_is_refused_before_any_work(tmp_path, capsys, make, cause):
    make(tmp_path / "other.onnx")
    corpus = write_corpus(tmp_path / "calls", [0], seconds=1)
    assert (
        main(["calibrate", str(corpus), "--embedder", str(tmp_path / "other.onnx"), "--out", str(tmp_path / "m")]) == 2
    )
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "m").exists()


def test_without_the_extra_the_error_says_what_to_install(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with refused("missing_extra"):
        open_model(folder)


def test_a_network_is_fetched_from_a_hub_by_name(tmp_path):
    graph = write_network(tmp_path / "tiny.onnx", filters=40).read_bytes()
    listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in ("README.md", "tiny.onnx")]

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            pages = {"/api/models/team/tiny/tree/main": json.dumps(listing).encode()}
            body = (pages | {"/team/tiny/resolve/main/tiny.onnx": graph}).get(self.path.split("?")[0], b"")
            self.send_response(200 if body else 404)
            marks = {"ETag": hashlib.sha256(body).hexdigest(), "X-Repo-Commit": "1" * 40}
            for name, value in (marks | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        places = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), "NO_PROXY": "*"}
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | places
        command = "calibrate", write_corpus(tmp_path / "calls", [0], seconds=1), "--out", tmp_path / "m", "--embedder"
        fetched, missing = (run(*command, name, env=env, text=True).stderr for name in ("team/tiny", "team/other"))
        hub.shutdown()
    assert "cannot use team/tiny as a speaker network: it takes feats tensor(float) ['B', 'T', 40]" in fetched
    assert "the Hugging Face hub did not give it" in missing
