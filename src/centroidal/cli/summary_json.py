"""What `--json` prints."""

import json
from typing import Any

from centroidal.tables.fit import TableClustering
from centroidal.tables.model import Assignment


def of_fit(result: TableClustering) -> str:
    prepared, choice = result.prepared, result.choice
    more = {
        "method": result.model.stored.method,
        "metric": result.settings.metric,
        "seed": result.settings.seed,
        "converged": bool(result.clustering.converged),
        "columns": [
            {"name": column.name, "role": column.role, "used": column.used, "reason": column.reason}
            for column in prepared.plan.columns
        ],
        "features": result.model.feature_names,
        "centres": result.model.cluster_centers_.tolist(),
        "traits": [list(profile.traits) for profile in result.profiles],
        "choice": choice
        and {
            "has_structure": bool(choice.has_structure),
            "runner_up": choice.runner_up,
            "explanation": list(choice.explanation),
        },
    }
    return json.dumps(_common(result, result.inertia, result.mean_distance) | more)


def of_prediction(result: Assignment) -> str:
    return json.dumps(_common(result, result.counts.inertia, result.counts.mean_distance))


def _common(result: Assignment, inertia: float, mean_distance: float) -> dict[str, Any]:
    plan = result.prepared.plan
    is_matrix = plan.used[0].role == "matrix"
    return {
        "k": result.k,
        "rows": result.counts.rows,
        "rows_clustered": result.counts.kept,
        "columns_used": plan.feature_names if is_matrix else [column.name for column in plan.used],
        "sizes": result.sizes.tolist(),
        "inertia": inertia,
        "mean_distance": mean_distance,
        "filled": result.prepared.filled,
        "notes": list(result.prepared.notes),
        "warnings": result.warnings,
    }
