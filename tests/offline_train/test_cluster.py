"""Training on a real Dask scheduler and worker processes, on loopback."""

import json
import operator
import os
import pickle
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial

import dask
import numpy as np
import pytest
import soundfile
import threadpoolctl
from support.daemons import COMMAND, refused, wait_until
from support.synthetic import speech
from support.training import fingerprint, write_least_run

from samevoice import SamevoiceError
from samevoice.cli.main import main
from samevoice.offline_train.cluster import connected
from samevoice.offline_train.parcels import Parcel, packed
from samevoice.offline_train.subspace import Subspace
from samevoice.offline_train.workers import Workers

IMPATIENT = {"distributed.comm.timeouts.connect": "2s"}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def started(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def dask_process(folder, *arguments):
    env = os.environ | {"OPENBLAS_NUM_THREADS": "2", "DASK_TEMPORARY_DIRECTORY": str(folder)}
    return started(sys.executable, "-m", "dask", *arguments, *LOOPBACK, cwd=folder, env=env, stderr=subprocess.DEVNULL)


@contextmanager
def running_cluster(folder, workers):
    """The scheduler's address, and the processes: the scheduler's first."""
    card = folder / "scheduler.json"
    with ExitStack() as stack:
        processes = [stack.enter_context(dask_process(folder, "scheduler", "--port", "0", "--scheduler-file", card))]
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        for _ in range(workers):
            processes.append(
                stack.enter_context(dask_process(folder, "worker", address, "--no-nanny", "--nthreads", "1"))
            )
        if workers:
            with connected(address, {}) as cluster:
                wait_until(lambda: cluster.size() == workers)
        yield address, processes


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("dask"), 2) as (address, _):
        yield address


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    folder = tmp_path_factory.mktemp("least")
    arguments = write_least_run(folder)
    sides = np.stack([speech(speaker, 2, 3, 8000) for speaker in (0, 1)], axis=1)
    soundfile.write(folder / "corpus/s0/two-sided.wav", sides, 8000)
    return arguments


def test_the_model_is_the_local_one_though_a_worker_is_killed_midway(arguments, tmp_path):
    assert main([*arguments, "--out", str(tmp_path / "local")]) == 0
    with running_cluster(tmp_path, 2) as (address, (_, doomed, _)):
        command = [*COMMAND, *arguments, "--out", "spread", "--scheduler", address]
        with started(*command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as training:
            wait_until(lambda: any(tmp_path.glob("spread/*/basis-*")) or training.poll() is not None)
            doomed.kill()
            assert not (tmp_path / "spread/model.json").exists()
            errors = training.communicate(timeout=120)[1]
    assert training.returncode == 0, errors
    assert errors.count("two-sided.wav") == 1
    assert fingerprint(tmp_path / "spread") == fingerprint(tmp_path / "local")


class Arrival:
    """Is unpacked as 0, and leaves the process's id in a file each time."""

    def __init__(self, log):
        self.log = log

    def __reduce__(self):
        return subprocess.call, (["sh", "-c", 'echo $PPID >> "$0"', str(self.log)],)


def test_what_tasks_share_reaches_each_worker_once(address, tmp_path):
    with connected(address, {}) as cluster:
        workers = Workers(cluster, lambda *_: None)
        assert workers.total("", partial(max, Arrival(tmp_path / "log")), range(20)) == 190
    arrivals = (tmp_path / "log").read_text().split()
    assert len(arrivals) == len(set(arrivals)) == 2


def test_workers_use_one_blas_thread_and_sum_in_order(address):
    with connected(address, {}) as cluster:
        workers = Workers(cluster, lambda *_: None)
        libraries = workers.total("", operator.call, [threadpoolctl.threadpool_info] * 2)
        assert {each["num_threads"] for each in libraries} == {1}
        assert workers.total("", str, range(10)) == "0123456789"


def test_derived_tables_do_not_travel():
    subspace = Subspace(np.random.default_rng(0).standard_normal((50, 20, 4), np.float32))
    assert len(packed(subspace)) < 1.1 * subspace.basis.nbytes
    np.testing.assert_array_equal(pickle.loads(packed(subspace)).basis, subspace.basis)


@pytest.mark.parametrize("unseen", ["the corpus", "the work folder"])
def test_files_that_workers_cannot_see_are_refused(address, arguments, tmp_path, monkeypatch, capsys, unseen):
    monkeypatch.chdir(tmp_path)
    own = "/proc/self/cwd"  # leads elsewhere in each process, as a path does on each machine
    (tmp_path / "corpus").symlink_to(arguments[1])
    corpus, out = (f"{own}/corpus", "out") if unseen == "the corpus" else ("corpus", f"{own}/out")
    assert main(["train", corpus, "--out", out, "--scheduler", address]) == 2
    assert f"cannot see {unseen} ({own}/" in capsys.readouterr().err


def test_a_worker_that_joins_late_without_the_files_stops_the_run(tmp_path):
    with refused("cluster"):
        Parcel(packed(abs), {"the corpus": [tmp_path / "gone"]}).run(packed(-1))
    assert Parcel(packed(abs), {"the corpus": [tmp_path / "gone", tmp_path]}).run(packed(-1)).result == 1


def test_a_scheduler_that_is_not_there_or_has_no_workers_is_explained(arguments, tmp_path, capsys):
    def complaint(address):
        with dask.config.set(IMPATIENT):
            assert main([*arguments, "--out", str(tmp_path / "out"), "--scheduler", address]) == 2
        errors = capsys.readouterr().err
        assert "Traceback" not in errors
        return errors

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "cannot reach a Dask scheduler" in complaint(f"127.0.0.1:{closed.getsockname()[1]}")
    with running_cluster(tmp_path, 0) as (address, _):
        assert "the scheduler has no workers" in complaint(address)


def test_a_scheduler_that_dies_is_explained(tmp_path):
    with (
        running_cluster(tmp_path, 1) as (address, (scheduler, _)),
        dask.config.set(IMPATIENT),
        pytest.raises(SamevoiceError, match="lost the scheduler"),
        connected(address, {}) as cluster,
    ):
        Workers(cluster, lambda _, done, __: done == 3 and scheduler.kill()).total("", abs, range(1000))


def test_without_dask_the_extra_is_named(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "samevoice.offline_train.cluster")
    assert main([*arguments, "--out", str(tmp_path), "--scheduler", "unused"]) == 2
    assert "pip install '.[dask]'" in capsys.readouterr().err
