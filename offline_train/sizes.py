"""Whether a corpus can support the sizes that the settings ask for."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.plan import Shard
from samevoice.offline_train.recipe import Recipe

log = logging.getLogger(__name__)

_SECONDS_PER_GAUSSIAN = 10
_SECONDS_PER_EIGENCHANNEL = 20
_SECONDS_PER_COHORT_MEMBER = 10


def fitted(recipe: Recipe, shards: Sequence[Shard]) -> Recipe:
    """Shrink, or else refuse at once, what would otherwise fail or overfit an hour later."""
    speakers = [speaker for shard in shards if shard.role == "eigenvoices" for speaker in shard.speakers]
    share = 2 if recipe.gender_dependent else 1
    seconds = sum(speaker.seconds for speaker in speakers) / share
    channels, cohort = int(seconds / _SECONDS_PER_EIGENCHANNEL), max(8, int(seconds / _SECONDS_PER_COHORT_MEMBER))
    most = {
        "gaussians": max(2, int(seconds / _SECONDS_PER_GAUSSIAN)),
        "eigenvoices": len(speakers) * len(recipe.speeds) // (2 * share),
        "telephone_eigenchannels": channels,
        "microphone_eigenchannels": channels,
        "t_norm_voices": cohort,
        "z_norm_recordings": cohort,
    }
    lines, systems = [], {}
    for name, system in recipe.wanted.items():
        used = [key for key in most if system.zt_norm or "norm" not in key]
        if over := {key: most[key] for key in used if getattr(system, key) > most[key]}:
            lines += [f"  {name}:", *(f"    {key}: {size}" for key, size in over.items())]
            systems[name] = replace(system, **over)
    if not lines:
        return recipe
    left = f"{len(speakers)} speakers and {share * seconds / 60:.0f} min of audio are left once some are held out"
    sizes = "\n".join(["systems:", *lines])
    if not recipe.shrink_to_fit:
        advice = "Add speech, or save the following, which would fit, and pass it with --config"
        raise SamevoiceError("too_little_data", f"{left}: too little for these settings. {advice}:\n{sizes}")
    log.warning("%s, so these sizes are reduced to fit:\n%s", left, sizes)
    return replace(recipe, systems=recipe.systems | systems)
