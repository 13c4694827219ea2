"""All that a model has made of one stream of audio. A file is a stream that arrives at once."""

from concurrent.futures import Executor
from dataclasses import dataclass

from samevoice.dsp.arrays import Floats
from samevoice.dsp.band import Band
from samevoice.dsp.features import extractor
from samevoice.dsp.files import Audio
from samevoice.dsp.filterbanks import filterbanks
from samevoice.dsp.listener import WIDE_RATE, Listener
from samevoice.dsp.replay import ReplayMatcher, Trace, Words
from samevoice.dsp.spectra import FRAMES_PER_SECOND
from samevoice.scoring.change import ChangeDetector
from samevoice.scoring.consultation import Consultation
from samevoice.scoring.evidence import Evidence, settle
from samevoice.scoring.labels import Channel, Gender, gender_of_pitch
from samevoice.scoring.model import Model

_PIECE_SECONDS = 30  # a long chunk is taken in pieces, which bounds the memory that it needs


@dataclass(frozen=True)
class Recording:
    audio: Audio
    channel: Channel | None = None  # overrides what the signal suggests
    gender: Gender | None = None


class Hearing:
    """A stream that might be wideband feeds both bands' systems, since the claimed voice may have only one."""

    def __init__(
        self,
        model: Model,
        rate: int,
        channel: Channel | None = None,
        gender: Gender | None = None,
        *,
        watched: bool = True,
        executor: Executor | None = None,
    ) -> None:
        """Unless `watched`, no change of speaker is looked for. A model's network runs on the `executor`, if any."""
        self.model, self._watched, self._executor = model, watched, executor
        self.consultation: Consultation | None = None
        self._listener = Listener(rate)
        self._channel, self._gender, self._piece = channel, gender, _PIECE_SECONDS * rate
        self.forget()

    def forget(self) -> None:
        """Drop the speech so far. What is known of the background noise stays."""
        rate = self._listener.rate
        names = self.model.names("narrow") + (self.model.names("wide") if rate == WIDE_RATE else [])
        possible: list[Channel] = [self._channel] if self._channel else ["tel", "mic"] if rate == WIDE_RATE else ["tel"]
        self._evidence: dict[tuple[str, Channel], Evidence] = {}
        for name in names:
            system = self.model.systems[name]
            for channel in possible:
                # Filtered features depend on the channel, which the signal shows only gradually: both are kept.
                shared = self._evidence.get((name, possible[0])) if system.settings.scoring != "features" else None
                self._evidence[name, channel] = shared or Evidence(
                    system, system.nearest(channel), ChangeDetector(system) if self._watched else None
                )
        self.all_evidence = list(dict.fromkeys(self._evidence.values()))
        kinds = {evidence.system.settings.features for evidence in self.all_evidence}
        self._extractors = {features: extractor(features, rate) for features in kinds}
        self.give_up()
        if self.model.network:
            self.consultation = Consultation(self.model, self.model.network, self._executor)
        self.trace = Trace()
        self._replay: tuple[Words, ReplayMatcher] | None = None
        self._speech_frames = 0

    def push(self, samples: Floats, *, last: bool = False) -> None:
        for start in range(0, max(1, len(samples)), self._piece):
            if start:
                settle(self.all_evidence)
                self.review()
            stop = start + self._piece
            spectra = self._listener.push(samples[start:stop], last=last and stop >= len(samples))
            self._speech_frames += len(spectra)
            if len(spectra):
                self.trace.push(spectra)
                if self.consultation:
                    self.consultation.push(filterbanks(spectra, self._listener.rate))
                frames = {features: stages.push(spectra) for features, stages in self._extractors.items()}
                for evidence in self.all_evidence:
                    evidence.push(frames[evidence.system.settings.features])

    def give_up(self) -> None:
        """Nothing more will be asked about the speech so far."""
        if self.consultation:
            self.consultation.give_up()

    def review(self) -> None:
        """Let the network check the speech that has become statistics."""
        if self.consultation:
            best = next(name for name in self.systems if self.model.systems[name].embeddings)
            self.consultation.review(best, self.evidence(best).changes)

    def evidence(self, system: str) -> Evidence:
        return self._evidence[system, self.channel]

    def replays(self, signature: Words) -> bool:
        """Whether this speech repeats some of the recordings that have this signature."""
        if self._replay is None or self._replay[0] is not signature:
            self._replay = signature, ReplayMatcher(self.trace, signature)
        return self._replay[1].is_replay()

    @property
    def speaker_changes(self) -> int:
        """As of the last score."""
        detector = self.evidence(self.systems[0]).changes
        return max(detector.changes if detector else 0, int(bool(self.consultation and self.consultation.changed)))

    @property
    def speech_seconds(self) -> float:
        return self._speech_frames / FRAMES_PER_SECOND

    @property
    def pause_seconds(self) -> float:
        return self._listener.pause_seconds

    @property
    def band(self) -> Band:
        return self._listener.judge.band

    @property
    def channel(self) -> Channel:
        return self._channel or ("mic" if self.band == "wide" else "tel")

    @property
    def gender(self) -> Gender:
        return self._gender or gender_of_pitch(self._listener.pitch_hz)

    @property
    def systems(self) -> list[str]:
        """The systems that can judge this audio, best first."""
        return self.model.preferred[self.band]


def hear(model: Model, recording: Recording, *, watched: bool = True) -> Hearing:
    hearing = Hearing(model, recording.audio.rate, recording.channel, recording.gender, watched=watched)
    hearing.push(recording.audio.samples, last=True)
    settle(hearing.all_evidence)
    return hearing
