"""From the stored sightings and the arriving ones to a list of changes.

A look that is the same to the last decimals comes from the same pixels, so it is proof. So is one
place in a camera's frame at one date and time. Ids, frame numbers and seconds into a recording
repeat from night to night, so they count only between two versions of one recording.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs.reconcile import links
from reid_core.runs.reconcile.sightings import Sightings
from reid_core.tracklets.times import FIRST_DATE

SIGHTING = ["camera", "split", "start"]
"""The columns in which two rows of one look must agree to be one sighting. The clock is
not among them, since a recording with no known start gets another whenever its bytes change."""

_COVERS = 1.0  # Seconds by which a tracklet may stick out of another that covers it.


@dataclass(frozen=True)
class Changes:
    """What to do with each arriving row, as indices of the old and the new `Sightings`.

    Attributes
    ----------
    added : the new rows that are further tracklets.
    replaced : links whose new row takes the old one's place and key.
    repeated : links whose new row is dropped, since the old one already says it.
    barred : the new rows that show a tracklet that was erased.
    removed : the old rows that a new reading of their recording no longer has.
    """

    added: Array
    replaced: pd.DataFrame
    repeated: pd.DataFrame
    barred: Array
    removed: Array


def reconcile(
    old: Sightings, new: Sightings, versions: pd.DataFrame, revisable: Array, *, footage: bool
) -> Changes:
    """Decide which new rows are old ones. No two sources of ``new`` may share a sighting.

    Parameters
    ----------
    old : the stored rows that the new ones could be, and the tombstones.
    versions : the origins ``old`` and ``new`` of each file that has taken another's place. The two
        are equal for a recording that was read again or has grown. Otherwise the file may be a
        later version of the other, or hold other people altogether.
    revisable : (old rows,) whether one of those earlier files had this row.
    footage : whether the boxes' frames are a video's.
    """
    revising = new.rows["origin"].isin(versions["new"]).to_numpy()
    repeats, corrections, erased = _look_links(old, new, revisable, revising)
    proven = pd.concat([repeats, corrections, erased])
    old_left = old.rows.drop(proven["old"])
    new_left = new.rows.drop(proven["new"])

    hinted = _version_links(old, new, old_left, new_left, versions, proven, footage)
    unhinted = new_left.drop(hinted["new"])
    dated = _dated_place_links(old, new, old_left, unhinted)
    pieces = _piece_links(old, new, old_left, unhinted, proven, footage)
    doubtful = pd.concat([hinted, dated, pieces])
    to_tombstone = old.rows["erased"].to_numpy()[doubtful["old"]]
    barred = np.union1d(erased["new"], doubtful["new"][to_tombstone])
    doubtful = doubtful[~doubtful["new"].isin(barred)]

    pairs = pd.concat([repeats, corrections, links.one_to_one(doubtful)], ignore_index=True)
    takes_over = (
        (
            _between(_origins(old, new, pairs), versions)
            & ~pairs["new"].isin(pieces["new"]).to_numpy()
        )
        | pairs["new"].isin(corrections["new"]).to_numpy()
        | _outlasts(old, new, pairs)
    )
    replaced = pairs[takes_over]

    # A row that is left over is one more piece of a tracklet that another file shows whole.
    added = new_left.index.difference([*pairs["new"], *barred, *dated["new"], *pieces["new"]])
    unpaired = old_left[~old_left["erased"] & ~old_left.index.isin(pairs["old"])]
    absorbed = unpaired.index.isin(doubtful["old"][doubtful["new"].isin(replaced["new"])])
    read_again = unpaired["origin"].isin(versions["old"][versions["old"] == versions["new"]])
    # If a new reading joins someone to an erased tracklet, their own old row has to stay.
    joined_to_erased = unpaired.index.isin(hinted["old"][hinted["new"].isin(barred)])
    removed = unpaired.index[(absorbed | read_again) & ~joined_to_erased]
    return Changes(added.to_numpy(), replaced, pairs[~takes_over], barred, removed.to_numpy())


def _look_links(
    old: Sightings, new: Sightings, revisable: Array, revising: Array
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The links by look: of one sighting, of one with another camera or time, and to tombstones."""
    stored = old.rows[~old.rows["erased"]]
    twins = _with_copies(stored, SIGHTING), _with_copies(new.rows, SIGHTING)
    repeats = links.one_to_one(links.by_look(old, new, *twins, [*SIGHTING, "copy"]))

    stored, arriving = stored.drop(repeats["old"]), new.rows.drop(repeats["new"])
    before = _with_copies(stored[revisable[stored.index]], [])
    after = _with_copies(arriving[revising[arriving.index]], [])
    corrections = links.one_to_one(links.by_look(old, new, before, after, ["copy"]))

    tombstones = old.rows[old.rows["erased"]]
    arriving = arriving.drop(corrections["new"])
    erased = links.by_look(old, new, tombstones, arriving)

    left = pd.concat([stored.drop(corrections["old"]), tombstones.drop(erased["old"])])
    rounded = links.by_rounded_look(old, new, left, arriving.drop(erased["new"]), SIGHTING)
    to_tombstone = rounded["old"].isin(tombstones.index)
    repeats = pd.concat([repeats, links.one_to_one(rounded[~to_tombstone])])
    return repeats, corrections, pd.concat([erased, rounded[to_tombstone]])


