"""Runs the trials of the swap search side by side, with one result on any number of threads.

The trials of a batch all start from the same partition, each with a generator seeded by its number. They are
then committed in order. A trial is stale, and is dropped, if an earlier one of its batch has changed one of
its clusters. A thread that can already tell this does not run the trial, so a lone thread wastes nothing.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tasks import cancelled, claim, fetch_and_add, peek, poll, publish
from centroidal.backends.cpu.simd.vectors import maximum, minimum
from centroidal.backends.cpu.swaps.region import NO_CLUSTER, ClusterStats, Region, copy_cluster, make_clusters
from centroidal.backends.cpu.swaps.trials import (
    Partition,
    TrialSettings,
    choose_members,
    choose_removal,
    copy_back,
    cycles_to_choose,
    mark_settled,
    relink,
    run_descent,
)
from centroidal.backends.cpu.threads import SPINS

#: A batch has at most this many trials, one for every few clusters, whose results take at most so many bytes.
MOST_TRIALS, CLUSTERS_PER_TRIAL, RESULT_BYTES = 128, 2, 2**26
#: It has this many times as many as were not stale in the last, so that few are dropped.
GROWTH = 1.5
NO_TRIAL, NEVER = -1, 2**62
#: The counters, a cache line apart: the next trial to claim, the number finished, the batch's first and its
#: end, and the size of the next.
CLAIMED, DONE, FIRST, END, SIZE = 0, 8, 16, 17, 18
#: The totals: the cycles left, the change in cost, the batches run, and their trials that were not stale.
BUDGET, CHANGE, BATCHES, FRESH = range(4)
#: The columns of the results. A trial that was not run has no members, and one that failed has no rows.
MEMBERS, ROWS, GAIN, CYCLES = range(4)


@struct
class TrialBatch(NamedTuple):
    """What the threads share. The arrays from `finished` on have an entry for each trial of a batch."""

    seed: int
    counters: np.ndarray
    totals: np.ndarray
    finished: np.ndarray  # 1 more than the number of the last trial that finished in this place
    firsts: np.ndarray  # the unsettled cluster to descend around, or NO_CLUSTER for a swap
    results: np.ndarray
    members: np.ndarray
    clusters: ClusterStats
    rows: np.ndarray
    labels: np.ndarray


@struct
class View(NamedTuple):
    """What one thread has worked out about the present batch."""

    judged: np.ndarray  # the number of the first trial that it has not judged
    is_stale: np.ndarray  # for each trial
    changed_in: np.ndarray  # for each cluster, the first trial of the last batch that changed it


def make_trial_batch(region: Region, clusters: int, seed: int) -> TrialBatch:
    members, rows, columns = len(region.members), len(region.rows), region.source.columns
    affordable = RESULT_BYTES // (5 * rows + 8 * members * columns)
    trials = max(1, min(MOST_TRIALS, clusters // CLUSTERS_PER_TRIAL, affordable))
    counters = np.zeros(SIZE + 1, np.int64)
    counters[SIZE] = 1
    return TrialBatch(
        seed,
        counters,
        np.zeros(4),
        np.zeros(trials, np.int64),
        np.empty(trials, np.int32),
        np.empty((trials, 4)),
        np.empty((trials, members), np.int32),
        make_clusters(trials * members, columns),
        np.empty((trials, rows), np.int32),
        np.empty((trials, rows), np.int8),
    )


def make_view(clusters: int) -> View:
    return View(np.zeros(1, np.int64), np.zeros(MOST_TRIALS, np.int8), np.full(clusters, NO_TRIAL, np.int64))


@inline
def scramble(number: np.uint64) -> np.uint64:
    """SplitMix64's hash, which turns a trial's number into the state of its generator."""
    number = (number ^ number >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    number = (number ^ number >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return number ^ number >> np.uint64(31)


@inline
def open_batch(partition: Partition, batch: TrialBatch, first: int) -> None:
    """Give the first trials to unsettled clusters, and let the threads begin."""
    size, place = batch.counters[SIZE], 0
    for cluster in range(len(partition.heads) - 1, -1, -1):
        if partition.unsettled[cluster] and place < size:
            batch.firsts[place] = cluster
            place += 1
    for rest in range(place, size):
        batch.firsts[rest] = NO_CLUSTER
    batch.counters[FIRST] = first
    publish(batch.counters, END, first + size)


@kernel
def start_search(partition: Partition, batch: TrialBatch, budget: float) -> None:
    batch.totals[BUDGET], batch.totals[CHANGE] = budget, 0.0
    batch.counters[CLAIMED] = batch.counters[DONE]
    open_batch(partition, batch, batch.counters[DONE])


@inline
def has_changed(view: View, first: int, members: np.ndarray, count: int) -> bool:
    changed = False
    for member in range(count):
        changed |= view.changed_in[members[member]] == first
    return changed


@helper
def judge(batch: TrialBatch, view: View, first: int, end: int) -> None:
    """Find out which trials before `end` are stale, in order, as far as they have finished."""
    trial = maximum(view.judged[0], first)
    while trial < end and peek(batch.finished, trial - first) == trial + 1:
        place = trial - first
        count, members = int(batch.results[place, MEMBERS]), batch.members[place]
        view.is_stale[place] = count == 0 or has_changed(view, first, members, count)
        if batch.results[place, ROWS] > 0 and not view.is_stale[place]:
            for member in range(count):
                view.changed_in[members[member]] = first
        trial += 1
    view.judged[0] = trial


@inline
def run_trial(
    partition: Partition,
    region: Region,
    view: View,
    batch: TrialBatch,
    settings: TrialSettings,
    temperature: float,
    trial: int,
) -> None:
    """Run a trial of the present batch, unless it is known to be stale, and store its result."""
    first = batch.counters[FIRST]
    place = trial - first
    result, swap = batch.results[place], batch.firsts[place] == NO_CLUSTER
    partition.random[0] = scramble(np.uint64(batch.seed) + np.uint64(trial))
    cluster = choose_removal(partition, settings) if swap else batch.firsts[place]
    result[MEMBERS] = result[ROWS] = 0
    judge(batch, view, first, trial)
    if view.changed_in[cluster] == first:
        return
    members, donor = choose_members(partition, region, settings, cluster, swap)
    for member in range(members):
        if swap and partition.unsettled[region.members[member]]:
            return  # the gain of settling it would pass for that of the swap
    judge(batch, view, first, trial)
    if has_changed(view, first, region.members, members):
        return
    rows, change, spent = run_descent(partition, region, settings, members, donor, temperature)
    result[MEMBERS], result[ROWS], result[GAIN], result[CYCLES] = members, rows, -change, spent
    for member in range(members):
        batch.members[place, member] = region.members[member]
        if rows:
            copy_cluster(region.clusters, member, batch.clusters, place * len(region.members) + member)
    for at in range(rows):
        batch.rows[place, at], batch.labels[place, at] = region.rows[at], region.labels[at]


@inline
def commit_batch(
    partition: Partition, region: Region, view: View, batch: TrialBatch, precision: float
) -> None:
    """Keep the trials that succeeded and are not stale. Then open the next batch, if the budget allows."""
    first, end, columns = batch.counters[FIRST], batch.counters[END], region.source.columns
    judge(batch, view, first, end)
    fresh, spent = 0, 0.0
    for place in range(end - first):
        spent += cycles_to_choose(partition, columns) / (4 if view.is_stale[place] else 1)
        if view.is_stale[place]:
            continue
        result, members = batch.results[place], batch.members[place]
        count, rows = int(result[MEMBERS]), int(result[ROWS])
        fresh, spent = fresh + 1, spent + result[CYCLES]
        mark_settled(partition, members, count)
        if rows:
            copy_back(partition, columns, precision, batch.clusters, place * len(members), members, count)
            relink(partition, members, batch.rows[place], batch.labels[place], rows)
            batch.totals[CHANGE] -= result[GAIN]
    batch.totals[BUDGET] -= spent
    batch.totals[BATCHES] += 1
    batch.totals[FRESH] += fresh
    affordable = (end - first) * batch.totals[BUDGET] / spent
    batch.counters[SIZE] = int(maximum(minimum(GROWTH * fresh, affordable), 0.0) + 1)
    batch.counters[SIZE] = minimum(batch.counters[SIZE], len(batch.finished))
    if batch.totals[BUDGET] > 0:
        open_batch(partition, batch, end)
    else:
        publish(batch.counters, END, NEVER)


@kernel
def run_trials(
    counters: np.ndarray,
    partition: Partition,
    region: Region,
    view: View,
    batch: TrialBatch,
    settings: TrialSettings,
    temperature: float,
    trial: int,
) -> int:
    """Claim and run trials until the budget is spent, and return NO_TRIAL.

    If the batch of a claimed trial is long in coming, it returns that trial, to be called again with it.
    """
    if trial == NO_TRIAL:
        claim(counters)
        trial = fetch_and_add(batch.counters, CLAIMED)
    while not cancelled(counters):
        end = peek(batch.counters, END)
        for _ in range(SPINS):
            if trial < end:
                break
            end = poll(batch.counters, END)
        if trial >= end:
            return trial
        if end == NEVER:
            break
        run_trial(partition, region, view, batch, settings, temperature, trial)
        publish(batch.finished, trial - batch.counters[FIRST], trial + 1)
        if fetch_and_add(batch.counters, DONE) + 1 == end:
            commit_batch(partition, region, view, batch, settings.precision)
        trial = fetch_and_add(batch.counters, CLAIMED)
    return NO_TRIAL
