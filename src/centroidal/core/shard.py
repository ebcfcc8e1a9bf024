"""What the method asks of the rows, wherever they are."""

from typing import Any, Protocol

import numpy as np

from centroidal.core.local_shard import LocalShard, Sampler
from centroidal.core.results import CentreUpdate, Costs, Outliers, Totals, WeightedRows


class Shard(Protocol):
    """The rows of an input that count, their labels, and whatever makes labelling them again cheap.

    A row counts if it has a positive weight and, under the cosine metric, a direction.
    """

    rows: int
    columns: int
    values_per_row: float  # that are stored, on average
    weight: float
    dtype: np.dtype  # of the centres
    centre_update: CentreUpdate
    is_sparse: bool
    on_cpu: bool  # whether this process's CPU can read all the rows where they are

    def assign(self, centres: np.ndarray) -> Totals:
        """Give each row the label of its nearest centre, the lowest among equals."""

    def label(self, centres: np.ndarray) -> None:
        """Like `assign`, when no update will follow."""

    def reset(self) -> None:
        """Forget the labels, before centres that have nothing to do with the last ones."""

    def input_labels(self, centres: np.ndarray) -> Any:
        """The labels for these centres, which were the last assigned to, as an array that may be lazy.

        It has one for every row of the input. A row that does not count gets its nearest centre, or 0 if it
        has no direction.
        """

    def renumber(self, centres: np.ndarray, order: np.ndarray) -> bool:
        """Make the labels those of `centres[order]`, as a last step.

        Returns whether each cluster surely kept its rows.
        """

    def measure(self, centres: np.ndarray) -> Costs:
        """The true costs of the present labels, around any centres."""

    def find_outliers(
        self, centres: np.ndarray, threshold: float, count: int, clusters: np.ndarray | None = None
    ) -> tuple[Costs, Outliers]:
        """The costs, and up to `count` rows whose squared distance is above `threshold`.

        The centres are the last assigned to. A mask of `clusters` limits where the rows are looked for.
        """

    def make_sampler(self, centres: np.ndarray, exact: bool) -> Sampler:
        """This resets the shard. Unless `exact`, very short distances may come out too long."""

    def collect(self) -> LocalShard:
        """All the rows as a shard of this process, with weights in proportion to their own."""

    def locate(self, fractions: np.ndarray) -> np.ndarray:
        """The rows at these fractions of the cumulative weight."""

    def gather(self, indices: np.ndarray) -> WeightedRows:
        """A copy of some rows."""
