"""Repairs of a lottery's rounds and tickets."""

import pytest

import faircert


def test_the_other_order_of_rounds(tmp_path):
    repair = faircert.repair(faircert.init("reserve", tmp_path), "rounds").repairs["rounds"]
    assert repair.summary == "flats: 3 for local == 1, then 9 for anyone"


def flats(reserved):
    model = faircert.Model({"local": [1] * 25 + [0] * 50})
    model.cohort("x", 36, mechanism="lottery", rounds=[{"size": 36 - reserved}, {"who": "local", "size": reserved}])
    model.claim("fair", "x", kind="parity", groups=["local"], tolerance=0.16)
    return model


def test_the_nearest_size_of_a_reserve():
    # Open seats go to both groups alike, so each reserved seat adds four points to the gap.
    repair = faircert.repair(flats(17), "reserve").repairs["reserve"]
    assert (repair.summary, repair.cost) == ("x: 17 → 4 seats for local", 13)


def test_tickets_that_make_chances_proportional():
    model = faircert.Model({"t": [1, 1, 1, 1, 2, 2]})
    model.cohort("x", 3, mechanism="lottery", tickets="t")
    model.classifier("intended", scores="t * 3 / 8")
    model.claim("fair", "x", kind="preferred_impact", groups=["t"], baseline="intended", tolerance=0.001)
    chances = faircert.repair(model, "tickets").repairs["tickets"].result.claims["fair"].chances
    assert list(map(float, chances.values())) == pytest.approx([3 / 8] * 4 + [3 / 4] * 2, abs=1e-4)


def test_tickets_that_give_twins_the_chance_of_others():
    model = faircert.Model({"home": [1, 1, 2, 3, 4], "twin": [1, 1, 0, 0, 0]})
    model.cohort("x", 3, mechanism="lottery", together=["home"])
    model.claim("fair", "x", kind="parity", groups=["twin"], tolerance=0.01)
    assert faircert.repair(model, "tickets").repairs["tickets"].result.verdict == "proved"
    assert "no lottery with several rounds" in faircert.repair(model, "rounds").refusals["rounds"].reason
