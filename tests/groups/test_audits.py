import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
from groups.group_models import OUTCOMES, answer, chance, load, mean, model
from support import DATA, needs_data
from sweeps import seeds

import faircert

KNOWN = {name: {"scores": name} for name in "abk"}


def random_rows(rng, count=40):
    labels = {"g": "xyz", "h": "uv", "s": "01", "t": "pq", "y": "ny"}
    return [
        {name: rng.choice(values) for name, values in labels.items()}
        | {name: f"{rng.randint(1, 8)}/8" for name in "abk"}
        | {"w": rng.randint(1, 5)}
        for _ in range(count)
    ]


def chances(rows, holds):
    return [chance(holds, [row[name] for name in "abk"]) for row in rows]


def parity_by_definition(rows, claim):
    holds, among = OUTCOMES[claim["outcome"]], OUTCOMES.get(claim.get("among"), lambda *_: True)
    rows = [row for row in rows if "where" not in claim or row["w"] > 1]
    strata = {}
    for fixed in itertools.product(*([(), (column,)] for column in claim["subgroups"])):
        for row in rows:
            key = tuple((column, row[column]) for column in [*claim["groups"], *itertools.chain(*fixed)])
            strata.setdefault(tuple(row[c] for c in claim["given"]), {}).setdefault(key, []).append(row)
    worst = Fraction(0)
    for sets in strata.values():
        rates = [
            mean(each, chances(each, lambda *c: holds(*c) and among(*c))) / mean(each, chances(each, among))
            for each in sets.values()
            if sum(row["w"] for row in each) >= claim.get("min_group_size", 0)
        ]
        gap = Fraction(claim.get("min_ratio", 1)) * max(rates) - min(rates)
        worst = max(worst, gap - Fraction(claim.get("tolerance", 0)))
    return worst


@pytest.mark.parametrize("seed", seeds(16, 40, also=[21]))
def test_parity_is_what_its_definition_says(tmp_path, seed):
    rng = random.Random(seed)
    rows = random_rows(rng)
    claim = {
        "outcome": rng.choice(list(OUTCOMES)),
        "groups": rng.choice([["g"], ["g", "h"]]),
        "given": rng.choice([[], ["y"]]),
        "subgroups": rng.choice([[], [], ["s"], ["s", "t"]]),
        **rng.choice([{}, {"tolerance": "0.4"}, {"min_ratio": "0.6"}]),
        **rng.choice([{}, {"among": "a"}, {"among": "a or b"}]),
        **rng.choice([{}, {"where": "w > 1"}, {"min_group_size": 6}]),
    }
    found, expected = answer(tmp_path, rows, KNOWN, claim, people={"weight": "w"}), parity_by_definition(rows, claim)
    assert (found.excess, found.excess_bound) == (expected, expected)
    assert (found.verdict, found.evidence) == ("refuted" if expected else "proved", "checked")


@pytest.mark.parametrize("seed", seeds(6, 12))
def test_preferences_are_what_their_definitions_say(tmp_path, seed):
    rng = random.Random(seed)
    rows, text, baseline = random_rows(rng, 15), rng.choice(list(OUTCOMES)), rng.choice(list(OUTCOMES))
    rules = {name: {group: rng.choice("abk") for group in "xyz"} for name in "ab"}
    classifiers = KNOWN | {name: {"by": "g", "scores": each} for name, each in rules.items()}

    def rate(group, outcome, under):
        members = [row for row in rows if row["g"] == group]
        columns = rules["a"][under], rules["b"][under], "k"
        return mean(members, [chance(OUTCOMES[outcome], [row[column] for column in columns]) for row in members])

    def excess(**claim):
        return answer(tmp_path, rows, classifiers, {"outcome": text, **claim}, people={"weight": "w"}).excess

    groups = {row["g"] for row in rows}
    envy = max(rate(g, text, h) - rate(g, text, g) for g in groups for h in groups)
    loss = max(rate(g, baseline, g) - rate(g, text, g) for g in groups)
    assert excess(kind="preferred_treatment") == envy
    listed = answer(tmp_path, rows, classifiers, {"outcome": text, "kind": "preferred_treatment"}).rates["groups"]
    assert len(listed) == len(groups) ** 2
    assert excess(kind="preferred_impact", baseline=baseline, tolerance=0.01) == max(loss - Fraction(1, 100), 0)


