"""However a recording was saved, it is enrolled and decided on as the clean one is."""

import pytest
import soundfile
from support import clips

from samevoice import Verifier

# A name, a rate, libsndfile's subtype, a gain and an offset.
FORMS = [
    ("8-bit.wav", 16000, "PCM_U8", 1, 0),
    ("u-law.wav", 8000, "ULAW", 1, 0),
    ("24-bit.wav", 96000, "PCM_24", 1, 0),
    ("32-bit.wav", 11025, "PCM_32", 1, 0),
    ("unscaled.wav", 32000, "DOUBLE", 32768, 0),
    ("quiet.wav", 16000, "PCM_16", 0.01, 0),
    ("very-quiet.wav", 16000, "FLOAT", 1e-5, 0),
    ("offset.wav", 16000, "PCM_16", 0.4, 0.4),
    ("quiet-offset.flac", 44100, "PCM_24", 0.001, -0.5),
    ("clip.mp3", 44100, "MPEG_LAYER_III", 1, 0),
    ("vorbis.ogg", 22050, "VORBIS", 1, 0),
    ("opus.ogg", 48000, "OPUS", 1, 0),
    ("sphere.nist", 8000, "PCM_16", 1, 0),
]


@pytest.fixture(scope="module")
def verifier(scratch):
    """At the default rate, even clean narrowband copies of these synthetic voices lie on the threshold."""
    verifier = Verifier(store=scratch / "voices.db", false_accept_rate=0.05)
    verifier.enroll("linda", clips.audio("linda-enrol"))
    return verifier


@pytest.mark.parametrize(("name", "rate", "subtype", "gain", "offset"), FORMS, ids=[form[0] for form in FORMS])
def test_the_decision_is_that_of_a_clean_file(verifier, tmp_path, name, rate, subtype, gain, offset):
    def saved(clip):
        soundfile.write(tmp_path / f"{clip}-{name}", clips.audio(clip, rate).samples * gain + offset, rate, subtype)
        return tmp_path / f"{clip}-{name}"

    call = saved("linda-call")
    verifier.enroll(name, call)
    as_tests = [verifier.verify("linda", test) for test in (call, saved("john-call"))]
    as_enrolment = [verifier.verify(name, clips.audio(test)) for test in ("linda-enrol", "john-call")]
    verifier.delete(name)
    assert [verdict.decision for verdict in as_tests + as_enrolment] == ["accept", "reject"] * 2
