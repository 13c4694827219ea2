"""The database of voices. It keeps bytes, and knows nothing of what a voiceprint is."""

import math
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, Literal

import msgspec
import sqlalchemy as sql
from msgspec import Meta

from samevoice.daemon.database import Database
from samevoice.daemon.requests import MAX_MEMBERS
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.group import draw
from samevoice.scoring.labels import Channel, Gender

FORMAT_VERSION = 1

_Time = Annotated[float, Meta(ge=0, le=2.5e11)]  # to the year 9892, so that it is always a date

_PAGE = 1000  # names

# Sorted by code point, as SQLite does, whatever the server's language.
_Key = sql.Text().with_variant(sql.Text(collation="C"), "postgresql")

_schema = sql.MetaData()
_format = sql.Table("samevoice_format", _schema, sql.Column("version", sql.Integer, primary_key=True))
_voices = sql.Table(
    "voices",
    _schema,
    sql.Column("speaker", _Key, primary_key=True),
    sql.Column("state", sql.Text, nullable=False),
    sql.Column("revision", sql.Text, nullable=False),
    sql.Column("updated", sql.Double, nullable=False),
    sql.Column("expires", sql.Double, index=True),
    sql.Column("recordings", sql.Integer, nullable=False),
    sql.Column("speech_seconds", sql.Double, nullable=False),
    sql.Column("draw", _Key, index=True),  # for choosing peers; null unless enrolled
)
_recordings = sql.Table(
    "recordings",
    _schema,
    sql.Column("speaker", _Key, primary_key=True),
    sql.Column("position", sql.Integer, primary_key=True),
    sql.Column("channel", sql.Text),
    sql.Column("gender", sql.Text),
    sql.Column("flac", sql.LargeBinary, nullable=False),
)
_voiceprints = sql.Table(
    "voiceprints",
    _schema,
    sql.Column("speaker", _Key, primary_key=True),
    sql.Column("model", _Key, primary_key=True),
    sql.Column("data", sql.LargeBinary, nullable=False),
)
_members = sql.Table(  # a group exists for as long as it has members
    "group_members",
    _schema,
    sql.Column("group_name", _Key, primary_key=True),
    sql.Column("speaker", _Key, primary_key=True, index=True),
)


class Entry(msgspec.Struct, frozen=True):
    """What is known of a name, apart from its biometric data."""

    speaker: str
    state: Literal["enrolled", "opted_out", "expired"]
    revision: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)  # changes whenever the voice does
    updated: _Time = msgspec.field(default_factory=time.time)
    expires: _Time | None = None
    recordings: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    speech_seconds: Annotated[float, Meta(ge=0, lt=1e9)] = 0.0


class KeptRecording(msgspec.Struct, frozen=True):
    channel: Channel | None  # as the user gave it
    flac: bytes
    gender: Gender | None = None


class Record(msgspec.Struct, frozen=True):
    """All that the store holds for one name."""

    entry: Entry
    recordings: Sequence[KeptRecording] = ()
    voiceprints: dict[str, bytes] = {}  # by model fingerprint
    groups: Sequence[str] = ()