def _with_copies(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Number the rows that agree in their features and in some columns, so that they pair off."""
    return rows.assign(copy=rows.groupby(["digest", *columns], dropna=False, sort=False).cumcount())


def _version_links(
    old: Sightings,
    new: Sightings,
    old_left: pd.DataFrame,
    new_left: pd.DataFrame,
    versions: pd.DataFrame,
    proven: pd.DataFrame,
    footage: bool,
) -> pd.DataFrame:
    """Links by place or id, between the sources that turn out to be versions of one recording."""
    found = [links.no_links()]
    if old_left.empty or new_left.empty:
        return found[0]
    old_by_origin, new_by_origin = (rows.groupby("origin").indices for rows in (old_left, new_left))
    old_in_video, new_in_video = old.with_boxes() & footage, new.with_boxes() & footage
    shared = _origins(old, new, proven)
    related = pd.concat([versions, shared]).drop_duplicates()
    for earlier, later in related.itertuples(index=False):
        if earlier not in old_by_origin or later not in new_by_origin:
            continue
        before, after = old_left.iloc[old_by_origin[earlier]], new_left.iloc[new_by_origin[later]]
        # A tracker numbers a video's tracks anew at each reading, so there the place decides.
        placed = old_in_video[before.index]
        by_place = links.by_place(
            old, new, before[placed], after[new_in_video[after.index]], frames=True
        )
        certain = proven[((shared["old"] == earlier) & (shared["new"] == later)).to_numpy()]
        by_id = links.by_id(_corrected_like(before[~placed], old, new, certain), after)
        hints = pd.concat([by_place, by_id[by_id["cost"] <= links.SAME_TIME]])
        if len(hints) and (earlier == later or _one_recording(old, new, hints, certain)):
            found.append(hints)
    return pd.concat(found, ignore_index=True)


def _corrected_like(
    rows: pd.DataFrame, old: Sightings, new: Sightings, certain: pd.DataFrame
) -> pd.DataFrame:
    """Old rows, moved in time as the ``certain`` links show that their camera's others were."""
    shifts = pd.Series(-_extensions(old, new, certain)[0], old.rows["camera"].array[certain["old"]])
    by_camera = rows["camera"].map(shifts.groupby(level=0).median())
    shift = by_camera.astype(float).fillna(shifts.median()).fillna(0)
    return rows.assign(start=rows["start"] + shift, end=rows["end"] + shift)


def _one_recording(
    old: Sightings, new: Sightings, hints: pd.DataFrame, certain: pd.DataFrame
) -> bool:
    """Whether the ``hints`` between two sources can be believed, given their ``certain`` links."""
    kept_ids = (
        old.rows["tracklet"].to_numpy()[certain["old"]]
        == new.rows["tracklet"].to_numpy()[certain["new"]]
    )
    if kept_ids.sum() >= len(hints):
        return True

    before = old.rows[old.rows["origin"] == old.rows["origin"][hints["old"].iloc[0]]]
    after = new.rows[new.rows["origin"] == new.rows["origin"][hints["new"].iloc[0]]]
    found_again = len(np.union1d(hints["old"], certain["old"]))
    if 2 * found_again <= len(before):
        return False  # Among strangers, a few ids or places coincide by chance.
    if on_site_date(before).all() and _simultaneous(old, new, hints).all():
        return True  # Dates do not repeat, so these are the same tracklets, embedded anew.

    usual = max(links.usual_distance(old, before), links.usual_distance(new, after))
    return bool(links.are_alike(old, new, hints, usual).mean() > 0.5)


def _piece_links(
    old: Sightings,
    new: Sightings,
    old_left: pd.DataFrame,
    new_left: pd.DataFrame,
    proven: pd.DataFrame,
    footage: bool,
) -> pd.DataFrame:
    """Links by id between pieces of a tracklet, as in a table that begins halfway through it.

    The rows must look alike, and have times that compare: dates, or those of sources that overlap.
    """
    if footage or old_left.empty or new_left.empty:
        return links.no_links()
    found = links.by_id(old_left.dropna(subset="start"), new_left)
    is_dated = on_site_date(new.rows).to_numpy()[found["new"]]
    found = found[is_dated | _between(_origins(old, new, found), _origins(old, new, proven))]
    if found.empty:
        return found
    return found[links.are_alike(old, new, found, links.usual_distance(new, new.rows))]


def _dated_place_links(
    old: Sightings, new: Sightings, old_left: pd.DataFrame, new_left: pd.DataFrame
) -> pd.DataFrame:
    """Links by place at one date and time, as between two exports of a recorder that overlap."""
    before = old_left[on_site_date(old_left) & old.with_boxes()[old_left.index]]
    after = new_left[on_site_date(new_left) & new.with_boxes()[new_left.index]]
    by_camera = [
        links.by_place(old, new, before[before["camera"] == camera], own, frames=False)
        for camera, own in after.groupby("camera")
    ]
    found = pd.concat([links.no_links(), *by_camera], ignore_index=True)
    # Of two pieces that only overlap, each has something that the other lacks, so both are kept.
    earlier_start, later_end = _extensions(old, new, found)
    covers = np.minimum(earlier_start, later_end) >= -_COVERS
    is_covered = np.maximum(earlier_start, later_end) <= _COVERS
    return found[covers | is_covered | old.rows["erased"].to_numpy()[found["old"]]]


def on_site_date(rows: pd.DataFrame) -> pd.Series:
    """Whether each sighting starts at a date on the site's clock."""
    return (rows["start"] >= FIRST_DATE) & (rows["clock"] == 0)


def _origins(old: Sightings, new: Sightings, pairs: pd.DataFrame) -> pd.DataFrame:
    """The origins ``old`` and ``new`` of each link's two rows."""
    earlier = old.rows["origin"].to_numpy()[pairs["old"]]
    return pd.DataFrame({"old": earlier, "new": new.rows["origin"].to_numpy()[pairs["new"]]})


def _between(origins: pd.DataFrame, versions: pd.DataFrame) -> Array:
    """Whether each pair of origins is among the ``versions``."""
    pairs = pd.MultiIndex.from_frame(origins)
    return np.asarray(pairs.isin(pd.MultiIndex.from_frame(versions)))


def _times(old: Sightings, new: Sightings, pairs: pd.DataFrame) -> tuple[Array, Array]:
    """(links, 2) the start and end of each link's old row, and those of its new one."""
    before = old.rows[["start", "end"]].to_numpy()[pairs["old"]]
    after = new.rows[["start", "end"]].to_numpy()[pairs["new"]]
    return before, after


def _extensions(old: Sightings, new: Sightings, pairs: pd.DataFrame) -> tuple[Array, Array]:
    """The seconds by which each link's new row starts earlier than its old one, and ends later."""
    before, after = _times(old, new, pairs)
    return before[:, 0] - after[:, 0], after[:, 1] - before[:, 1]


def _simultaneous(old: Sightings, new: Sightings, pairs: pd.DataFrame) -> Array:
    """Whether each link's two rows overlap in time. Links by frame number need not."""
    before, after = _times(old, new, pairs)
    last_start = np.maximum(before[:, 0], after[:, 0])
    return np.asarray(last_start <= np.minimum(before[:, 1], after[:, 1]) + links.SAME_TIME)


def _outlasts(old: Sightings, new: Sightings, pairs: pd.DataFrame) -> Array:
    earlier_start, later_end = _extensions(old, new, pairs)
    return np.asarray(earlier_start + later_end > _COVERS)
