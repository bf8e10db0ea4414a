import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gcnkit import Adjacency, InputError
from gcnkit.data.features.poses import Augmentation, Body, make_batch, prepare_clip

CHAIN = Adjacency.from_edges([0, 1, 2], [1, 2, 3])
BODY, SENSORS = Body.of(CHAIN, 1, 2), Body.of(CHAIN, 1, 0)


def random_clip(frames=6, people=1):
    return np.random.default_rng(0).normal(size=(frames, people, 4, 3)).astype(np.float32)


def test_place_and_unit_do_not_matter_and_other_channels_are_kept():
    clip = random_clip(people=2)
    clip[2, 0, 1] = clip[:, 1, 3] = np.nan
    moved = clip.copy()
    moved[..., :2] = clip[..., :2] * 500 + [300, -70]
    out = prepare_clip(clip, BODY, 6)
    assert_allclose(prepare_clip(moved, BODY, 6), out, atol=1e-5)
    assert_allclose(out[:, 0, 0, 2], clip[:, 0, 0, 2])


def test_gaps_are_filled_by_time_in_any_order_of_frames():
    times = np.array([4, 0, 1, 3])
    clip = np.ones((4, 1, 4, 1), np.float32) * times[:, None, None, None]
    clip[2, 0, 0] = clip[3] = np.nan
    clip[0, 0, 1] = np.inf
    out = prepare_clip(clip, SENSORS, 5, times + 2**60)[:, 0, :, 0]
    assert_allclose(out[:, 0], [0, 1, 2, 3, 4])
    assert_allclose(out[:, 1], [0, 1, 1, 1, 1])


def test_a_joint_that_is_never_seen_sits_on_its_neighbour():
    clip = random_clip()
    clip[:, :, 3] = np.nan
    out = prepare_clip(clip, BODY, 4)
    assert_allclose(out[:, :, 3, :2], out[:, :, 2, :2])
    assert not out[:, :, 3, 2].any()


def test_padding_with_zeros_changes_nothing():
    clip = random_clip()
    out = prepare_clip(np.pad(clip, [(0, 5), (1, 0), (0, 0), (0, 0)]), BODY, 8)
    assert_allclose(out[:, 1:], prepare_clip(clip, BODY, 8))
    assert not make_batch(out[None], BODY, 4, np.random.default_rng(0))[..., 0].any()


@pytest.mark.parametrize("coordinates", [0, 1, 2, 3])
@pytest.mark.parametrize(
    "clip", [random_clip(1), random_clip(0), random_clip() * np.nan, random_clip() * 0 + 1]
)
def test_degenerate_clips_give_numbers(clip, coordinates):
    body = Body.of(CHAIN, 0, coordinates)
    x = make_batch(prepare_clip(clip, body, 8)[None], body, 4, np.random.default_rng(0))
    assert x.shape == (1, body.input_channels(3), 4, 4, 1)
    assert x.dtype == torch.float32 and x.isfinite().all()


def test_channels_are_values_then_motion_then_bones_towards_the_centre():
    clip = random_clip()
    x = make_batch(clip[None], BODY, 6)[0].permute(1, 3, 2, 0).numpy()
    assert_allclose(x[..., :3], clip, atol=1e-6)
    assert_allclose(x[1:, ..., 3:6], clip[1:] - clip[:-1], atol=1e-6)
    assert_allclose(x[..., 6:], (clip - clip[:, :, [1, 1, 1, 2]])[..., :2], atol=1e-6)


def test_augmentation_is_seeded_differs_between_clips_and_leaves_its_input():
    clips = np.stack([random_clip()] * 2)
    first, again = (make_batch(clips, BODY, 4, np.random.default_rng(3)) for _ in range(2))
    assert torch.equal(first, again) and not torch.equal(first[0], first[1])
    assert_allclose(clips[0], random_clip())


def test_a_turn_keeps_lengths_and_other_channels():
    clips, turn = random_clip()[None], Augmentation(crop=0, warp=0, turn=1, stretch=0, shift=0)
    still, turned = (
        make_batch(clips, BODY, 6),
        make_batch(clips, BODY, 6, np.random.default_rng(0), turn),
    )
    assert not torch.allclose(turned[:, :2], still[:, :2], atol=0.01)
    assert_allclose(turned[:, 6:].norm(dim=1), still[:, 6:].norm(dim=1), atol=1e-5)
    assert_allclose(turned[:, 2], still[:, 2])


def test_wrong_shapes_are_refused():
    with pytest.raises(InputError, match="people, 4, channels"):
        prepare_clip(random_clip()[:, :, :3], BODY, 4)
    with pytest.raises(InputError, match="finite time"):
        prepare_clip(random_clip(), BODY, 4, np.arange(5))
