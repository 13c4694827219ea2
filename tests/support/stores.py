"""The data kept from earlier releases, and ways to look into a store."""

import hashlib
import shutil
from contextlib import closing
from pathlib import Path

from samevoice.daemon.store import Store

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIRST_RELEASE = FIXTURES / "0.1.0"
SMALL_MODEL = FIRST_RELEASE / "model"


def copy_of_store(folder, release=FIRST_RELEASE):
    return Path(shutil.copy(release / "voices.db", folder))


def records(location):
    with closing(Store(str(location))) as store:
        return list(store.records())


def summary(record):
    """All that a record of the first release holds, as plain data."""
    fields = "speaker", "state", "revision", "updated", "expires", "recordings", "speech_seconds"
    return {name: getattr(record.entry, name) for name in fields} | {
        "speech": [[kept.channel, kept.gender, _digest(kept.flac)] for kept in record.recordings],
        "voiceprints": {model: _digest(data) for model, data in record.voiceprints.items()},
        "groups": list(record.groups),
    }


def _digest(data):
    return hashlib.sha256(data).hexdigest()[:16]
