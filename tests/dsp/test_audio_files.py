import os
import re
import shlex
import struct
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.io.wavfile
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support import clips
from support.fuzzing import damaged, many, value_or_refusal

from samevoice import Excerpt, SamevoiceError
from samevoice.dsp.encodings import decode
from samevoice.dsp.files import piped_blocks

LINDA, JOHN = (clips.audio(name).samples[:48000] for name in ("linda-call", "john-call"))
M4A = b"\0\0\0\x1cftypM4A \0\0\2\0M4A isomiso2" + bytes(100)


def saved(path, samples=LINDA, **options):
    soundfile.write(path, samples, 16000, **options)
    return path


def refusal(path):
    with pytest.raises(SamevoiceError) as caught:
        Excerpt(path, side=1).read()
    assert caught.value.code == "bad_audio" and str(path) in caught.value.message
    return caught.value.message


def command_in(message):
    return message.partition("Convert it first: ")[2]


def with_length(path, length):
    data = path.read_bytes()
    whole, audio = struct.pack("<I", min(length + 36, 2**32 - 1)), struct.pack("<I", length)
    path.write_bytes(data[:4] + whole + data[8:40] + audio + data[44:])
    return path


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "NIST"])
def test_a_file_that_was_cut_short_is_refused(form, tmp_path):
    path = saved(tmp_path / "clip", format=form)
    np.testing.assert_array_equal(Excerpt(path).read().samples, LINDA)
    path.write_bytes(path.read_bytes()[:-1000])
    assert "cut short" in refusal(path)


@pytest.mark.parametrize("length", [0xFFFFFFFF, 0x7FFFF000, 0x80000000, 0x7FFF0000, 2 * len(LINDA) + 44])
def test_a_wav_with_a_placeholder_or_miscounted_length_is_read_whole(length, tmp_path):
    excerpt = Excerpt(with_length(saved(tmp_path / "clip.wav"), length))
    np.testing.assert_array_equal(excerpt.read().samples, LINDA)
    assert excerpt.seconds() == 3


def test_a_wav_that_wrongly_says_it_is_empty_is_not_taken_for_silence(tmp_path):
    assert "more audio than its header says" in refusal(with_length(saved(tmp_path / "clip.wav"), 0))
    assert Excerpt(saved(tmp_path / "empty.wav", LINDA[:0])).read().seconds == 0


def test_flac_that_does_not_know_its_length_is_read_whole(tmp_path):
    data = bytearray(saved(tmp_path / "clip.flac").read_bytes())
    data[22:26] = bytes(4)  # the count of samples in STREAMINFO
    (tmp_path / "clip.flac").write_bytes(data)
    np.testing.assert_array_equal(Excerpt(tmp_path / "clip.flac").read().samples, LINDA)
    np.testing.assert_array_equal(Excerpt(tmp_path / "clip.flac", start=1, end=2).read().samples, LINDA[16000:32000])
    assert Excerpt(tmp_path / "clip.flac").seconds() == 3


@pytest.mark.parametrize(("name", "subtype"), [("clip.mp3", None), ("clip.ogg", "OPUS"), ("clip.wav", "GSM610")])
def test_reading_by_blocks_or_from_a_start_leaves_no_seams(name, subtype, tmp_path):
    path = saved(tmp_path / name, clips.audio("linda-call").samples[:96000], subtype=subtype)
    with soundfile.SoundFile(path) as file:
        whole = file.read(file.frames)
    np.testing.assert_allclose(Excerpt(path).read().samples, whole, atol=1e-6)
    assert np.corrcoef(Excerpt(path, start=2, end=5).read().samples, whole[32000:80000])[0, 1] > 0.95


def test_a_path_may_be_a_pipe(tmp_path):
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"), os.fdopen(writing, "wb") as pipe:
        pipe.write(with_length(saved(tmp_path / "clip.wav", LINDA[:16000]), 0xFFFFFFFF).read_bytes())
        pipe.close()
        np.testing.assert_array_equal(Excerpt(Path(f"/dev/fd/{reading}"), start=0.5).read().samples, LINDA[8000:16000])


def test_standard_input_is_checked_as_a_file_is(tmp_path):
    soundfile.write(tmp_path / "slow.wav", LINDA, 1)
    saved(tmp_path / "call.wav", np.column_stack((LINDA, JOHN)))
    for name, cause in [("slow.wav", "sample rate"), ("call.wav", "sides differ")]:
        refused = pytest.raises(SamevoiceError, match=f"standard input: .*{cause}")
        with refused, (tmp_path / name).open("rb") as file, piped_blocks(file.fileno(), None) as (_, blocks):
            list(blocks)


