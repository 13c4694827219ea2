"""Tables with a header, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.text_files import read_text

_MAX_BYTES = 1 << 30
_TITLE_LINES = 50
_SEPARATORS = "\t,;| "
_NUMBER = re.compile(r"[+-]?(\d{1,30}([.,]\d{0,30})?|[.,]\d{1,30})([eE][+-]?\d{1,2})?")  # always finite
# A telephone number is not a formula. One that is guarded already gets another ', so that reading can take one off.
_FORMULA = re.compile(r"'*([=@]|[+-].*[(|!])", re.DOTALL)


class NoHeader(SamevoiceError):
    pass


@dataclass(frozen=True)
class Row:
    file: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        text = self.cells.get(column, "")
        return text if column == "path" else text.replace("\N{NO-BREAK SPACE}", " ")

    def error(self, problem: str) -> SamevoiceError:
        return SamevoiceError("bad_list", f"{self.file}, line {self.line}: {problem}")

    def required(self, column: str) -> str:
        if not self[column]:
            raise self.error(f"the {column} is empty")
        return self[column]

    def choice(self, column: str, meanings: dict[str, str]) -> str | None:
        if self[column] and self[column].lower() not in meanings:
            raise self.error(f"the {column} is {self[column][:40]!r}; it must be one of {', '.join(meanings)}")
        return meanings.get(self[column].lower())

    def number(self, column: str) -> float | None:
        text = self[column]
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise self.error(f"the {column} {text!r} could be thousands or decimals; write it with a point")
        if text and not _NUMBER.fullmatch(text):
            raise self.error(f"the {column} {text[:40]!r} is not a number")
        return float(text.replace(",", ".")) if text else None


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows below the first line that names the `required` columns. That line also shows the separator."""
    lines = _lines(path)
    for start, line in enumerate(lines[:_TITLE_LINES]):
        for separator in _SEPARATORS:
            [(_, names)] = _split(path, [line], start, separator, strict=False)  # it may not be this separator
            header = [name.lower() for name in names]
            if set(required) <= set(header):
                return _rows(path, header, _split(path, lines[start + 1 :], start + 1, separator, strict=True))
    raise NoHeader("bad_list", f"{path} needs a header line with the columns {' and '.join(required)}")


def read_columns(path: Path, columns: Sequence[str]) -> list[Row]:
    """Lines of words without a header, as Kaldi has them. The last column takes the rest of its line."""
    rows = []
    for number, line in enumerate(_lines(path), 1):
        if cells := line.strip().split(maxsplit=len(columns) - 1):
            rows.append(Row(path, number, dict(zip(columns, cells, strict=False))))
            if len(cells) < len(columns):
                raise rows[-1].error(f"expected {', '.join(columns)}")
    return rows


def _lines(path: Path) -> list[str]:
    return io.StringIO(read_text(path, _MAX_BYTES, "bad_list"), newline="").readlines()


def _split(path: Path, lines: list[str], skipped: int, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and cells. Unless `strict`, a stray quote swallows the rows that follow it."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = skipped + 1
    try:
        for cells in reader:
            yield number, [_unguarded(cell.strip()) for cell in cells]
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        advice = 'a cell that starts with " must end with one, and have any within it doubled'
        raise Row(path, number, {}).error(f"{error}; {advice}") from error


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _rows(path: Path, header: list[str], lines: Iterable[tuple[int, list[str]]]) -> list[Row]:
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise SamevoiceError("bad_list", f"{path} has the column {repeated[0]} twice")
    rows = []
    for number, cells in lines:
        row = Row(path, number, dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise row.error(f"it has {len(cells)} cells, and the header {len(header)}")
        if any(cells) and [cell.lower() for cell in cells] != header:
            rows.append(row)
    return rows


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Tab-separated, or comma-separated if the name ends in .csv. What a spreadsheet would run gets a leading '."""
    # The name of a file in a corpus need not be valid in any encoding.
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file, delimiter="," if path.suffix.lower() == ".csv" else "\t", lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row)
