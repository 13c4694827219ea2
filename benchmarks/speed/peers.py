"""Finding the peers that install_peers.sh made, and running those that are Python libraries."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rows import Figure
from timing import run


class MissingPeer(Exception):
    pass


class Peers:
    def __init__(self, folder: Path | None, work: Path) -> None:
        self._folder, self._work = folder, work

    def program(self, peer: str, name: str) -> Path:
        if self._folder is None or not (self._folder / peer / ".installed").exists():
            raise MissingPeer(peer)
        return self._folder / peer / "bin" / name

    def ask(self, peer: str, job: str, **inputs: Any) -> dict[str, Any]:
        """Run a function of peer_NAME.py in the peer's own environment, on arrays."""
        python, file = self.program(peer, "python"), self._work / "inputs.npz"
        np.savez(file, **inputs)
        script = Path(__file__).with_name(f"peer_{peer.replace('-', '_')}.py")
        return dict(json.loads(run([python, script, job, file]).splitlines()[-1]))


def peer_figure(name: str, measure: Callable[[], Figure]) -> Figure:
    """A peer that is absent or broken costs only its own figure."""
    try:
        return measure()._replace(name=name)
    except MissingPeer:
        return Figure(None, name=name, fault="missing")
    except (RuntimeError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return Figure(None, name=name, fault="failed")