@pytest.mark.parametrize("delay", [3, 20, 150])
def test_one_voice_at_two_microphones_needs_no_side(delay, tmp_path):
    farther = np.roll(LINDA, delay) / 2 + np.random.default_rng(0).normal(0.1, 0.003, len(LINDA))
    path = saved(tmp_path / "room.wav", np.column_stack((farther, LINDA)))
    np.testing.assert_array_equal(Excerpt(path).read().samples, LINDA)


@pytest.mark.parametrize(
    "sides",
    [
        (LINDA, JOHN / 30),
        (LINDA + JOHN / 10, JOHN + LINDA / 10),
        (LINDA / 2 + 0.3, JOHN / 2 + 0.3),
        (LINDA, LINDA, JOHN),
    ],
    ids=["one is faint", "crosstalk", "a shared offset", "a third side"],
)
def test_two_parties_need_a_side(sides, tmp_path):
    with pytest.raises(SamevoiceError, match="--side"):
        Excerpt(saved(tmp_path / "call.wav", np.column_stack(sides))).read()


@pytest.mark.parametrize("name", ["memo.m4a", '-i it\'s $(a) "b"; {0} 李.m4a'])
def test_m4a_and_shortened_sphere_are_named_with_a_command_that_converts_them(name, tmp_path):
    path = tmp_path / name
    source, target = str(path), str(path.with_suffix(".wav"))
    path.write_bytes(M4A)
    assert "it is M4A" in refusal(path) and shlex.split(command_in(refusal(path))) == ["ffmpeg", "-i", source, target]
    fields = ["channel_count -i 1", "sample_rate -i 8000", "sample_coding -s27 ulaw,embedded-shorten-v2.00", "end_head"]
    path.write_bytes("\n".join(["NIST_1A", "   1024", *fields]).encode().ljust(1024) + b"ajkg")
    assert "SPHERE compressed with shorten" in refusal(path)
    assert shlex.split(command_in(refusal(path))) == ["sph2pipe", "-p", "-f", "wav", source, target]


@pytest.mark.rig
@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("it's a: $memo.wav", "-f ipod -movflags empty_moov", "M4A"),
        ("browser.webm", "-f webm", "WebM"),
        ("unindexed.mp3", "-ss 1.1 -af apad=pad_dur=5 -q:a 4 -f mp3", "more audio than its header says"),
    ],
)
def test_the_command_in_a_refusal_works(name, options, cause, tmp_path):
    with (tmp_path / name).open("wb") as file:
        subprocess.run(["ffmpeg", "-i", saved(tmp_path / "in.wav"), *options.split(), "-"], stdout=file, check=True)
    assert cause in refusal(tmp_path / name)
    command = command_in(refusal(tmp_path / name))
    subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, check=True)
    assert Excerpt(Path(shlex.split(command)[-1])).read().seconds > 2.9


@pytest.mark.corpus
def test_other_projects_test_files_are_read_as_they_read_them_or_refused(corpus):
    causes = {
        "1234Hz": "sample rate is 1234 Hz",
        r"early-eof\.": "cut short",
        "no-data|incomplete-chunk": "No 'data' chunk",
        "5S-(36|45|53|64)bit": "unimplemented format",
        "_shn": "shorten",
    }
    paths = [path for path in (corpus / "formats").rglob("*") if path.suffix in (".wav", ".sph")]
    assert len(paths) > 20
    for path in paths:
        if expected := [cause for name, cause in causes.items() if re.search(name, path.name)]:
            assert expected[0] in refusal(path)
            continue
        if "1byte-ulaw" in path.name:  # which SciPy does not read
            rate, values = 8000, decode(path.read_bytes().partition(b"data")[2][4:13], "ulaw")
        else:
            # sph2pipe made the WAV beside a SPHERE file, and the one with a wrong block size has a sound twin.
            twin = path.with_name(path.stem.removesuffix("-inconsistent") + ".wav")
            with warnings.catch_warnings(action="ignore"):
                rate, values = scipy.io.wavfile.read(twin)
        if values.dtype.kind != "f":
            full_scale = 2.0 ** (8 * values.itemsize - 1)
            values = values / full_scale - (values.dtype.kind == "u")
        for side, expected in enumerate(values.reshape(len(values), -1).T, 1):
            audio = Excerpt(path, side).read()
            assert audio.rate == rate
            np.testing.assert_allclose(audio.samples, expected, atol=1e-7, err_msg=path.name)


@many
@given(st.sampled_from(["WAV", "RF64", "AIFF", "NIST", "FLAC"]), st.data())
def test_a_damaged_file_gives_samples_or_a_refusal(scratch, form, data):
    path = saved(scratch / "clip", np.column_stack((LINDA[8000:8100], LINDA[8000:8100])), format=form)
    path.write_bytes(data.draw(damaged(path.read_bytes())))
    audio = value_or_refusal("bad_audio", Excerpt(path).read)
    assert audio is None or (audio.samples.ndim == 1 and np.isfinite(audio.samples).all())
