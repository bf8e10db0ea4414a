"""Clips: the frames of a moving skeleton."""

import logging
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data import limits
from gcnkit.data.assembly.collection.coordinates import count_coordinates
from gcnkit.data.assembly.collection.listing import Listing
from gcnkit.data.assembly.collection.shared import Shared
from gcnkit.data.cells.ids import filled_keys, in_natural_order, position_of, positions
from gcnkit.data.cells.marks import decimal_mark
from gcnkit.data.cells.numbers import non_numbers, read_numbers
from gcnkit.data.cells.table import Table, is_plain
from gcnkit.data.datasets import (
    ClipDataset,
    Motion,
)
from gcnkit.data.schema import names
from gcnkit.data.splits.holdout import read_groups
from gcnkit.errors import InputError, pluralise, quote, quote_all, warn
from gcnkit.graph.skeletons import SKELETONS, central_joint
from gcnkit.kernels.segments import starts_of
from gcnkit.runtime import resources

log = logging.getLogger(__name__)

# A row number or a timestamp would tell the network where in the file a clip stands.
_COUNTERS = "column1", "unnamed:0", "index", "row", "time", "timestamp", "frame", "t"
_CONFIDENCE = re.compile("conf|score|visib|likelihood|prob|presence")
_AXIS = re.compile(r"(?:pos(?:ition)?|coord(?:inate)?|loc(?:ation)?|world|joint)?([xyz])(?:pos)?")


