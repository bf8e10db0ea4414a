"""What of the call that made a model bears on another like it. An export keeps just that."""

from gcnkit.data.arguments import CallRecord
from gcnkit.model.state import State

# The arguments of `read` that say what columns mean, and not where the data is.
ROLES = (
    *("id", "label", "split", "split_by", "source", "target", "weight", "graph", "time", "center"),
    *("task", "directed", "bipartite", "transductive", "unknown_nodes", "edge_features", "ignore"),
    *("na_values", "classes", "decimal", "date_order", "table", "future", "horizon"),
)
_DECISIONS = "positive", "threshold", "min_precision", "min_recall"


def record_roles(state: State) -> CallRecord:
    """What of the model's call bears on another like it."""
    call = state.findings.get("call", {})
    return {name: call[name] for name in (*ROLES, *_DECISIONS) if call.get(name) is not None}


def list_decisions(state: State) -> CallRecord:
    return {name: value for name, value in record_roles(state).items() if name in _DECISIONS}
