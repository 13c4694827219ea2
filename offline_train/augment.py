"""Simulated rooms, microphones, handsets, codecs and noise, which stand in for sessions that a corpus lacks."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

from samevoice.dsp.arrays import Floats
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Audio, Excerpt
from samevoice.dsp.listener import NARROW_RATE
from samevoice.offline_train.corpus import audio_files

log = logging.getLogger(__name__)

_CODECS = ["ULAW", "ALAW", "GSM610", "GSM610", "G721_32", "NMS_ADPCM_16", "NMS_ADPCM_24"]
_NOISE_SECONDS = 60
_MAX_NOISES = 16  # held in memory at once


def noises_in(folder: Path) -> list[Excerpt]:
    if not (files := audio_files(folder)):
        raise SamevoiceError("bad_list", f"there is no audio in {folder}")
    return [Excerpt(path.absolute(), 1, end=_NOISE_SECONDS) for path in files]


def resampled(audio: Audio, rate: int, speed: float = 1.0) -> Audio:
    """A `speed` other than 1 moves pitch and formants together, which makes a plausible other speaker."""
    if audio.rate * speed == rate:
        return audio
    return Audio(soxr.resample(audio.samples, audio.rate * speed, rate), rate)


class Augmenter:
    def __init__(self, noises: Sequence[Excerpt], random: np.random.Generator) -> None:
        self._random = random
        self._noises = list(islice(_readable(noises[n] for n in random.permutation(len(noises))), _MAX_NOISES))

    def microphone(self, audio: Audio) -> Audio:
        """The same speech through another microphone, usually in another room and with noise."""
        response = self._equaliser(audio.rate, self._random.uniform(0, 90), audio.rate)
        if self._random.random() < 0.7:
            response = _filtered(self._room(audio.rate), response)
        samples = _filtered(audio.samples, response)
        if self._random.random() < 0.75:
            samples = self._with_noise(samples, audio.rate, self._random.uniform(5, 30))
        return Audio(samples, audio.rate)

    def telephone(self, audio: Audio) -> Audio:
        """The same speech through a handset and a codec; now and then a speakerphone."""
        samples = resampled(audio, NARROW_RATE).samples
        if self._random.random() < 0.15:
            samples = _filtered(samples, self._room(NARROW_RATE))
        if self._random.random() < 0.8:
            samples = self._with_noise(samples, NARROW_RATE, self._random.uniform(8, 35))
        band = self._random.uniform(100, 380), self._random.uniform(3200, 3900)
        samples = _filtered(samples, self._equaliser(NARROW_RATE, *band))
        # Some calls are quiet enough to meet the codec's noise, and some loud enough to clip.
        peak = 10 ** self._random.uniform(-1.2, 0.2)
        samples = (samples * (peak / (np.abs(samples).max() + 1e-20))).clip(-0.99, 0.99)
        coded = io.BytesIO()
        soundfile.write(coded, samples, NARROW_RATE, self._random.choice(_CODECS), format="WAV")
        coded.seek(0)
        return Audio(soundfile.read(coded, len(samples), dtype="float32")[0], NARROW_RATE)

    def _equaliser(self, rate: int, low_hz: float, high_hz: float) -> Floats:
        """The impulse response of a band-pass filter with a few dB of smooth ripple."""
        hertz = np.fft.rfftfreq(512, 1 / rate) + 1e-3
        knots = self._random.normal(0, self._random.uniform(1, 5), 8)
        decibels = np.interp(np.sqrt(hertz / hertz[-1]), np.linspace(0, 1, len(knots)), knots)
        roll_off = (1 + (low_hz / hertz) ** (2 * self._random.integers(2, 7))) * (1 + (hertz / high_hz) ** 40)
        response: Floats = np.fft.fftshift(np.fft.irfft(10 ** (decibels / 20) / np.sqrt(roll_off))) * np.hanning(512)
        return response

    def _room(self, rate: int) -> Floats:
        """An impulse response: the direct sound, a few early reflections and a decaying diffuse tail."""
        reverberation = self._random.uniform(0.15, 0.8)
        seconds = np.arange(int(reverberation * rate)) / rate
        tail = self._random.standard_normal(len(seconds)) * (seconds > self._random.uniform(0.002, 0.015))
        early = self._random.integers(rate // 500, rate // 20, 8)
        tail[early] += self._random.normal(0, 6, len(early))
        tail *= 10 ** (-3 * seconds / reverberation)
        response: Floats = tail * 10 ** (-self._random.uniform(-6, 12) / 20) / np.linalg.norm(tail)
        response[0] = 1
        return response

    def _with_noise(self, samples: Floats, rate: int, snr_db: float) -> Floats:
        if self._noises and self._random.random() < 0.75:
            source = self._noises[self._random.integers(len(self._noises))].samples
            noise = np.resize(np.roll(source, self._random.integers(len(source))), len(samples))
        else:
            noise = self._random.standard_normal(len(samples), np.float32)
            noise = scipy.signal.lfilter([1], [1, -self._random.uniform(0, 0.98)], noise)
        # A recording is used at whatever rate it is played and through a random filter, so a few noises become many.
        noise = _filtered(noise, self._equaliser(rate, 60, rate))
        gain = np.sqrt(np.mean(samples**2) / (np.mean(noise**2) + 1e-20)) * 10 ** (-snr_db / 20)
        noisy: Floats = samples + np.float32(gain) * noise
        return noisy


def _readable(noises: Iterable[Excerpt]) -> Iterator[Audio]:
    for noise in noises:
        try:
            audio = noise.read()
        except SamevoiceError as error:
            log.warning("Skipped the noise %s", error)
            continue
        if audio.samples.any():
            yield audio
        else:
            log.warning("Skipped the noise %s: it is silent", noise.path)


def _filtered(samples: Floats, response: Floats) -> Floats:
    filtered: Floats = scipy.signal.oaconvolve(samples.astype(np.float32), response.astype(np.float32))
    return filtered[: len(samples)]
