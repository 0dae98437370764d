import csv

from pin_cycles import PINNED, count_all


def test_cycles_and_beats_are_as_pinned():
    pinned = list(csv.reader(PINNED.read_text().splitlines()))
    assert len(pinned) > 200
    assert count_all() == pinned, "if the timing changed on purpose, run tools/dev pin-cycles"