def test_rules_that_where_removes_are_listed(tmp_path):
    classifiers = {"a": {"by": "g", "scores": {"x": 0.5, "y": 0.5, "z": 1}}}
    claim = {"outcome": "a", "kind": "preferred_treatment", "where": "g != 'z'"}
    found = answer(tmp_path, [{"g": g} for g in "xyz"], classifiers, claim)
    assert (found.verdict, [entry["group"] for entry in found.rates["left_out"]]) == ("proved", [{"g": "z"}])


def test_rates_agree_with_fairlearn(tmp_path):
    metrics, pandas = pytest.importorskip("fairlearn.metrics"), pytest.importorskip("pandas")
    rows = [row | {"a": int(Fraction(row["a"]) > 0.4)} for row in random_rows(random.Random(1), 300)]
    frame = pandas.DataFrame(rows)
    labels = {"y_true": frame.y == "y", "y_pred": frame.a}
    peer = metrics.MetricFrame(
        metrics=metrics.selection_rate,
        sensitive_features=frame[["g", "h"]],
        sample_params={"sample_weight": frame.w},
        **labels,
    )
    found = answer(tmp_path, rows, KNOWN, {"outcome": "a", "groups": ["g", "h"]}, people={"weight": "w"})
    ours = {tuple(entry["group"].values()): float(entry["rate"]) for entry in found.rates["groups"]}
    assert ours == pytest.approx(peer.by_group.to_dict())
    assert float(found.excess) == pytest.approx(peer.difference())
    assert float(found.rates["worst"][1]["ratio"]) == pytest.approx(peer.ratio())
    alone = {entry["group"]["h"]: float(entry["rate"]) for entry in found.rates["by_column"]["h"]}
    assert alone == pytest.approx({h: np.average(each.a, weights=each.w) for h, each in frame.groupby("h")})
    for claim, measure in (
        ({"given": ["y"]}, metrics.equalized_odds_difference),
        ({"where": "y == 'y'"}, metrics.equal_opportunity_difference),
    ):
        excess = answer(tmp_path, rows, KNOWN, {"outcome": "a", **claim}).excess
        assert float(excess) == pytest.approx(measure(*labels.values(), sensitive_features=frame.g))


@needs_data
def test_equalized_odds_of_either_compas_score(tmp_path):
    found = faircert.check(
        load(
            tmp_path,
            people={"file": str(DATA / "compas.csv"), "where": "race in ['African-American', 'Caucasian']"},
            classifiers={"general": {"scores": "decile_score >= 5"}, "violent": {"scores": "v_decile_score >= 5"}},
            claims={
                "c": {
                    "kind": "parity",
                    "outcome": "general or violent",
                    "groups": ["race"],
                    "given": ["two_year_recid"],
                }
            },
        )
    )
    assert found.claims["c"].excess == Fraction(456523, 2670960) + Fraction(1, 20)


SIZED = [{"g": "x", "a": 1, "w": 60}, {"g": "y", "a": 0.8, "w": 39}, {"g": "z", "a": 0, "w": 1}]
ONE = {"a": {"scores": "a"}}


@pytest.mark.parametrize(
    ("limit", "left_out"),
    [
        ({}, []),
        ({"min_group_size": 1}, []),
        ({"min_group_size": 2}, ["z"]),
        ({"min_group_share": 0.01}, []),
        ({"min_group_share": 0.02}, ["z"]),
    ],
)
def test_a_small_group_counts_unless_it_is_listed(tmp_path, limit, left_out):
    found = answer(tmp_path, SIZED, ONE, {"outcome": "a", "min_ratio": 0.8, **limit}, people={"weight": "w"})
    assert [entry["group"]["g"] for entry in found.rates["left_out"]] == left_out
    assert found.verdict == ("proved" if left_out else "refuted")


