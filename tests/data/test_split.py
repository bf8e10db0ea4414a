import numpy as np
import pytest

from gcnkit import DataWarning, InputError
from gcnkit.data.labels import Labels
from gcnkit.data.split import complete_split


def split(codes, given=None, seed=0):
    return complete_split(given, Labels(np.array(codes), ["a", "b", "c"]), seed, "nodes.csv")


def test_each_class_is_split_60_20_20_by_the_seed():
    codes = np.repeat([0, 1, 2, -1], [100, 10, 5, 7])
    parts = split(codes)
    assert [np.bincount(parts[codes == k]).tolist() for k in range(3)] == [
        [60, 20, 20],
        [6, 2, 2],
        [3, 1, 1],
    ]
    assert (parts[codes == -1] == -1).all()
    assert (parts == split(codes)).all()
    assert (parts != split(codes, seed=1)).any()


def test_validation_is_carved_from_training_and_never_from_test():
    given = np.repeat([0, 2], 20).astype(np.int8)
    parts = split([0, 1] * 20, given)
    assert np.bincount(parts[:20]).tolist() == [16, 4]
    assert (parts[20:] == 2).all()


def test_a_class_of_one_is_trained_on_with_a_warning():
    with pytest.warns(DataWarning, match='one member only.*"c"'):
        assert split([0] * 5 + [1] * 5 + [2])[-1] == 0


@pytest.mark.parametrize(
    ("codes", "message"),
    [([1] * 9, 'only the class "b"'), ([-1] * 9, "no labels"), ([0, 1], "too few labels")],
)
def test_labels_that_cannot_be_learned_from(codes, message):
    with pytest.raises(InputError, match=message):
        split(codes)
