"""What models, checkpoints and studies store, key by key."""

from dataclasses import fields
from typing import get_args

import pytest

from gcnkit.data.cells.conventions import DateOrder, Kind
from gcnkit.data.cells.date_numbers import Numbering
from gcnkit.data.features.choice import Column
from gcnkit.data.features.quantities import CYCLES
from gcnkit.data.records.labels import KINDS
from gcnkit.data.records.times import Times
from gcnkit.graph.normalization import NORMALIZATIONS
from gcnkit.model.storage import schema
from gcnkit.objectives import OBJECTIVES
from gcnkit.training.recipe import KIPF, Precision
from gcnkit.training.search.study import STUDY
from gcnkit.training.storage.checkpoints import CHECKPOINT
from gcnkit.training.storage.records import RECIPE
from gcnkit.training.storage.schema import Record, Tagged

RECIPE_KEYS = (
    "layers hidden layer epochs dropout lr weight_decay normalization batch_norm skip directed "
    "drop_input unit_rows decay_first_only patience by_loss self_loops hints consistency edges "
    "batch_size cosine label_smoothing decoupled frames precision weight_unit "
    "edge_features"
)
EPOCH_KEYS = "epoch loss seconds train valid test"
SCALE_KEYS = "centre spread origin unit"
# Those of format 2. Once it is released, a change here needs a new format and a migration.
KEYS = {
    "model": "gcnkit_version recipe smoothing blend has_ranker objective label_statistics readout "
    "seed training task unit directed classes columns learned_classes motion time sides features "
    "database",
    "model.recipe": RECIPE_KEYS,
    "model.smoothing": "weight steps",
    "model.readout": "scale shift rare_boost threshold margin pivot growth least most",
    "model.blend": "hops network_weight trees_weight",
    "model.label_statistics": "prior positive centre spread offset",
    "model.training": "mode batch_size processes interrupted",
    "model.columns": "id label split split_by source target weight graph time",
    "model.motion": "channels coordinates center people skeleton",
    "model.time": "column are_dates date_order decimal",
    "model.sides": "source target",
    "model.features": "columns matrix_width identities conventions edge_columns",
    "model.features.columns[kind=number]": "name scale marked decimal_mark has_words words unit",
    "model.features.columns[kind=number].scale": SCALE_KEYS,
    "model.features.columns[kind=date]": "name scale marked order cycles numbering has_words",
    "model.features.columns[kind=date].scale": SCALE_KEYS,
    "model.features.columns[kind=vector]": "name scales separator",
    "model.features.columns[kind=vector].scales": SCALE_KEYS,
    "model.features.columns[kind=category]": "name terms salt",
    "model.features.columns[kind=tokens]": "name terms separator",
    "model.features.columns[kind=text]": "name terms rarities",
    "model.features.conventions": "kinds na_values classes decimal date_order",
    "model.database": "table origin horizon future has_dates schemas encoder",
    "model.database.schemas": "key time references ignore columns date_order decimal",
    "model.database.encoder": "tables plan kept step periods label_routes label_width",
    "model.database.encoder.tables": "blocks",
    "model.database.encoder.tables.blocks": "column source_width common",
    "model.database.encoder.plan": "table features age histories neighbours",
    "model.database.encoder.plan.histories": "path event windows major minor summed has_times "
    "step is_sequence",
    "model.database.encoder.plan.histories.path": "table column",
    "model.database.encoder.plan.histories.windows": "length lag last is_full has_sums",
    "model.database.encoder.plan.neighbours": "through column query last",
    "model.database.encoder.plan.neighbours.through": "table column",
    "checkpoint": "identity data asked recipe history best_epoch best_merit",
    "checkpoint.asked": RECIPE_KEYS,
    "checkpoint.recipe": RECIPE_KEYS,
    "checkpoint.history": EPOCH_KEYS,
    "study": "fingerprint data started records recipe history best_epoch",
    "study.records": "recipe error curve shown",
    "study.records.recipe": RECIPE_KEYS,
    "study.recipe": RECIPE_KEYS,
    "study.history": EPOCH_KEYS,
}


def unwrap(form):
    return unwrap(form.form) if hasattr(form, "form") else form


def find_records(form, place):
    form = unwrap(form)
    if place.endswith(
        (".blocks.column", ".label_routes", ".edge_columns")
    ):  # These forms are listed elsewhere.
        return
    if isinstance(form, Tagged):
        for word, record in form.records.items():
            yield from find_records(record, f"{place}[{form.tag}={word}]")
    elif isinstance(form, Record):
        yield place, form
        for key, field in form.fields.items():
            yield from find_records(field, f"{place}.{key}")


ROOTS = {"model": schema.MODEL, "checkpoint": CHECKPOINT, "study": STUDY}
RECORDS = dict(found for name, root in ROOTS.items() for found in find_records(root, name))


def test_the_stored_keys_are_those_of_the_format():
    assert {place: " ".join(record.fields) for place, record in RECORDS.items()} == KEYS


@pytest.mark.parametrize("place", sorted(RECORDS.keys() - {"model.training"}))
def test_every_field_of_a_stored_class_has_a_key(place):
    record = RECORDS[place]
    if record is RECIPE:
        names = set(KIPF.settings)
    elif record is schema.TIMES:
        names = {field.name for field in fields(Times)} - {"values"}
    else:
        names = {field.name for field in fields(record.build)} - {"basis"}  # That is an array.
    assert {field.name for field in record.fields.values()} == names


def test_every_kind_of_feature_column_has_a_record():
    stored = {record.build for record in schema.FEATURE_COLUMN.records.values()}
    assert stored == set(get_args(Column))


@pytest.mark.parametrize(
    ("record", "key", "words"),
    [
        (RECIPE, "normalization", NORMALIZATIONS),
        (RECIPE, "precision", get_args(Precision)),
        (schema.MODEL, "task", KINDS),
        (schema.MODEL, "objective", OBJECTIVES),
        (schema.DATE_COLUMN, "cycles", CYCLES),
        (schema.DATE_COLUMN, "order", get_args(DateOrder)),
        (schema.DATE_COLUMN, "numbering", get_args(Numbering)),
        (schema.CONVENTIONS, "kinds", get_args(Kind)),
    ],
)
def test_every_word_that_can_be_written_can_be_read(record, key, words):
    assert set(unwrap(record.fields[key]).words) == set(words)
