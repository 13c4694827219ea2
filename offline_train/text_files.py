"""Text files, in the encodings in which editors and spreadsheets save them."""

from pathlib import Path

import charset_normalizer

from samevoice.dsp.errors import SamevoiceError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, max_bytes: int, code: str) -> str:
    """A refusal has the error `code`."""
    try:
        with path.open("rb") as file:
            # A file's size refuses it unread, and a pipe has none.
            too_large = path.stat().st_size > max_bytes or len(data := file.read(max_bytes + 1)) > max_bytes
    except OSError as error:
        raise SamevoiceError(code, f"{path}: {error.strerror}") from error
    if too_large:
        raise SamevoiceError(code, f"{path} is too large: it may have {max_bytes:,} bytes")
    # With no chunk to judge, the first encoding that fits wins. Judging by language takes some UTF-8 for Windows-1252.
    text = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if text is None or "\0" in str(text):
        raise SamevoiceError(code, f"{path} is not plain text; save it in UTF-8, and a spreadsheet as CSV")
    return str(text)