def read_listed_clips(
    listing: Listing, shared: Shared, center: str | None, known: Motion | None
) -> tuple[ClipDataset, dict[str, str]]:
    """The clips, and the use of each column that has no other role."""
    table = listing.table
    joints = len(shared.nodes)
    rest = table.without(list(listing.roles))
    times = _times(table, str(listing.columns.time))
    moments, moment = np.unique(times, return_inverse=True)
    frames, frame = np.unique(listing.owner * np.int64(len(moments)) + moment, return_inverse=True)
    column = rest.find(*names.PEOPLE)
    person = np.zeros(len(table), np.int64) if column is None else _people(listing, column)
    people = int(person.max()) + 1
    uses = {column: "person"} if column else {}
    limits.check_count(table.name, people, limits.PEOPLE, "people in one clip")
    places = (frame * people + person) * joints + shared.rows(listing)
    listing.check_distinct(places, 'For several people in a clip, add a column "person".')

    if known:
        channels = [rest.require(name, "which the model was trained on") for name in known.channels]
    else:
        channels = _channels(listing, rest.without([column]), uses)
    resources.check_memory(table.name, 8 * len(frames) * people * joints * len(channels))
    values = np.full((len(frames) * people * joints, len(channels)), np.nan, np.float32)
    remedy = "Correct the cell, or leave it blank where the joint wasn't seen."
    for k, name in enumerate(channels):
        values[places, k] = read_numbers(table, name, remedy, decimal_mark(table, name))
    if known:
        motion = replace(known, people=people)
    else:
        coordinates = _count_position(channels, values, shared, center)
        uses |= dict.fromkeys(channels, "channel")
        uses |= dict.fromkeys(channels[:coordinates], "coordinate")
        motion = motion_of(shared, channels, coordinates, center, people)
    sizes = np.bincount(frames // len(moments))
    times = moments[frames % len(moments)]
    times = times - times[starts_of(sizes)[:-1]].repeat(sizes)
    clips = shared.with_clips(table.name, listing.ids, values, motion, sizes, times)
    blank_unseen_joints(clips)
    return clips, uses


def motion_of(
    shared: Shared, channels: list[str], coordinates: int, center: str | None, people: int
) -> Motion:
    limits.check_count("The skeleton", len(shared.nodes), limits.JOINTS, "joints")
    if center is not None:
        joint = position_of(center, shared.nodes, "the skeleton")
    elif shared.skeleton:
        joint = SKELETONS[shared.skeleton].center
    else:
        joint = central_joint(shared.edges.adjacency(len(shared.nodes)))
    centre = f"The skeleton's centre is {quote(shared.nodes[joint])}."
    if coordinates:
        position = quote_all(channels[:coordinates])
        log.info(f"{centre} Each clip is centred and scaled, with {position} as the position.")
    else:
        log.info(f"{centre} No channel is taken as a position. For that, call them x, y and z.")
    return Motion(channels, coordinates, joint, people, shared.skeleton)


def blank_unseen_joints(clips: ClipDataset) -> None:
    """Zeros become NaN, in place, where they pad a clip or stand for a joint that was lost."""
    motion = clips.motion
    values = np.asarray(clips.feature_matrix)
    joints = values.reshape(-1, clips.num_nodes, values.shape[1])
    if motion.coordinates:
        lost = (joints[..., : motion.coordinates] == 0).all(2)
        # In a skeleton that has been centred already, the centre is at 0 and yet was seen.
        lost[:, motion.center] &= (lost | np.isnan(joints).all(2)).all(1)
        joints[lost] = np.nan
    missing = np.isnan(joints).all(2)
    seen = np.add.reduceat((~missing).ravel(), clips.segments.starts[:-1], dtype=np.int64)
    if not seen.all():
        raise InputError(
            f"{clips.name}: the clip {quote(clips.ids[int(seen.argmin())])} has only blanks and "
            "zeros.\nRemove it."
        )
    if gaps := int(missing[~missing.all(1)].sum()):
        log.info(f"{pluralise(gaps, 'missing joint')} will be filled in from the frames around.")


def _times(table: Table, column: str) -> np.ndarray:
    """Numbers, dates, or names such as frame_7.png, which are counted in their natural order."""
    keys = filled_keys(table, column)
    groups = read_groups(table, column)
    if not groups.ordered:
        return positions(keys, in_natural_order(pa.chunked_array([pc.unique(keys)]))).astype(float)
    if (blank := np.isnan(groups.keys)).any():
        raise table.error(blank, f"{quote(column)} is no time", "Fill it in, or remove the row.")
    return groups.keys


def _people(listing: Listing, column: str) -> np.ndarray:
    """Each row's person, counted from 0 within its clip."""
    keys = filled_keys(listing.table, column)
    known = in_natural_order(pa.chunked_array([pc.unique(keys)]))
    pairs, pair = np.unique(
        listing.owner * np.int64(len(known)) + positions(keys, known), return_inverse=True
    )
    clips = pairs // len(known)
    return (np.arange(len(pairs)) - clips.searchsorted(clips))[pair]


def _channels(listing: Listing, rest: Table, uses: dict[str, str]) -> list[str]:
    """The columns of numbers: first those named as axes, and last those named as confidences."""
    for name in rest.columns:
        if reason := _reason_to_leave_out(listing, rest, name):
            uses[name] = f"left out: {reason}"
    if left_out := [name for name in rest.columns if name in uses]:
        warn(f"{rest.name}: {quote_all(left_out)} can't be channels of a joint, and are left out.")
    channels = [name for name in rest.columns if name not in uses]
    if not channels:
        raise InputError(f"{rest.name} has no column of numbers.\nAdd each joint's x and y.")
    position = _find_axes(channels)
    others = [name for name in channels if name not in position]
    return position + (others if position else sorted(others, key=_is_confidence))


def _reason_to_leave_out(listing: Listing, rest: Table, name: str) -> str | None:
    """A column of numbers with some words in it stays, so that the words are refused."""
    if kind := rest.conventions.kind_of(name):
        return None if kind == "number" else f"--column calls it a {kind}"
    cells = rest[name]
    if not is_plain(cells.type):
        return "it holds no numbers"
    words, filled = non_numbers(rest.conventions.blank_cells(cells))
    if words.sum() >= (filled if _AXIS.fullmatch(names.plain(name)) else filled / 2):
        return "it holds no numbers"
    if listing.is_constant(name):
        return "it doesn't change within a clip"
    return "it counts the rows or the frames" if names.plain(name) in _COUNTERS else None


def _find_axes(channels: list[str]) -> list[str]:
    axes = {found[1]: name for name in channels if (found := _AXIS.fullmatch(names.plain(name)))}
    return [axes[axis] for axis in sorted(axes)] if len(axes) > 1 else []


def _is_confidence(name: str) -> bool:
    return _CONFIDENCE.search(names.plain(name)) is not None


def _count_position(
    channels: list[str], values: np.ndarray, shared: Shared, center: str | None
) -> int:
    if position := _find_axes(channels):
        return len(position)
    if center is None and not shared.skeleton:
        return 0
    unnamed = sum(not _is_confidence(name) for name in channels)
    if unnamed < len(channels):
        return unnamed if unnamed in (2, 3) else 0
    return count_coordinates(values, shared, is_skeleton=True)
