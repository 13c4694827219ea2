"""`kill -9` in the middle of writes to a store."""

import multiprocessing
import random
import time
from pathlib import Path

import sqlalchemy as sql

from samevoice.daemon.registry import Registry
from samevoice.daemon.settings import Settings
from samevoice.daemon.store import Store
from samevoice.dsp.files import Audio
from samevoice.models import open_model
from samevoice.scoring.hearing import Recording
from support.stores import SMALL_MODEL
from support.synthetic import speech

_NAMES = "ann", "bob", "cy"
_TAKES = [[Recording(Audio(speech(n, take, 3 / n, 8000), 8000)) for take in range(n)] for n in (1, 2)]


def kill_writers(location, kills):
    """Enrol, replace and delete in forked processes, until `kills` of them have died inside a write.

    After each death the store must hold either all of that change or none of it, and all of it if it was acknowledged.
    """
    model, settings, chance = open_model(SMALL_MODEL), Settings(store=str(location)), random.Random(0)
    registry = Registry(model, settings)
    whole = []
    for take in _TAKES:  # which also warms this process for its forks
        registry.enrol("ann", take, "replace", "test")
        whole.append(_contents(registry.store)["ann"])
    before, window = _contents(registry.store), 0.005

    for _ in range(10 * kills):
        registry.store.close()  # no connection may cross a fork
        name = chance.choice(_NAMES)
        others = [take for take in range(len(_TAKES)) if whole[take] != before.get(name)]
        take = None if name in before and chance.random() < 0.6 else chance.choice(others)
        after = {key: value for key, value in before.items() if key != name}
        after |= {} if take is None else {name: whole[take]}

        acknowledged = _killed_while_writing(model, settings, name, take, chance.uniform(0, window))
        inside = Path(f"{location}-journal").exists() if registry.store.path else not acknowledged
        # The moments spread over the whole write and a little beyond, however fast the machine is.
        window *= 0.8 if acknowledged else 1.05

        registry.store.leave("nobody", [])  # a write, which waits until the dead one's is settled
        before, allowed = _contents(registry.store), [after] if acknowledged else [before, after]
        assert before in allowed
        for each in before:
            assert registry.find(each).voice.prints
        if not (kills := kills - inside):
            registry.store.close()
            return
    raise AssertionError("too few kills landed inside a write")


def _contents(store: Store):
    return {each.entry.speaker: (each.entry.recordings, each.recordings, each.voiceprints) for each in store.records()}


def _killed_while_writing(model, settings, name, take, delay):
    """Whether the change was acknowledged first."""
    heard, tell = multiprocessing.Pipe(duplex=False)

    def announce(connection, cursor, statement, *_):
        if statement.startswith(("BEGIN", "SELECT pg_advisory")):
            tell.send("writing")

    def write():
        registry = Registry(model, settings)
        sql.event.listen(sql.Engine, "after_cursor_execute", announce)
        if take is None:
            registry.delete(name, "test")
        else:
            registry.enrol(name, _TAKES[take], "replace", "test")
        tell.send("done")
        time.sleep(60)

    writer = multiprocessing.get_context("fork").Process(target=write)
    with heard, tell:
        writer.start()
        try:
            assert heard.poll(60) and heard.recv() == "writing"
            time.sleep(delay)
        finally:
            writer.kill()
            writer.join()
        return heard.poll() and heard.recv() == "done"
