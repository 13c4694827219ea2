"""bob.learn.em's side. It runs in that peer's environment.

Its steps are dense and of fixed length, so their cost does not depend on the values of V, U and d, which are its own
starting ones.
"""

import resource

import numpy as np
from answering import answer
from bob.learn.em import GMMMachine, GMMStats, JFAMachine
from timing import fastest, seconds_of

COUNT_FLOOR = 1e-3  # its M step inverts a matrix that is singular for a Gaussian that no frame touched


def machine_of(ranks: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> JFAMachine:
    ubm = GMMMachine(len(weights))
    ubm.weights, ubm.means, ubm.variances = (each.astype(np.float64) for each in (weights, means, variances))
    return JFAMachine(r_V=int(ranks[0]), r_U=int(ranks[1]), enroll_iterations=1, ubm=ubm)


def statistics_of(counts: np.ndarray, sums: np.ndarray) -> GMMStats:
    statistics = GMMStats(*sums.shape)
    statistics.n, statistics.sum_px = counts.astype(np.float64) + COUNT_FLOOR, sums.astype(np.float64)
    return statistics


def factor_pass(counts: np.ndarray, sums: np.ndarray, owners: np.ndarray, **model: np.ndarray) -> dict[str, float]:
    """`fit` also settles the factors between V, U and d. A long training pays that once, so it is left out."""
    machine, recordings, sizes = machine_of(**model), list(map(statistics_of, counts, sums)), np.bincount(owners)
    pooled = machine.initialize(recordings, owners, len(sizes))
    x, y, _ = machine.initialize_XYZ(sizes)
    steps = {
        "v_seconds": seconds_of(lambda: machine.m_step_v([machine.e_step_v(recordings, owners, sizes, *pooled)])),
        "u_seconds": seconds_of(lambda: machine.m_step_u([machine.e_step_u(recordings, owners, sizes, y)])),
        "d_seconds": seconds_of(lambda: machine.m_step_d([machine.e_step_d(recordings, owners, sizes, x, y, *pooled)])),
    }
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return steps | {"seconds": sum(steps.values()), "memory_mb": peak / 1e6}


def enrol_statistics(counts: np.ndarray, sums: np.ndarray, **model: np.ndarray) -> dict[str, float]:
    machine, recordings = machine_of(**model), list(map(statistics_of, counts, sums))
    return {"seconds": fastest(lambda: [machine.enroll([each]) for each in recordings], 2)}


def enrol_features(frames: np.ndarray, lengths: np.ndarray, **model: np.ndarray) -> dict[str, float]:
    machine, recordings = machine_of(**model), np.split(frames, lengths.cumsum()[:-1])
    return {"seconds": fastest(lambda: [machine.enroll_using_array(each) for each in recordings], 2)}


if __name__ == "__main__":
    answer("bob.learn.em", factor_pass, enrol_statistics, enrol_features)
