"""The schema of a trial's epochs. It is apart from a recipe's, which loading a model needs."""

from gcnkit.training.loop import Epoch
from gcnkit.training.storage.schema import INTEGER, NUMBER, ListOf, MapOf, Record

EPOCH = Record(
    Epoch,
    {
        "epoch": INTEGER,
        "loss": NUMBER,
        "seconds": NUMBER,
        "train": MapOf(NUMBER),
        "valid": MapOf(NUMBER),
        "test": MapOf(NUMBER),
    },
)
HISTORY = ListOf(EPOCH)
