"""Speech that is kept: in the store, so that a new model can derive voiceprints again, and by a live stream, so that
its speaker can be enrolled from what they have already said."""

import io

import numpy as np
import soundfile
import soxr

from samevoice.daemon.store import KeptRecording
from samevoice.dsp.arrays import Floats
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Audio
from samevoice.dsp.listener import analysis_rate
from samevoice.scoring.hearing import Recording

_LIVE_SECONDS = 60
_TRAILING_SECONDS = 0.3


def compressed(recording: Recording) -> KeptRecording:
    audio = recording.audio
    rate = analysis_rate(audio.rate)
    samples = audio.samples if rate == audio.rate else soxr.resample(audio.samples, audio.rate, rate)
    file = io.BytesIO()
    soundfile.write(file, samples * (0.99 / np.abs(samples).max(initial=1e-20)), rate, "PCM_16", format="FLAC")
    return KeptRecording(recording.channel, file.getvalue(), recording.gender)


def restored(kept: KeptRecording) -> Recording:
    try:
        return Recording(Audio(*soundfile.read(io.BytesIO(kept.flac), dtype="float32")), kept.channel, kept.gender)
    except soundfile.SoundFileError as error:
        raise SamevoiceError(
            "needs_enrolment", "the voice's kept speech is damaged; enrol again with replace"
        ) from error


class LiveSpeech:
    """The first minute of a stream's audio, not counting its pauses. It stays in memory."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._chunks: list[Floats] = []
        self._room = _LIVE_SECONDS * rate
        self.speech_seconds = 0.0

    @property
    def full(self) -> bool:
        return self._room <= 0

    def offer(self, samples: Floats, speech_seconds: float, pause_seconds: float) -> None:
        if not self.full and pause_seconds < len(samples) / self._rate + _TRAILING_SECONDS:
            self._chunks.append(samples.clip(-6e4, 6e4).astype(np.float16))
            self._room -= len(samples)
            self.speech_seconds += speech_seconds

    def audio(self) -> Audio:
        return Audio(np.concatenate([np.empty(0), *self._chunks], dtype=np.float32), self._rate)
