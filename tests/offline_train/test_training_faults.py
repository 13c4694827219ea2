"""Kills, disks that refuse, and bad files."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import support
from support.daemons import COMMAND, run
from support.synthetic import speech
from support.training import fingerprint, write_least_run

from samevoice.cli.main import main
from samevoice.offline_train import trainer


@pytest.fixture(scope="module")
def least(tmp_path_factory):
    """The arguments of a small run, and the fingerprint that it gives."""
    folder = tmp_path_factory.mktemp("least")
    arguments = write_least_run(folder)
    assert main([*arguments, "--out", str(folder / "model")]) == 0
    return arguments, fingerprint(folder / "model")


def assert_explained(failure, *words):
    assert failure.returncode == 2
    assert "Traceback" not in failure.stderr
    assert all(word in failure.stderr for word in words), failure.stderr


def test_a_hundred_kills_leave_the_model_as_it_would_have_been(least, tmp_path):
    arguments, expected = least
    command = [sys.executable, "-m", "support.training_kills", tmp_path, *arguments]
    done = subprocess.run(command, cwd=Path(support.__file__).parents[1], capture_output=True, text=True, timeout=600)
    endings = json.loads(done.stdout.splitlines()[-1])
    assert set(endings) == {0, -signal.SIGKILL, -signal.SIGXFSZ}, done.stderr
    assert endings.count(-signal.SIGKILL) == 100
    assert {fingerprint(model) for model in tmp_path.iterdir()} == {expected}


def test_features_left_by_a_kill_in_the_last_moment_go_with_the_next_command(least, tmp_path, capsys):
    arguments = [*least[0], "--out", str(tmp_path)]
    assert main([*arguments, "--work", str(tmp_path / "unfinished")]) == 0
    assert main(arguments) == 2
    assert "already holds a model" in capsys.readouterr().err
    assert not (tmp_path / "unfinished").exists()
    assert fingerprint(tmp_path) == least[1]


def test_a_disk_without_room_is_explained_and_the_run_resumes(least, tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    arguments, work = [*least[0], "--work", str(tmp_path / "work"), "--out"], tmp_path / "work"
    assert_explained(run(*arguments, tmp_path / "first", text=True, preexec_fn=no_room), f"cannot write to {work}")
    assert [path.name for path in work.iterdir() if path.name != "lock"] == []
    assert main([*arguments, str(tmp_path / "first")]) == 0

    # Now all that is left to write is the model.
    out = tmp_path / "second"
    assert_explained(run(*arguments, out, text=True, preexec_fn=no_room), f"cannot write to {out}")
    assert not (out / "model.json").exists()
    assert main([*arguments, str(out)]) == 0
    assert fingerprint(tmp_path / "first") == fingerprint(out) == least[1]


def test_a_read_only_output_folder_is_refused_before_any_work(least, tmp_path):
    out, work = tmp_path / "out", tmp_path / "work"
    out.mkdir(0o500)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    arguments = [*least[0], "--out", str(out), "--work", str(work)]
    refusal = subprocess.run([*as_a_user, *COMMAND, *arguments], capture_output=True, text=True)
    assert_explained(refusal, f"cannot write to {out}: Permission denied")
    assert not work.exists()
    out.chmod(0o700)
    assert main(arguments) == 0


def test_a_damaged_work_file_is_named(least, tmp_path, capsys):
    arguments = [*least[0], "--work", str(tmp_path / "work"), "--out"]
    assert main([*arguments, str(tmp_path / "first")]) == 0
    damaged = next((tmp_path / "work").glob("ubm-*"))
    os.truncate(damaged, 100)
    assert main([*arguments, str(tmp_path / "second")]) == 2
    assert f"{damaged} is damaged" in capsys.readouterr().err
    damaged.unlink()
    assert main([*arguments, str(tmp_path / "second")]) == 0
    assert fingerprint(tmp_path / "second") == least[1]


def test_each_bad_file_is_named_once_and_the_run_goes_on(tmp_path, monkeypatch, capsys):
    arguments, corpus, noises = write_least_run(tmp_path), tmp_path / "corpus", tmp_path / "noises"
    noises.mkdir()
    voice, other = speech(0, 2, 8, 8000), speech(1, 2, 8, 8000)
    for folder, prefix in (corpus / "s0", "speech"), (noises, "noise"):
        (folder / f"{prefix}-text.wav").write_text("not audio")
        (folder / f"{prefix}-dangling.wav").symlink_to("nowhere")
        soundfile.write(folder / f"{prefix}-empty.wav", voice[:0], 8000)
        soundfile.write(folder / f"{prefix}-vanishing.wav", voice, 8000)
        soundfile.write(cut := folder / f"{prefix}-cut.flac", voice, 8000)
        os.truncate(cut, cut.stat().st_size // 2)
    soundfile.write(corpus / "s1/speech-two-sided.wav", np.stack((voice, other), axis=1), 8000)
    soundfile.write(corpus / "s2/speech-shrinking.wav", voice, 8000)
    bad = [path.name for pattern in ("*/*/speech-*", "*/noise-*") for path in tmp_path.glob(pattern)]
    shutil.copy(corpus / "s3/0.wav", noises / "good.wav")

    def once_the_files_have_been_found(*arguments, make_shards=trainer.make_shards):
        (corpus / "s0/speech-vanishing.wav").unlink()
        (noises / "noise-vanishing.wav").unlink()
        soundfile.write(corpus / "s2/speech-shrinking.wav", voice[:32000], 8000)
        return make_shards(*arguments)

    monkeypatch.setattr(trainer, "make_shards", once_the_files_have_been_found)
    assert main([*arguments, "--noise", str(noises), "--out", str(tmp_path / "model")]) == 0
    lines = capsys.readouterr().err.splitlines()
    assert len(bad) == 12
    assert {name: sum(name in line for line in lines) for name in bad} == dict.fromkeys(bad, 1)
