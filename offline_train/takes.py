"""Short takes of a speaker through each kind of channel, as recorded or simulated."""

import logging
from collections.abc import Iterator

import numpy as np

from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Audio
from samevoice.dsp.listener import WIDE_RATE, Listener
from samevoice.offline_train.augment import Augmenter, resampled
from samevoice.offline_train.plan import Speaker
from samevoice.scoring.hearing import Recording

log = logging.getLogger(__name__)

_AS_RECORDED = 0.5  # the share of takes through the source's own channel that are left as they are


class Takes:
    def __init__(self, speaker: Speaker, sessions: int, seed: int) -> None:
        """From the first `sessions` that can be read."""
        self.random = np.random.default_rng([seed, speaker.number])
        self._augmenter = Augmenter([], self.random)
        self._sessions: list[Recording] = []
        for clips in speaker.sessions[:sessions]:
            try:
                samples = np.concatenate([resampled(clip.excerpt.read(), WIDE_RATE).samples for clip in clips])
            except SamevoiceError as error:
                log.warning("Skipped %s", error)
                continue
            listener = Listener(WIDE_RATE)
            listener.push(samples, last=True)
            channel = clips[0].channel or ("mic" if listener.judge.band == "wide" else "tel")
            self._sessions.append(Recording(Audio(samples, WIDE_RATE), channel, clips[0].gender))

    def __len__(self) -> int:
        return len(self._sessions)

    def of(self, session: int, seconds: float) -> Iterator[Recording]:
        """A take through a telephone and, if the source allows, another through a microphone."""
        source = self._sessions[session]
        for channel in ("tel", "mic") if source.channel == "mic" else ("tel",):
            length = round(seconds * WIDE_RATE)
            start = self.random.integers(max(0, len(source.audio.samples) - length) + 1)
            audio = Audio(source.audio.samples[start : start + length], WIDE_RATE)
            if channel != source.channel or self.random.random() > _AS_RECORDED:
                audio = self._augmenter.telephone(audio) if channel == "tel" else self._augmenter.microphone(audio)
            yield Recording(audio, "tel" if channel == "tel" else "mic", source.gender)
