"""The aggregates, beside plain loops over the rows in float64."""

import databases
import numpy as np
import pytest

from gcnkit.data.database.opening import open_database
from gcnkit.data.database.records import DAY
from gcnkit.data.relational.encoder import fit_database_encoder, make_convolver
from gcnkit.data.relational.links import Links
from gcnkit.data.relational.meanings import list_meanings
from gcnkit.data.relational.plan import RHYTHM, Reference
from gcnkit.graph.timeline import Timeline

pytestmark = pytest.mark.filterwarnings("ignore::gcnkit.DataWarning", "ignore::RuntimeWarning")


class Loops:
    """Answers one question at a time, straight from the plan's definitions."""

    def __init__(self, database, encoders):
        self.tables, self.encoders = database.tables, encoders
        self.x = {name: one.encode(self.tables[name]) for name, one in encoders.items()}
        self.known = {}

    def time_of(self, name, row):
        table = self.tables[name]
        if table.times is not None:
            return -np.inf if np.isnan(table.times[row]) else table.times[row]
        times = [-np.inf]
        for column, target in table.schema.references.items():
            parent = table.parents[column][row]
            if self.tables[target].times is not None and parent != -1:
                times.append(np.inf if parent < 0 else self.time_of(target, parent))
        return max(times)

    def list_events(self, path, row, moment):
        found = [(-np.inf, row)]
        for step in path:
            parents = self.tables[step.table].parents[step.column]
            found = [
                (max(time, self.time_of(step.table, child)), child)
                for time, owner in found
                for child in np.flatnonzero(parents == owner)
            ]
        return sorted(event for event in found if event[0] <= moment and event[0] < np.inf)

    def blanks(self, query, rows):
        return np.full((rows, len(list_meanings(query, self.encoders, True))), np.nan)

    def exists(self, name, row, moment):
        return row >= 0 and (self.tables[name].times is None or self.time_of(name, row) <= moment)

    def answer(self, query, row, moment):
        if (query, row, moment) not in self.known:
            exists = self.exists(query.table, row, moment)
            found = list(self.parts(query, row, moment)) if exists else self.blanks(query, 1)
            self.known[query, row, moment] = np.hstack(found)
        return self.known[query, row, moment]

    def parts(self, query, row, moment):
        def age(time):
            return (moment - time) / DAY if np.isfinite([time, moment]).all() else np.nan

        yield self.x[query.table][row, list(query.features)]
        if query.age:
            yield age(self.time_of(query.table, row))
            yield -age(self.time_of(query.table, row)) % 365.2425
        for history in query.histories:
            events = self.list_events(history.path, row, moment)
            times = np.array([time for time, _ in events])
            event = history.event
            answers = [self.answer(event, k, self.time_of(event.table, k)) for _, k in events]
            x = np.vstack([self.blanks(event, 0), *answers])
            if history.has_times:
                yield [age(times[-1]), age(times[0])] if events else [np.nan] * 2
            if history.step:
                steps_ago = (moment - times) / history.step
                yield [(steps_ago < span).sum() for span in RHYTHM[0]]
                yield [len(set(steps_ago[steps_ago < span] // 1)) for span in RHYTHM[1]]
                amounts = x[:, list(history.summed)]
                sums = [np.nansum(amounts[np.floor(steps_ago) == k], axis=0) for k in range(13)]
                yield from (np.median(sums[:steps], axis=0) for steps in (5, 13))
            for window in history.windows:
                inside = x[-window.last :] if window.last else x
                if window.length:
                    inside = x[(times > moment - window.length) & (times <= moment - window.lag)]
                if not window.last:
                    yield len(inside)
                averaged = history.major + history.minor if window.is_full else history.major
                yield np.nanmean(inside[:, list(averaged)], axis=0)
                if window.has_sums:
                    yield np.nansum(inside[:, list(history.summed)], axis=0)
        for hop in query.neighbours:
            rows, table = [row], query.table
            if hop.through:
                rows = [k for _, k in self.list_events((hop.through,), row, moment)]
                rows, table = rows[-(hop.last or len(rows)) :], hop.through.table
            rows = self.tables[table].parents[hop.column][rows] if hop.column else rows
            answers = [self.answer(hop.query, k, moment) for k in rows]
            yield np.nanmean(np.vstack([self.blanks(hop.query, 0), *answers]), axis=0)


@pytest.mark.parametrize("table", ["customers", "products", "orders"])
def test_every_aggregate_is_what_its_definition_says(table):
    database = open_database(databases.make_tables(1, 21, untidy=True), databases.SCHEMA)
    links, rng = Links(database), np.random.default_rng(0)
    rows = rng.integers(len(database.tables[table]), size=12)
    moments = databases.START.value / 1000 + DAY * rng.choice([20.0, 90, 150], size=12)
    encoder, _ = fit_database_encoder(links, table, rows, moments, None, 10.0 * DAY, True)
    assert encoder.plan.histories and encoder.plan.neighbours
    found = make_convolver(links, encoder.tables).answer(encoder.plan, rows, moments)
    loops = Loops(database, encoder.tables)
    wanted = [loops.answer(encoder.plan, *question) for question in zip(rows, moments, strict=True)]
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


def test_an_item_is_as_late_as_its_order():
    tables = databases.make_tables(0, 30)
    links = Links(open_database(tables, databases.SCHEMA))
    moment = databases.on_day(50)
    timeline = links.timeline((Reference("items", "product_id"),))
    ends = timeline.find_ends(np.arange(30), np.full(30, moment.value / 1000))
    sold = tables["items"].merge(tables["orders"]).query("at <= @moment")
    assert (ends - timeline.starts[:-1]).tolist() == np.bincount(
        sold["product_id"].astype(int)
    ).tolist()


def test_a_huge_value_of_another_owner_rounds_nothing_away():
    timeline = Timeline.of(np.array([0, 1, 1]), np.array([9.0, 1, 2]), 2)
    x, one = np.array([[1e30], [1], [2]], np.float32), np.array([1])
    sums, counts = timeline.sum_ranges(x, np.array([0]), one, one, np.array([3]))
    assert (sums.item(), counts.item()) == (3, 2)
    with pytest.raises(IndexError):
        timeline.sum_ranges(x, np.array([0]), one, one, np.array([4]))
