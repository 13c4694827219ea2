"""Keep a small model, a store, its export and their scores from this release, for later releases to open.

    PYTHONPATH=tests python scripts/make_fixtures.py

Every voice is made up, by tests/support/synthetic.py. An earlier release's folder is never written again.
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

import soundfile
from support.stores import FIXTURES, summary
from support.synthetic import speech, write_corpus
from support.training import write_tiny_settings

from samevoice import Verifier
from samevoice.cli.main import main
from samevoice.daemon.archive import write_archive

WIDE, NARROW = 16000, 8000
CALLS = {"wide.flac": (100, WIDE), "narrow.flac": (101, NARROW)}  # by the speakers of ann and bob


def train(model: Path, work: Path) -> None:
    corpus, settings = write_corpus(work / "corpus", range(20)), write_tiny_settings(work / "tiny.yaml")
    if main(["train", str(corpus), "--out", str(model), "--config", str(settings), "--jobs", "1"]):
        raise SystemExit("training failed")


def fill(verifier: Verifier, forgetful: Verifier) -> None:
    """One of everything that a store can hold, and enough other voices to serve as peers."""
    verifier.enroll("ann", (speech(100, 0, 6), WIDE))
    takes = [(speech(101, take, 4, NARROW), NARROW) for take in (0, 1)]
    verifier.enroll("bob", *takes, channel="tel", gender="m", expire_days=36500)
    forgetful.enroll("Zoë 李", (speech(102, 0, 6), WIDE))
    for number in range(110, 122):
        forgetful.enroll(f"peer {number}", (speech(number, 0, 6), WIDE))
    verifier.add_to_group("home", "ann", "bob", "Zoë 李")
    verifier.add_to_group("work", "ann")
    verifier.opt_out("shy")
    forgetful.enroll("guest", (speech(103, 0, 6), WIDE), expire_days=1e-12)
    verifier.registry.erase_expired()


def make(folder: Path, work: Path) -> None:
    folder.mkdir(parents=True)
    train(folder / "model", work)
    places = {"model": folder / "model", "store": folder / "voices.db", "audit": work / "audit"}
    verifier = Verifier(**places)
    fill(verifier, Verifier(**places, keep_audio=False))
    write_archive(folder / "voices.export", verifier.registry.store.records())
    for name, (speaker, rate) in CALLS.items():
        soundfile.write(folder / name, speech(speaker, 9, 3, rate), rate)
    llrs = {
        call: {speaker: verifier.verify(speaker, folder / call).llr for speaker in ("ann", "bob", "Zoë 李")}
        for call in CALLS
    }
    recorded = {"llrs": llrs, "records": [summary(record) for record in verifier.registry.store.records()]}
    (folder / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(FIXTURES / version("samevoice"), Path(scratch))
