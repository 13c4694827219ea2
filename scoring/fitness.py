"""Whether a recording is fit to enrol from. No check uses a trained model, so they hold for every model."""

import numpy as np

from samevoice.dsp.arrays import Floats, Integers, kernel
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.features import FeatureSettings, extractor
from samevoice.dsp.files import Audio
from samevoice.dsp.listener import Listener
from samevoice.dsp.quality import clipped_share, level_db, signal_to_noise_db
from samevoice.dsp.spectra import FRAMES_PER_SECOND

MIN_SIGNAL_TO_NOISE_DB = 11
MAX_CLIPPED_SHARE = 0.08
MAX_DIVISION = 0.42

# A recording that is loud for some time and has next to no speech is noise, not silence.
_LOUD_DB, _LOUD_SECONDS, _HIDDEN_SHARE = -45, 3, 0.1
_MEASURABLE_SECONDS = 1  # of speech

_NARROW = FeatureSettings(low_hz=60, high_hz=3600, filters=40, cepstra=28, warp_seconds=None, deltas=0)
_WIDE = FeatureSettings(low_hz=60, high_hz=7600, filters=48, cepstra=28, warp_seconds=None, deltas=0)
_PIECE_SECONDS = 30  # heard at a time, which bounds the memory
_SOUNDS_PER_SECOND = 25
_FEWEST_SECONDS, _ENOUGH_SECONDS, _MOST_SECONDS = 8, 12, 40
_DOUBT = 0.01  # for each second short of enough
_SAME_PHRASE = 40  # sounds this close in time are alike whoever speaks


def check_fit_to_enrol(audio: Audio) -> None:
    """Raise `clipped`, `too_noisy` or `several_speakers`. A recording that merely lacks speech passes."""
    cepstra = speech_cepstra(audio)
    speech_seconds = len(cepstra) / FRAMES_PER_SECOND
    quieter = "record again somewhere quieter, or closer to the microphone"
    hidden = audio.seconds >= _LOUD_SECONDS and speech_seconds < min(_HIDDEN_SHARE * audio.seconds, _FEWEST_SECONDS)
    if hidden and level_db(audio) > _LOUD_DB:
        raise SamevoiceError("too_noisy", f"the recording is loud, but hardly any speech can be made out; {quieter}")
    if speech_seconds < _MEASURABLE_SECONDS:
        return
    if (share := clipped_share(audio)) > MAX_CLIPPED_SHARE:
        advice = "lower the input gain or move back from the microphone, and record again"
        raise SamevoiceError("clipped", f"about {share:.0%} of the samples are clipped; {advice}")
    if (ratio := signal_to_noise_db(audio)) < MIN_SIGNAL_TO_NOISE_DB:
        needs = f"enrolment needs {MIN_SIGNAL_TO_NOISE_DB} dB"
        raise SamevoiceError("too_noisy", f"the speech is {int(ratio)} dB above the noise and {needs}; {quieter}")
    if division(cepstra) > MAX_DIVISION:
        advice = "use a part in which one person speaks, in one place and in their usual voice"
        raise SamevoiceError("several_speakers", f"more than one person seems to speak in the recording; {advice}")


def speech_cepstra(audio: Audio) -> Floats:
    """(frames, cepstra), over the band that the recording really has. They are not warped, which would hide a voice."""
    listener = Listener(audio.rate)
    kinds = [_NARROW] + ([_WIDE] if listener.rate > 2 * _WIDE.high_hz else [])
    stages = [extractor(kind, listener.rate) for kind in kinds]
    pieces, size = [], _PIECE_SECONDS * audio.rate
    for start in range(0, max(1, len(audio.samples)), size):
        spectra = listener.push(audio.samples[start : start + size], last=start + size >= len(audio.samples))
        if len(spectra):
            pieces.append([stage.push(spectra)[:, :-1] for stage in stages])
    chosen = -1 if listener.judge.band == "wide" else 0
    return np.concatenate([np.empty((0, _NARROW.cepstra), np.float32), *(piece[chosen] for piece in pieces)])


def division(cepstra: Floats) -> float:
    """How cleanly the speech falls into two parts that do not sound like each other: up to 1, and 0 if it is brief.

    Each sound is linked to the two most like it elsewhere in the recording, and the links are counted between seconds.
    One person's links run everywhere, but two people's stay apart, which raises the second eigenvalue of the normalised
    counts. Varied speech raises the third as well, so the measure is `second - third / 2`.
    """
    total = len(cepstra) // FRAMES_PER_SECOND
    if total < _FEWEST_SECONDS:
        return 0.0
    seconds = np.linspace(0, total - 1, min(total, _MOST_SECONDS)).round().astype(np.int64)
    frames = cepstra[: total * FRAMES_PER_SECOND].reshape(total, FRAMES_PER_SECOND, -1)[seconds]
    sounds = frames.reshape(-1, FRAMES_PER_SECOND // _SOUNDS_PER_SECOND, cepstra.shape[1]).mean(axis=1)
    sounds = (sounds - sounds.mean(axis=0)) / (sounds.std(axis=0) + 1e-6) ** 0.7
    sounds /= np.linalg.norm(sounds, axis=1, keepdims=True) + 1e-6
    times = (seconds[:, None] * _SOUNDS_PER_SECOND + np.arange(_SOUNDS_PER_SECOND)).ravel()

    links = _links(sounds @ sounds.T.copy(), times)
    links += links.T
    scale = links.sum(axis=1) ** -0.5
    *_, third, second, _ = np.linalg.eigvalsh(links * scale * scale[:, None])
    return float(second - third / 2) - _DOUBT * max(0, _ENOUGH_SECONDS - total)


@kernel
def _links(likeness: Floats, times: Integers) -> Floats:
    """(seconds, seconds): how often a sound in one second has one of its two nearest in another."""
    links = np.zeros((len(times) // _SOUNDS_PER_SECOND, len(times) // _SOUNDS_PER_SECOND))
    for sound in range(len(times)):
        nearest, runner_up, best, second_best = 0, 0, -2.0, -2.0
        for other in range(len(times)):
            value = likeness[sound, other]
            if value > second_best and abs(times[other] - times[sound]) > _SAME_PHRASE:
                runner_up, second_best = other, value
                if value > best:
                    nearest, runner_up, best, second_best = other, nearest, value, best
        links[sound // _SOUNDS_PER_SECOND, nearest // _SOUNDS_PER_SECOND] += 1
        links[sound // _SOUNDS_PER_SECOND, runner_up // _SOUNDS_PER_SECOND] += 1
    return links
