"""Columns whose names look like those of open chances."""

from fractions import Fraction

import pytest
from second_checker import confirmed

import faircert


def test_a_share_counts_a_column_whose_name_opens_with_a_bracket():
    model = faircert.Model()
    model.domain({"[Q1] age": (0, 9, 1), "sex": [0, 1]})
    model.claim("c", score="sex * (col('[Q1] age') > 7)", kind="flip", change=["sex"], share=True)
    result = confirmed(faircert.check(model)).claims["c"]
    assert result.share == result.share_bound == Fraction(1, 5)


def test_a_column_is_not_taken_for_a_promised_chance():
    model = faircert.Model()
    model.domain({"[partner]": (0, 1), "sex": [0, 1]})
    model.classifier("partner")
    model.claim("c", "partner", kind="flip", change=["sex"], where="col('[partner]') == 0")
    with pytest.raises(faircert.InputError, match="Rename one"):
        faircert.check(model)
