"""`fit` and `predict` for tables that are read in pieces. All rows are clustered; a sample explains them."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from centroidal.core.errors import InputError
from centroidal.fitting.apply import Centres
from centroidal.io.reading.chunks import decoded_size
from centroidal.io.table import ReadOptions, Table
from centroidal.io.writing.write import Labelled, write_parts
from centroidal.tables.checkpoint import Checkpoint
from centroidal.tables.columns.plan import ColumnOptions
from centroidal.tables.columns.prepare import Prepared, apply_plan
from centroidal.tables.engine import Progress, run_engine
from centroidal.tables.fit import TableClustering, as_model, cautions_about, resolve_settings
from centroidal.tables.large.pieces import glance, plan_from
from centroidal.tables.large.readers import ClusterReader, LocalReader, connected
from centroidal.tables.model import Assignment, Counts, TableModel
from centroidal.tables.options import FitOptions, refuse_clashes

#: About how much of the table is kept, to choose columns and k, and to describe the clusters.
SAMPLE_BYTES = 2**24
#: Each piece may have notes of its own.
NOTES_KEPT = 12


def combined(prepared: Prepared, filled: Iterable[dict[str, int]], notes: Iterable[str]) -> Prepared:
    counts = sum(map(Counter, filled), Counter[str]())
    return replace(prepared, filled=dict(counts), notes=tuple(dict.fromkeys(notes))[:NOTES_KEPT])


@dataclass(frozen=True, eq=False, repr=False)
class LargeClustering(TableClustering):
    """Its table and per-row arrays are the sample's. Its clustering and counts are of all rows."""

    whole: Counts
    reader: LocalReader

    @property
    def counts(self) -> Counts:
        return self.whole

    def report(self, path: str | Path) -> None:
        sizes = np.bincount(self.kept_labels, minlength=self.k)
        found = self.clustering._replace(labels=self.kept_labels, sizes=sizes)
        TableClustering.report(replace(self, clustering=found), path)

    def write(self, path: str | Path) -> None:
        write_parts(path, self._parts())

    def _parts(self) -> Iterator[Labelled]:
        done, fitted = 0, self.clustering.labels
        for table, prepared in self.reader.each(lambda table: (table, apply_plan(self.model.plan, table))):
            rows, n_jobs = prepared.features, self.settings.n_jobs
            # Only the fit knows labels under size limits. Those on Dask are cheaper to work out again.
            labels = (
                fitted[done : done + len(rows)]
                if isinstance(fitted, np.ndarray)
                else self.model.labels(rows, n_jobs)
            )
            yield Labelled(
                table, labels, self.model.centres(n_jobs).distances_to(rows, labels), prepared.mask
            )
            done += len(rows)


def fit_large(
    source: str,
    reading: ReadOptions,
    handling: ColumnOptions,
    options: FitOptions,
    scheduler: str | None,
    progress: Progress,
    checkpoint: Checkpoint | None,
) -> LargeClustering:
    options.check_weight(handling.weight)
    refuse_clashes((scheduler and options.gpu, f"--device {options.device}", "--scheduler"))
    if source == "-":
        raise InputError("Standard input can be read only once. Save it to a file to use --scheduler.")
    local = LocalReader(source, reading)
    with connected(scheduler) if scheduler else contextlib.nullcontext() as client:
        reader: Any = ClusterReader(os.path.abspath(source), reading, client) if client else local  # noqa: PTH100
        progress(f"Sampling {source}")
        glances = list(reader.each(partial(glance, SAMPLE_BYTES / max(decoded_size(source), 1), handling)))
        if not glances:
            raise InputError(f"{source} has no rows of data.")
        sample, plan = plan_from(glances, source, handling)
        progress(f"Reading {source}")
        plan, features, weights, tallies = reader.features(plan, handling.scale)
        note = f"All rows were clustered. Roles, k and descriptions come from {len(sample):,} of them."
        prepared = combined(
            apply_plan(plan, sample, describe=True),
            (tally.filled for tally in tallies),
            [note, *(line for tally in tallies for line in tally.notes)],
        )
        settings, choice = resolve_settings(source, prepared, features.shape[0], options, progress)
        progress(f"Finding {settings.clusters:,} clusters")
        fitted = run_engine(features, weights, options.method, settings, progress, checkpoint, plan)
    found = fitted.clustering
    centres = Centres(found.centres, settings.metric, settings.n_jobs)
    labels = centres.nearest(prepared.features)
    distances = centres.distances_to(prepared.features, labels)
    model = TableModel(as_model(prepared, options.method, settings, fitted, distances), plan)
    rows, kept = sum(tally.rows for tally in tallies), features.shape[0]
    whole = Counts(rows, kept, found.sizes, found.inertia, found.mean_distance)
    cautions = cautions_about(fitted, settings)
    return LargeClustering(
        model, sample, prepared, labels, distances, cautions, found, settings, choice, whole, local
    )


@dataclass(frozen=True, eq=False, repr=False)
class LargeAssignment(Assignment):
    """Its table and per-row arrays are the last piece's. Its counts are of all rows."""

    whole: Counts

    @property
    def counts(self) -> Counts:
        return self.whole


def predict_large(
    model: TableModel, source: str, reading: ReadOptions, out: Path | None, n_jobs: int | None, device: str
) -> LargeAssignment:
    """One pass, which also writes `out`."""
    counts: list[Counts] = []
    filled, notes, last = [], [], None
    cautions: list[str] = []

    def assign(table: Table) -> Assignment:
        return model.assign(table, n_jobs=n_jobs, device=device)

    def parts() -> Iterator[Labelled]:
        nonlocal last
        for last in LocalReader(source, reading).each(assign):
            counts.append(last.counts)
            filled.append(last.prepared.filled)
            notes.extend(last.prepared.notes)
            cautions.extend(last.warnings[: NOTES_KEPT - len(cautions)])
            yield Labelled(last.table, last.kept_labels, last.kept_distances, last.prepared.mask)

    if out:
        write_parts(out, parts())
    else:
        for _ in parts():
            pass
    if last is None:
        raise InputError(f"{source} has no rows of data.")
    rows, kept, sizes, inertia, _ = map(sum, zip(*counts, strict=True))
    whole = Counts(rows, kept, sizes, inertia, sum(part.mean_distance * part.kept for part in counts) / kept)  # type: ignore[arg-type]
    table, prepared = replace(last.table, name=source), combined(last.prepared, filled, notes)
    return LargeAssignment(model, table, prepared, last.kept_labels, last.kept_distances, cautions, whole)
