"""Pools too large to list their cohorts, where the checker's own bound shows the lottery best."""

import random

from support import load

import faircert


def test_many_tight_quotas(tmp_path):
    rng = random.Random(3)
    rows = ", ".join("{" + ", ".join(f"{c} = {rng.randrange(4)}" for c in "abcde") + "}" for _ in range(160))
    model = load(
        tmp_path,
        f"""
        people.rows = [{rows}]
        metrics.m.columns.a = 0.1
        cohorts.team = {{ size = 32, quotas = [{", ".join(f"{{ per = ['{c}'], min = 8 }}" for c in "abcde")}] }}
        claims.fair = {{ outcome = "team", metric = "m", tolerance = 0.3 }}
        """,
    )
    claim = faircert.verify(model, faircert.check(model).certificate).claims["fair"]
    assert (claim.verdict, claim.figures["optimal"], sum(claim.chances.values())) == ("proved", True, 32)
