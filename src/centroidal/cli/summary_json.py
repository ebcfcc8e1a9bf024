"""What `--json` prints."""

import json

from centroidal.tables.fit import TableClustering
from centroidal.tables.model import Assignment


def of_fit(result: TableClustering) -> str:
    prepared, choice = result.prepared, result.choice
    more: dict[str, object] = {
        "method": result.model.stored.method,
        "metric": result.settings.metric,
        "seed": result.settings.seed,
        "converged": bool(result.clustering.converged),
        "columns": [
            {
                "name": name,
                "role": column.role,
                "used": column.used,
                "influence": column.influence if column.used else 0.0,
                "reason": column.reason,
            }
            for column in prepared.plan.columns
            for name in column.sources
        ],
        "features": result.model.feature_names,
        "centres": result.model.cluster_centers_.tolist(),
        "traits": [list(profile.traits) for profile in result.profiles],
        "choice": None,
    }
    if choice:
        more["choice"] = {
            "has_structure": bool(choice.has_structure),
            "runner_up": choice.runner_up,
            "near_ties": choice.near_ties,
            "explanation": list(choice.explanation),
        }
    return json.dumps(_common(result) | more)


def of_prediction(result: Assignment) -> str:
    return json.dumps(_common(result))


def _common(result: Assignment) -> dict[str, object]:
    plan = result.prepared.plan
    return {
        "k": result.k,
        "rows": len(result.prepared.mask),
        "rows_clustered": len(result.kept_labels),
        "columns_used": plan.feature_names
        if plan.is_matrix
        else [name for column in plan.used for name in column.sources],
        "sizes": result.sizes.tolist(),
        "inertia": result.inertia,
        "mean_distance": result.mean_distance,
        "filled": result.prepared.filled,
        "notes": list(result.prepared.notes),
        "warnings": result.warnings,
    }
