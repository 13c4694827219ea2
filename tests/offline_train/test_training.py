import json
import subprocess

import pytest
import yaml
from support import clips
from support.daemons import COMMAND, refused, run, wait_until
from support.synthetic import speech, write_corpus
from support.training import fingerprint, write_tiny_settings

from samevoice import Verifier


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A corpus with one broken file, its settings, and the model `whole` that they give."""
    folder = tmp_path_factory.mktemp("training")
    write_corpus(folder / "corpus", range(20))
    (folder / "corpus/s3/broken.wav").write_text("not audio")
    write_tiny_settings(folder / "tiny.yaml")
    done = run("train", "corpus", "--out", "whole", "--config", "tiny.yaml", cwd=folder, text=True)
    assert done.returncode == 0, done.stderr
    assert "broken.wav" in done.stderr
    return folder


@pytest.mark.parametrize("rate", [8000, 16000])
def test_a_trained_model_tells_new_speakers_apart(folder, rate):
    verifier = Verifier(folder / "whole")
    for speaker in range(100, 104):
        enrolment = speech(speaker, 0, 15, rate), rate
        llrs = {other: verifier.compare(enrolment, (speech(other, 1, 8, rate), rate)).llr for other in range(100, 104)}
        assert max(llrs, key=llrs.get) == speaker


def test_a_killed_run_resumes_to_the_same_model_on_any_number_of_cores(folder):
    arguments = ["train", "corpus", "--out", "resumed", "--config", "tiny.yaml", "--jobs", "1"]
    with subprocess.Popen([*COMMAND, *arguments], cwd=folder, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: any((folder / "resumed").glob("*/statistics-*")))
        process.kill()
    assert not (folder / "resumed/model.json").exists()
    features = next((folder / "resumed").glob("*/features-*"))
    stamp = features.stat().st_mtime_ns
    assert run(*arguments, "--work", features.parent, cwd=folder).returncode == 0
    assert features.stat().st_mtime_ns == stamp
    assert fingerprint(folder / "resumed") == fingerprint(folder / "whole")


def test_the_model_folder_keeps_no_features_and_no_paths(folder):
    assert {path.name for path in (folder / "whole").iterdir()} == {
        "model.json",
        "narrow.safetensors",
        "wide.safetensors",
    }
    assert str(folder) not in (folder / "whole/model.json").read_text()


def test_the_starter_s_sizes_shrink_to_a_small_corpus_or_are_refused_with_settings_that_fit(tmp_path):
    write_corpus(tmp_path / "calls", range(12), sessions=1, seconds=16, rate=8000)
    (tmp_path / "strict.yaml").write_text("shrink_to_fit: false")
    refusal = run("train", "calls", "--out", "model", "--config", "strict.yaml", cwd=tmp_path, text=True)
    assert refusal.returncode == 2
    advice = refusal.stderr[refusal.stderr.index("systems:") :]
    done = run("train", "calls", "--out", "model", "--json", cwd=tmp_path, text=True)
    assert advice in done.stderr
    assert list(json.loads(done.stdout)["systems"]) == ["narrow"]
    used = json.loads((tmp_path / "model/model.json").read_text())["training"]["settings"]["systems"]["narrow"]
    assert yaml.safe_load(advice)["systems"]["narrow"].items() <= used.items()
    assert Verifier(tmp_path / "model").compare(clips.path("linda-enrol"), clips.path("linda-call")).llr is not None


def test_voices_outlive_their_model_if_their_speech_was_kept(folder):
    Verifier().enroll("kept", clips.path("linda-enrol"))
    Verifier(keep_audio=False).enroll("not kept", clips.path("linda-enrol"))
    later = Verifier(folder / "whole")
    expected = later.compare(clips.path("linda-enrol"), clips.path("linda-call"))
    assert later.verify("kept", clips.path("linda-call")).llr == pytest.approx(expected.llr, abs=0.2)
    with refused("needs_enrolment"):
        later.verify("not kept", clips.path("linda-call"))
    assert Verifier().verify("not kept", clips.path("linda-call")).decision == "accept"
