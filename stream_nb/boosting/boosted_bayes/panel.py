"""The panel: the few fields that are crossed with each other and that measure nearness.

Seats go to the fields whose own counts predict best, so a wide stream costs no more here than a narrow one.
"""

import math

from stream_nb.features.binning import deviation_of, rank_of
from stream_nb.features.hashing import mix
from stream_nb.features.kinds import NUMBER, TAGS
from stream_nb.features.lean import Array, part
from stream_nb.features.records import Record, record_type

SEATS = 24
SEAT = record_type(path="i8", salt="i8", merit="f8", relief="f8", weight="f8")
# A seat's value in the event being read.
SITTER = record_type(value="i8", token="i8", rank="f8")
# What the members need to know of each of the event's values.
TRAIT = record_type(rank="f8", deviation="f8", stage="i8", gain="f8")

ABSENT = -1
_MERIT_SPAN = 1000


@part
def seat_of(field: Record, seats: Array, seated: int) -> int:
    seat: int = field.seat
    return seat if 0 <= seat < seated and seats[seat].path == field.path else ABSENT


@part
def read_panel(
    values: Array, fields: Array, seats: Array, seated: int, sitters: Array, traits: Array
) -> None:
    for seat in range(seated):
        sitters[seat].value, sitters[seat].token, sitters[seat].rank = ABSENT, ~seats[seat].salt, 0.0
    for place in range(len(values)):
        value, trait = values[place], traits[place]
        if value.kind >= TAGS:
            continue
        field = fields[value.slot]
        trait.rank = trait.deviation = 0.0
        if value.kind == NUMBER:
            trait.rank = rank_of(field.edges, value.number) if field.edge_count else 0.5
            trait.deviation = deviation_of(field.edges, value.number)
        seat = seat_of(field, seats, seated)
        if seat != ABSENT:
            sitter = sitters[seat]
            sitter.value, sitter.token, sitter.rank = place, mix(value.salt, value.token), trait.rank


@part
def review_panel(
    values: Array, fields: Array, seats: Array, head: Record, traits: Array, sitters: Array
) -> int:
    """Update the merits from the traits' gains, and fill seats. Returns a bit for each seat that changed hands."""
    changed, challenger, best = 0, ABSENT, -math.inf
    for seat in range(head.seated):
        if sitters[seat].value == ABSENT:
            seats[seat].merit -= (seats[seat].merit + 0.01) / min(head.tick, _MERIT_SPAN)
    for place in range(len(values)):
        value = values[place]
        if value.kind >= TAGS:
            continue
        field = fields[value.slot]
        field.merit += (traits[place].gain - field.merit) / min(field.seen + 20, _MERIT_SPAN)
        seat = seat_of(field, seats, head.seated)
        if seat == ABSENT and head.seated < SEATS:
            seat = head.seated
            head.seated += 1
        if seat == ABSENT:
            if field.merit > best:
                challenger, best = value.slot, field.merit
            continue
        if seats[seat].salt != field.salt:
            _sit(field, seats, seat)
            changed |= 1 << seat
        seats[seat].merit += (field.merit - seats[seat].merit) / 4
    if challenger != ABSENT and head.tick % 8 == 0:
        worst = 0
        for seat in range(SEATS):
            if seats[seat].merit < seats[worst].merit:
                worst = seat
        if best > seats[worst].merit + 0.2 * abs(best) + 0.005:
            _sit(fields[challenger], seats, worst)
            changed |= 1 << worst
    return changed


@part
def _sit(field: Record, seats: Array, seat: int) -> None:
    field.seat = seat
    seats[seat].path, seats[seat].salt, seats[seat].merit = field.path, field.salt, field.merit
    seats[seat].relief = 0.0


@part
def weigh_seats(seats: Array, seated: int, tune: Record) -> None:
    """Give the seats weights that add up to 1."""
    best, total = 0.0, 0.0
    for seat in range(seated):
        best = max(best, seats[seat].merit)
    for seat in range(seated):
        seats[seat].weight = (max(seats[seat].merit, 0.0) + 0.03 * best + 0.003) ** tune.near_power
        seats[seat].weight *= math.exp(seats[seat].relief)
        total += seats[seat].weight
    for seat in range(seated):
        seats[seat].weight /= total