class Store:
    def __init__(self, location: str) -> None:
        """Open the SQLite file or PostgreSQL URL, creating the tables if need be."""
        self._database = Database(location)
        self.path, self.name = self._database.path, self._database.name
        self._check_format()

    def close(self) -> None:
        self._database.close()

    def entries(self, after: str = "", limit: int | None = None) -> list[Entry]:
        return self._entries(_voices.select().where(_voices.c.speaker > after).order_by(_voices.c.speaker).limit(limit))

    def entries_of(self, speakers: Collection[str]) -> dict[str, Entry]:
        return {each.speaker: each for each in self._entries(_voices.select().where(_voices.c.speaker.in_(speakers)))}

    def lowest_draws(self, count: int) -> list[Entry]:
        drawn = _voices.select().where(_voices.c.draw.is_not(None), _unexpired())
        return self._entries(drawn.order_by(_voices.c.draw).limit(count))

    def voiceprints(self, entries: Collection[Entry], model: str) -> dict[Entry, bytes]:
        """In one query, for those of the entries that have one and have not changed since they were read."""
        wanted = {(entry.speaker, entry.revision): entry for entry in entries}
        query = (
            sql.select(_voices.c.speaker, _voices.c.revision, _voiceprints.c.data)
            .join(_voiceprints, _voices.c.speaker == _voiceprints.c.speaker)
            .where(_voices.c.speaker.in_([entry.speaker for entry in entries]), _voiceprints.c.model == model)
        )
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return {wanted[speaker, revision]: data for speaker, revision, data in rows if (speaker, revision) in wanted}

    def put_voiceprint(self, entry: Entry, model: str, data: bytes) -> None:
        """Does nothing if the voice has changed since `entry` was read."""
        with self._database.writing() as connection:
            if _is_current(connection, entry):
                connection.execute(_voiceprints.delete().filter_by(speaker=entry.speaker, model=model))
                connection.execute(_voiceprints.insert().values(speaker=entry.speaker, model=model, data=data))

    def records(self) -> Iterator[Record]:
        """Every name, each whole and as it is when its turn comes, so that others may write meanwhile."""
        after = ""
        while page := self.entries(after, _PAGE):
            after = page[-1].speaker
            for entry in page:
                record = self._record(entry)
                while not record and (changed := self.entries_of([entry.speaker]).get(entry.speaker)):
                    record = self._record(changed)
                if record:
                    yield record

    def record(self, entry: Entry) -> Record:
        if record := self._record(entry):
            return record
        raise _conflict(entry.speaker)

    def put(self, record: Record, replacing: Entry | None) -> None:
        """Write a name's record whole, unless someone has changed it since `replacing` was read.

        A voice that stays enrolled stays in its groups, and joins the record's.
        """
        speaker, enrolled = record.entry.speaker, record.entry.state == "enrolled"
        stays = enrolled and replacing is not None and replacing.state == "enrolled"
        with self._database.writing() as connection:
            if replacing and not _remove(connection, speaker, _unchanged(replacing), keep_groups=stays):
                raise _conflict(speaker)
            try:
                connection.execute(_insertion(record.entry))
            except sql.exc.IntegrityError as error:
                raise _conflict(speaker) from error
            for position, kept in enumerate(record.recordings):
                row = {"speaker": speaker, "position": position} | msgspec.structs.asdict(kept)
                connection.execute(_recordings.insert().values(row))
            for model, data in record.voiceprints.items():
                connection.execute(_voiceprints.insert().values(speaker=speaker, model=model, data=data))
            for group in record.groups if enrolled else ():
                _join(connection, group, [speaker])

    def remove(self, entry: Entry) -> None:
        with self._database.writing() as connection:
            if not _remove(connection, entry.speaker, _unchanged(entry)):
                raise _conflict(entry.speaker)

    def erase_expired(self, limit: int | None = None) -> list[str]:
        """Erase the speech and voiceprints of voices past their time, leaving the fact that they expired."""
        expires = _voices.c.expires
        lapsed = self._entries(_voices.select().where(expires <= time.time()).order_by(expires).limit(limit))
        if not lapsed:  # as nearly always, and then no writer is kept waiting
            return []
        erased = []
        with self._database.writing() as connection:
            for entry in lapsed:
                if _remove(connection, entry.speaker, _unchanged(entry)):
                    connection.execute(_insertion(Entry(entry.speaker, "expired")))
                    erased.append(entry.speaker)
        return erased

    def groups(self) -> dict[str, int]:
        """Each group's size."""
        name = _members.c.group_name
        with self._database.reading() as connection:
            rows = connection.execute(sql.select(name, sql.func.count()).group_by(name).order_by(name))
            return {row[0]: row[1] for row in rows}

    def members(self, group: str) -> list[Entry]:
        query = _voices.select().where(_voices.c.speaker.in_(_names_in(group))).order_by(_voices.c.speaker)
        return [entry for entry in self._entries(query) if entry.state == "enrolled"]

    def join(self, group: str, speakers: Collection[str]) -> int:
        """Returns the group's size, as `leave` does."""
        with self._database.writing() as connection:
            _join(connection, group, speakers)
            return _size(connection, group)

    def leave(self, group: str, speakers: Collection[str]) -> int:
        with self._database.writing() as connection:
            connection.execute(_members.delete().filter_by(group_name=group).where(_members.c.speaker.in_(speakers)))
            return _size(connection, group)

    def _entries(self, query: sql.Select[Any]) -> list[Entry]:
        with self._database.reading() as connection:
            rows = connection.execute(query.with_only_columns(*_voices.c[Entry.__struct_fields__])).all()
        entries, now = [Entry(*row) for row in rows], time.time()
        return [msgspec.structs.replace(e, state="expired") if e.expires and e.expires <= now else e for e in entries]

    def _record(self, entry: Entry) -> Record | None:
        """None if the voice has changed since `entry` was read."""
        if entry.state != "enrolled":
            return Record(entry)
        kept = _recordings.select().where(_recordings.c.speaker == entry.speaker).order_by(_recordings.c.position)
        prints = _voiceprints.select().where(_voiceprints.c.speaker == entry.speaker)
        with self._database.reading() as connection:
            recordings = [KeptRecording(row.channel, row.flac, row.gender) for row in connection.execute(kept)]
            voiceprints = {row.model: row.data for row in connection.execute(prints)}
            groups = connection.scalars(sql.select(_members.c.group_name).filter_by(speaker=entry.speaker)).all()
            return Record(entry, recordings, voiceprints, sorted(groups)) if _is_current(connection, entry) else None

    def _check_format(self) -> None:
        with self._database.reading() as connection:
            version = _version(connection)
        if version is None:
            with self._database.writing() as connection:
                if (version := _version(connection)) is None:  # another process may have been first
                    _schema.create_all(connection, checkfirst=False)  # a stranger's table of the same name is an error
                    connection.execute(_format.insert().values(version=(version := FORMAT_VERSION)))
        if version != FORMAT_VERSION:
            raise SamevoiceError("store", f"the store {self.name} has format {version}: upgrade samevoice to open it")


