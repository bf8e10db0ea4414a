"""The schema of ``manifest.json``, in the current format. `migrations` brings older ones to it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.datasets import Motion
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.features.quantities import Date, Number, Vector
from gcnkit.data.features.scale import Scale
from gcnkit.data.features.terms import Category, Text, Tokens
from gcnkit.data.records.columns import Columns, Sides
from gcnkit.data.records.times import Times
from gcnkit.inference.smoothing import Smoothing
from gcnkit.metrics.calibration import Calibration
from gcnkit.model.storage.database_schema import DatabaseFacts, describe_database_facts
from gcnkit.model.storage.stored_predictor import BlendFacts
from gcnkit.objectives import LabelStatistics
from gcnkit.training.recipe import Recipe
from gcnkit.training.storage.records import RECIPE
from gcnkit.training.storage.schema import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Field,
    ListOf,
    MapOf,
    OneOf,
    OneOrListOf,
    OrNull,
    Plain,
    Record,
    Tagged,
)

_NAME = OrNull(TEXT)
_TEXTS = ListOf(TEXT)
_DATE_ORDER = OrNull(OneOf("day", "month"))
_DECIMAL_MARK = OrNull(OneOf(".", ","))
_MARKED = OrNull(OneOf("blank", "filled"))

# The encoder.

SCALE = Record(
    Scale, {"centre": NUMBER, "spread": NUMBER, "origin": NUMBER, "unit": OrNull(NUMBER)}
)
NUMBER_COLUMN = Record(
    Number,
    {
        "name": TEXT,
        "scale": SCALE,
        "marked": _MARKED,
        "decimal_mark": _DECIMAL_MARK,
        "has_words": FLAG,
        "words": OrNull(_TEXTS),
        "unit": OrNull(TEXT),
    },
)
DATE_COLUMN = Record(
    Date,
    {
        "name": TEXT,
        "scale": SCALE,
        "marked": _MARKED,
        "order": _DATE_ORDER,
        "cycles": ListOf(OneOf("time of year", "weekday", "time of day")),
        "numbering": OrNull(OneOf("year", "yyyymm", "yyyymmdd", "serial", "s", "ms", "us", "ns")),
        "has_words": FLAG,
    },
)
FEATURE_COLUMN = Tagged(
    "kind",
    {
        "number": NUMBER_COLUMN,
        "date": DATE_COLUMN,
        "vector": Record(Vector, {"name": TEXT, "scales": ListOf(SCALE), "separator": TEXT}),
        "category": Record(Category, {"name": TEXT, "terms": _TEXTS, "salt": OrNull(TEXT)}),
        "tokens": Record(Tokens, {"name": TEXT, "terms": _TEXTS, "separator": OrNull(TEXT)}),
        "text": Record(Text, {"name": TEXT, "terms": _TEXTS, "rarities": ListOf(NUMBER)}),
    },
)
CONVENTIONS = Record(
    Conventions,
    {
        "kinds": MapOf(OneOf("number", "category", "flag", "date", "text", "list", "vector")),
        "na_values": ListOf(TEXT, tuple),
        "classes": ListOf(TEXT, tuple),
        "decimal": _DECIMAL_MARK,
        "date_order": _DATE_ORDER,
    },
)
ENCODER = Record(
    Encoder,
    {
        "columns": ListOf(FEATURE_COLUMN),
        "matrix_width": INTEGER,
        "identities": INTEGER,
        "conventions": CONVENTIONS,
        "edge_columns": ListOf(FEATURE_COLUMN),
    },
)

# The data set. Its arrays are in `stored_dataset`.

COLUMNS = Record(
    Columns,
    {
        "id": _NAME,
        "label": _TEXTS,
        "split": _NAME,
        "split_by": _NAME,
        "source": _NAME,
        "target": _NAME,
        "weight": _NAME,
        "graph": _NAME,
        "time": _NAME,
    },
)
MOTION = Record(
    Motion,
    {
        "channels": _TEXTS,
        "coordinates": INTEGER,
        "center": INTEGER,
        "people": INTEGER,
        "skeleton": _NAME,
    },
)
TIMES = Record(
    partial(Times, values=np.zeros(0)),
    {"column": TEXT, "are_dates": FLAG, "date_order": _DATE_ORDER, "decimal": _DECIMAL_MARK},
)
SIDES = Record(Sides, {"source": TEXT, "target": TEXT})

# Training, and what follows it.

TRAINING = Record(
    dict,
    {"mode": TEXT, "batch_size": OrNull(INTEGER), "processes": INTEGER, "interrupted": FLAG},
    get_fields=dict,
)
SMOOTHING = Record(Smoothing, {"weight": NUMBER, "steps": INTEGER})
CALIBRATION = Record(
    Calibration,
    {
        "scale": NUMBER,
        "shift": OneOrListOf(NUMBER),
        "rare_boost": NUMBER,
        "threshold": OrNull(NUMBER),
        "margin": OrNull(NUMBER),
        "pivot": NUMBER,
        "growth": NUMBER,
        "least": OrNull(NUMBER),
        "most": OrNull(NUMBER),
    },
)
BLEND = Record(BlendFacts, {"hops": INTEGER, "network_weight": NUMBER, "trees_weight": NUMBER})
LABEL_STATISTICS = Record(
    LabelStatistics,
    {
        "prior": ListOf(NUMBER),
        "positive": INTEGER,
        "centre": NUMBER,
        "spread": NUMBER,
        "offset": NUMBER,
    },
)


@dataclass(frozen=True, kw_only=True)
class ModelFacts:
    """What a manifest says of its model."""

    gcnkit_version: str
    recipe: Recipe
    smoothing: Smoothing | None
    blend: BlendFacts | None
    has_ranker: bool
    calibration: Calibration
    objective: str
    statistics: LabelStatistics | None  # Or else they are taken from the stored labels.
    seed: int
    training: dict[str, Any]  # As in ``metrics.json``.
    task: str
    unit: str
    directed: bool
    label_names: list[str] | list[int]  # The classes, or else the columns of labels.
    columns: Columns
    learned_classes: int | None
    motion: Motion | None
    times: Times | None  # Its values are among the arrays.
    sides: Sides | None
    encoder: Encoder
    database: DatabaseFacts | None


MODEL = Record(
    ModelFacts,
    {
        "gcnkit_version": TEXT,
        "recipe": RECIPE,
        "smoothing": OrNull(SMOOTHING),
        "blend": OrNull(BLEND),
        "has_ranker": FLAG,
        "objective": OneOf(
            "classify",
            "multilabel",
            "link",
            "squared",
            "absolute",
            "logarithm",
            "poisson",
            "tweedie",
        ),
        "label_statistics": Field("statistics", OrNull(LABEL_STATISTICS)),
        "readout": Field("calibration", CALIBRATION),
        "seed": INTEGER,
        "training": TRAINING,
        "task": OneOf("classify", "regress", "multilabel", "link"),
        "unit": OneOf("node", "pair", "graph", "signal", "clip", "example"),
        "directed": FLAG,
        "classes": Field(
            "label_names", ListOf(Plain("text, a whole number or a flag", (str, int, bool)))
        ),
        "columns": COLUMNS,
        "learned_classes": OrNull(INTEGER),
        "motion": OrNull(MOTION),
        "time": Field("times", OrNull(TIMES)),
        "sides": OrNull(SIDES),
        "features": Field("encoder", ENCODER),
        "database": OrNull(describe_database_facts(FEATURE_COLUMN)),
    },
)
