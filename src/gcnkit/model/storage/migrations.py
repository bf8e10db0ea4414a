"""Bringing an older manifest to the current format, one version at a time.

A key that a format lacked gets the value that its absence meant. Those values are written out
here and never change, whatever becomes of the classes' defaults.
"""

from gcnkit.training.storage.records import upgrade_recipe_from_1
from gcnkit.training.storage.schema import Json


def upgrade_manifest(content: Json, version: int) -> Json:
    if version < 2:
        content = _upgrade_from_1(content)
    return content


def _upgrade_from_1(content: Json) -> Json:
    unlimited = {"threshold": None, "pivot": 0.0, "growth": 0.0, "least": None, "most": None}
    return {
        "learned_classes": None,
        "time": None,
        "sides": None,
        "database": None,
        "blend": None,
        "has_ranker": False,
        "objective": "squared" if content["task"] == "regress" else content["task"],
        "label_statistics": None,
        **content,
        "readout": unlimited | content["readout"],
        "recipe": upgrade_recipe_from_1(content["recipe"]),
        "features": _upgrade_encoder_from_1(content["features"]),
    }


def _upgrade_encoder_from_1(encoder: Json) -> Json:
    conventions: Json = {
        "kinds": {},
        "na_values": [],
        "classes": [],
        "decimal": None,
        "date_order": None,
    }
    columns = [_upgrade_column_from_1(column) for column in encoder["columns"]]
    return {"conventions": conventions, "edge_columns": [], **encoder, "columns": columns}


def _upgrade_column_from_1(column: Json) -> Json:
    """Format 1 took a word among numbers or dates for a blank."""
    added: dict[str, Json] = {
        "number": {"words": None, "unit": None},
        "date": {"numbering": None, "has_words": True},
        "category": {"salt": None},
        "vector": {"separator": "any"},
    }
    return added.get(column["kind"], {}) | column
