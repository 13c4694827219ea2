"""Kaldi's data folders: `wav.scp` and `utt2spk`, and perhaps `segments` and `spk2gender`."""

from pathlib import Path
from typing import cast

from samevoice.dsp.files import Excerpt
from samevoice.offline_train.clips import GENDERS, Clip, is_there, resolved, times
from samevoice.offline_train.tables import Row, read_columns
from samevoice.scoring.labels import Gender


def is_data_folder(folder: Path) -> bool:
    return (folder / "wav.scp").is_file()


def read_data_folder(folder: Path) -> list[Clip]:
    """A clip for each utterance, named by its id. A recording counts as a session."""

    def table(name: str, *columns: str, needed: bool = False) -> dict[str, Row]:
        rows = read_columns(folder / name, ["id", *columns]) if needed or (folder / name).exists() else []
        by_id = {row["id"]: row for row in rows}
        for row in rows:
            if by_id[row["id"]] is not row:
                raise row.error(f"the id {row['id']!r} comes twice")
        return by_id

    paths = {name: _path(row) for name, row in table("wav.scp", "path", needed=True).items()}
    segments, genders = table("segments", "recording", "start", "end"), table("spk2gender", "gender")
    clips = []
    for utterance, row in table("utt2spk", "speaker", needed=True).items():
        segment = segments.get(utterance)
        recording = segment["recording"] if segment else utterance
        if recording not in paths:
            raise row.error(f"neither wav.scp nor segments leads from {utterance!r} to a recording")
        if segment and segment.number("end") == -1:  # to the end of the recording
            del segment.cells["end"]
        excerpt = Excerpt(paths[recording], None, *times(segment)) if segment else Excerpt(paths[recording])
        gender = genders[row["speaker"]].choice("gender", GENDERS) if row["speaker"] in genders else None
        clips.append(Clip(row["speaker"], utterance, excerpt, recording, gender=cast(Gender | None, gender)))
    return clips


def _path(row: Row) -> Path:
    if row["path"].endswith("|") or row["path"].startswith("|"):
        raise row.error("this is a command, and samevoice never runs those; convert the audio and list plain paths")
    # Kaldi's relative paths start where its recipe is run, which is usually where the user is.
    beside = resolved(row["path"], row.file.parent)
    return beside if is_there(beside) else resolved(row["path"], Path())
