"""The trainer's settings."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from samevoice.scoring.system import Method

PRESETS = Path(__file__).parent / "presets"

Rank = Annotated[int, Meta(ge=0, le=1000)]
Iterations = Annotated[int, Meta(ge=1, le=100)]
CohortSize = Annotated[int, Meta(ge=8, le=10000)]


class SystemRecipe(Method, frozen=True, kw_only=True):
    hlda_dimensions: Annotated[int, Meta(ge=1)] | None = None
    gaussians: Annotated[int, Meta(ge=2, le=8192)]
    eigenvoices: Rank
    telephone_eigenchannels: Rank = 0
    microphone_eigenchannels: Rank = 0
    microphone_basis: Literal["stacked", "pooled"] = "stacked"
    relevance: Annotated[float, Meta(gt=0)] | None = None
    learn_residual: bool = True
    zt_norm: bool = True
    t_norm_voices: CohortSize = 200
    z_norm_recordings: CohortSize = 200

    def __post_init__(self) -> None:
        if self.band == "narrow" and self.features.high_hz > 4000:
            raise ValueError("a narrowband system's features must end by 4000 Hz")
        if (self.hlda_dimensions or 0) > self.features.dimensions:
            raise ValueError(f"hlda_dimensions cannot exceed the features' {self.features.dimensions}")
        if not (self.eigenvoices or self.learn_residual or self.relevance):
            raise ValueError("a voice needs eigenvoices, a learnt residual or a relevance factor")
        if self.scoring == "frames" and self.zt_norm:
            raise ValueError("scoring by frames needs zt_norm: false, since the cohorts keep only statistics")


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    credits: str = ""
    seed: int = 0
    speeds: Annotated[tuple[Annotated[float, Meta(ge=0.7, le=1.4)], ...], Meta(min_length=1)] = (1.0, 0.9, 1.1)
    copies: Annotated[int, Meta(ge=1, le=20)] = 1
    speaker_seconds: Annotated[float, Meta(ge=10, le=3600)] = 600
    gender_dependent: bool = False
    shrink_to_fit: bool = False
    ubm_iterations: Iterations = 8
    subspace_iterations: Iterations = 6
    systems: dict[Annotated[str, Meta(pattern=r"\A[a-z]+\Z")], SystemRecipe | None]

    @property
    def wanted(self) -> dict[str, SystemRecipe]:
        """The systems, but for those of the preset that a settings file has set to null."""
        return {name: system for name, system in self.systems.items() if system}
