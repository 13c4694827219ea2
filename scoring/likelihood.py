"""The likelihood ratio of a voice against the UBM, with the channel factors integrated out."""

from typing import Literal

import numpy as np

from samevoice.dsp.arrays import Floats, kernel
from samevoice.dsp.lanes import LANES, every, load, total
from samevoice.scoring.posterior import Posterior
from samevoice.scoring.projection import Sums

Form = Literal["integrate", "point", "linear"]


def log_likelihood_ratios(channel: Posterior, sums: Sums, form: Form = "integrate") -> Floats:
    """(recordings, voices): log p(X | s) - log p(X | UBM), each integrated over the channel factors.

        s' f  -  1/2 sum_c N[c] |s_c|^2  -  b' L^-1 a  +  1/2 b' L^-1 b

    where L = I + sum_c N[c] U_c' U_c, a = U' f and b = sum_c N[c] U_c' s_c. One factor of L serves every voice.
    For each voice, `sums` has b and then sum_c N[c] |s_c|^2 of the counts, and s' f of the first-order statistics.

    The `point` estimate x = L^-1 a drops the last term, and the `linear` form also drops the second.
    """
    by_voice, first = sums.of_counts.reshape(*sums.of_first.shape, -1), np.ascontiguousarray(sums.of_first)
    return _ratios(first, by_voice, channel.mean, channel.transposed_whitener, form != "linear", form == "integrate")


@kernel
def _ratios(
    first: Floats, by_voice: Floats, means: Floats, whiteners: Floats, curved: bool, integrated: bool
) -> Floats:
    ratios, rank = first.copy(), means.shape[1]
    for recording in range(len(ratios)):
        own, channel_factors, overlaps = ratios[recording], means[recording], by_voice[recording]
        for voice in range(len(own)):
            overlap, explained_by_channel = overlaps[voice], np.float32(0)
            for n in range(rank):
                explained_by_channel += overlap[n] * channel_factors[n]
            own[voice] -= curved * overlap[rank] / 2 + explained_by_channel
        if integrated:
            _add_half_squares(own, overlaps, whiteners[recording])
    return ratios


@kernel
def _add_half_squares(ratios: Floats, overlaps: Floats, transposed_whitener: Floats) -> None:
    """1/2 |W b|^2, for two voices at a time, so that each row of W' that is read serves both."""
    rank, width = transposed_whitener.shape
    for voice in range(0, len(ratios), 2):
        other = min(voice + 1, len(ratios) - 1)
        one, two = overlaps[voice], overlaps[other]
        for left in range(0, width, LANES):
            first = second = every(0)
            for n in range(min(rank, left + LANES)):
                row = load(transposed_whitener, n * width + left)
                first, second = first + every(one[n]) * row, second + every(two[n]) * row
            ratios[voice] += total(first * first) / 2
            ratios[other] += (other > voice) * total(second * second) / 2
