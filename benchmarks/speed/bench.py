"""What a job is given."""

from argparse import Namespace
from functools import cached_property
from pathlib import Path

from kaldi import Kaldi
from material import Clip, read_clips
from peers import Peers
from product import Jfa, speech_features

from samevoice.dsp.arrays import Floats


class Bench:
    def __init__(self, options: Namespace, work: Path) -> None:
        self.options, self.work = options, work
        self.clips = read_clips(options.corpus, work)
        self.telephone = [clip for clip in self.clips if clip.channel == "tel"] or self.clips
        self.peers = Peers(options.peers, work)
        self.kaldi = Kaldi(self.peers, work)

    @cached_property
    def jfa(self) -> Jfa:
        return Jfa(self.options.model)

    def scaled(self, full: int, least: int = 2) -> int:
        return max(least, round(full * self.options.size))

    def features(self, clips: list[Clip]) -> list[Floats]:
        return [speech_features(clip.wav, self.jfa.features) for clip in clips]
