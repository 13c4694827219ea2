"""The results, and their two forms."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Figure(NamedTuple):
    value: float | None
    details: Mapping[str, Any] = {}
    name: str = "samevoice"
    fault: str | None = None  # why there is no value, or why it does not count


class Row(NamedTuple):
    job: str
    unit: str
    size: str  # exactly what both sides ran
    ours: Figure
    peer: Figure | None = None

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the peer."""
        if not (self.peer and self.peer.value and self.ours.value) or self.ours.fault:
            return None
        is_time = self.unit in ("s", "ms")
        return self.peer.value / self.ours.value if is_time else self.ours.value / self.peer.value

    def as_json(self) -> dict[str, Any]:
        sides = {"ours": self.ours._asdict(), "peer": self.peer and self.peer._asdict()}
        return self._asdict() | sides | {"ratio": self.ratio}


def as_text(rows: Sequence[Row]) -> str:
    """A Markdown table, then each row's size and details."""
    table = [["job", "unit", "ours", "peer", "ratio", "the peer is"]]
    for row in rows:
        against = [_cell(row.peer), _shown(row.ratio), row.peer.name] if row.peer else ["-"] * 3
        table.append([row.job, row.unit, _cell(row.ours), *against])
    columns = [(side, max(map(len, cells))) for side, cells in zip("<<>>><", zip(*table, strict=True), strict=True)]
    table.insert(1, ["-" * (width - 1) + (":" if side == ">" else "-") for side, width in columns])
    lines = []
    for cells in table:
        padded = (f"{cell:{side}{width}}" for cell, (side, width) in zip(cells, columns, strict=True))
        lines.append(f"| {' | '.join(padded)} |")
    lines.append("")
    for row in rows:
        lines.append(f"- {row.job}: {row.size}")
        for figure in (row.ours, row.peer):
            if figure and figure.details:
                details = ", ".join(f"{key} {_shown(value)}" for key, value in figure.details.items())
                lines.append(f"  - {figure.name}: {details}")
    return "\n".join(lines)


def _cell(figure: Figure) -> str:
    if figure.value is None:
        return figure.fault or "-"
    return _shown(figure.value) + (f" ({figure.fault})" if figure.fault else "")


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)