def _version(connection: sql.Connection) -> int | None:
    return connection.scalar(_format.select()) if _format.name in sql.inspect(connection).get_table_names() else None


def _insertion(entry: Entry) -> sql.Insert:
    lot = draw(entry.speaker) if entry.state == "enrolled" else None
    return _voices.insert().values(msgspec.structs.asdict(entry) | {"draw": lot})


def _unchanged(entry: Entry) -> sql.ColumnElement[bool]:
    return (_voices.c.speaker == entry.speaker) & (_voices.c.revision == entry.revision)


def _unexpired() -> sql.ColumnElement[bool]:
    return sql.func.coalesce(_voices.c.expires, math.inf) > time.time()  # an OR would invite the wrong index


def _is_current(connection: sql.Connection, entry: Entry) -> bool:
    return connection.execute(_voices.select().where(_unchanged(entry))).first() is not None


def _names_in(group: str) -> sql.Select[Any]:
    return sql.select(_members.c.speaker).filter_by(group_name=group)


def _size(connection: sql.Connection, group: str) -> int:
    members = _members.join(_voices, _voices.c.speaker == _members.c.speaker)
    query = sql.select(sql.func.count()).select_from(members).where(_members.c.group_name == group, _unexpired())
    return connection.execute(query).scalar_one()


def _join(connection: sql.Connection, group: str, speakers: Collection[str]) -> None:
    """Only those still enrolled, so that a voice just deleted leaves no membership for the next of its name."""
    speaker = _voices.c.speaker
    new = speaker.in_(speakers), _voices.c.state == "enrolled", speaker.not_in(_names_in(group))
    rows = sql.select(sql.literal(group, sql.Text), speaker).where(*new)
    connection.execute(_members.insert().from_select(["group_name", "speaker"], rows))
    if _size(connection, group) > MAX_MEMBERS:
        raise SamevoiceError("too_large", f"the group {group!r} would have more than {MAX_MEMBERS} members")


def _remove(
    connection: sql.Connection, speaker: str, condition: sql.ColumnElement[bool], *, keep_groups: bool = False
) -> bool:
    if not connection.execute(_voices.delete().where(condition)).rowcount:
        return False
    for table in (_recordings, _voiceprints) if keep_groups else (_recordings, _voiceprints, _members):
        connection.execute(table.delete().where(table.c.speaker == speaker))
    return True


def _conflict(speaker: str) -> SamevoiceError:
    return SamevoiceError("conflict", f"{speaker!r} was changed by someone else meanwhile; try again")