def test_each_group_is_told_how_many_rows_it_lost(tmp_path):
    gaps = [{"g": "X", "a": "?"}, {"g": "x", "a": ""}, {"g": "new", "a": ""}, {"g": "?", "a": 1}]
    rows = [{"g": "x", "a": 1}, {"g": "y", "a": 1}, *gaps]
    found = answer(tmp_path, rows, ONE, {"outcome": "a"}, people={"drop_incomplete": True, "missing": ["?"]})
    assert {entry["group"]["g"]: entry["rows"] for entry in found.rates["dropped"]} == {"x": 2, "new": 1, None: 1}


@pytest.mark.parametrize(
    ("rows", "claim", "warning"),
    [
        ([*SIZED[:2], {"g": "z", "a": 0, "w": 0}], {}, "g = 'z' has no rate: its weight is 0"),
        (SIZED, {"among": "a"}, "g = 'z' has no rate: nobody in it reaches"),
        ([row | {"y": row["g"] == "z"} for row in SIZED], {"given": ["y"]}, "holds only one group (g = 'z')"),
    ],
)
def test_a_group_that_cannot_be_compared_is_listed_with_a_warning(tmp_path, rows, claim, warning):
    built = model(tmp_path, rows, ONE, {"outcome": "a", **claim}, people={"weight": "w"})
    result = faircert.check(built)
    assert any(warning in each for each in result.warnings)
    assert [entry["group"] for entry in result.claims["c"].rates["left_out"]] == [{"g": "z"}]
    with pytest.raises(faircert.InputError):
        faircert.check(built, strict=True)


BY = {"a": {"by": "g", "scores": {"x": "a", "y": "a", "z": "a"}}}
TREATMENT = {"kind": "preferred_treatment"}


@pytest.mark.parametrize(
    ("classifiers", "claim", "people", "words"),
    [
        (ONE, {"groups": []}, {}, "nothing to compare"),
        (ONE, {"groups": ["gg"]}, {}, "Did you mean 'g'"),
        (ONE, {"given": ["w"]}, {}, "nothing to compare"),
        (ONE, {"given": ["G"]}, {}, "named twice"),
        (ONE, {"min_group_size": 50}, {"weight": "w"}, "smaller than min_group_size"),
        (ONE, {}, {"missing": ["z"]}, "has no value"),
        (ONE, {}, {"weight": "w - 2"}, "the weight is -1"),
        (ONE, {"min_ratio": 0.8, "tolerance": 0}, {}, "both given"),
        (ONE, {"min_ratio": 80}, {}, "above 1"),
        (ONE, {"min_ratio": 0}, {}, "ratio of 0"),
        (ONE, {"confidence": 1}, {}, "between 0 and 1"),
        ({"a": {}}, {"reference": "everyone"}, {}, "known classifiers"),
        (ONE, {"reference": {"g": "xx"}}, {}, "Did you mean 'x'"),
        (ONE, {"reference": {"w": 1}}, {}, "column of groups 'w'"),
        (ONE, {"reference": {}}, {}, "no group is named"),
        (ONE, {"truth": "a"}, {}, "0.8, not 1 or 0"),
        (ONE, {"truth": "w > 1", "equalized_odds": "w > 1"}, {}, "both given"),
        (ONE, {"equal_opportunity": "w > 50"}, {}, "fewer than two people"),
        (ONE, {"metric": "m"}, {}, "unknown key"),
        ({"a": {}}, {"confidence": 0.9}, {}, "known classifiers"),
        (ONE | {"b": {}}, {"among": "b"}, {}, "known classifiers"),
        (ONE, {"kind": "preferred_impact"}, {}, "baseline is missing"),
        (ONE, TREATMENT, {}, "no other rules"),
        (BY, TREATMENT | {"groups": ["w"]}, {}, "goes by 'g'"),
        (BY, TREATMENT | {"groups": ["g", "w"]}, {}, "exactly one column"),
        ({"a": {"by": "g", "scores": {"x": "a", "y": "a", "z": "w"}}}, TREATMENT, {}, "rule of a for 'z'.*60 is not"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, classifiers, claim, people, words):
    with pytest.raises(faircert.InputError, match=words):
        model(tmp_path, SIZED, classifiers, {"outcome": "a", **claim}, people=people)
