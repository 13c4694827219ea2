import numpy as np

from samevoice.offline_train.dataset import Part, spread_out
from samevoice.offline_train.pieces import PIECE
from samevoice.offline_train.workspace import Step
from samevoice.scoring.labels import CHANNELS


def part_with(folder, voices):
    """Each voice has four long pieces and a brief one for each channel, whose frames hold the voice's number."""
    rows = [(voice, channel, frames) for voice in voices for channel in (0, 1) for frames in (2, 10, 10, 10, 10)]
    pieces = np.zeros(len(rows), PIECE)
    pieces["voice"], pieces["channel"], pieces["frames"] = np.transpose(rows)
    pieces["start"] = np.cumsum(pieces["frames"]) - pieces["frames"]
    frames = np.repeat(pieces["voice"], pieces["frames"])[:, None].astype(np.float16)
    step = Step(folder, str(voices[0]))
    step.save({"pieces": pieces.view(np.int32), "frames": frames})
    return Part("eigenvoices", step)


def test_pieces_are_spread_evenly_over_the_voices_of_all_parts_and_brief_ones_come_last(tmp_path):
    parts = [part_with(tmp_path, voices) for voices in ([0], [1, 2, 3, 4], [5, 6])]
    pieces, runs = spread_out(parts, CHANNELS[1], 21, np.random.default_rng(0))
    assert len(pieces) == 21
    assert set(pieces["channel"]) == {1}
    assert set(np.bincount(pieces["voice"], minlength=7)) <= {2, 3, 4}
    assert [run.tolist() for run in runs] == [[[voice]] * 10 for voice in pieces["voice"]]
    assert len(spread_out(parts, CHANNELS[0], 100, np.random.default_rng(0))[0]) == 35
