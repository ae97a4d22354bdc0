"""References, left-out groups, significance, stages and error rates."""

import itertools
import json
import random
from fractions import Fraction

import numpy as np
import pytest
from groups.group_models import OUTCOMES, answer, mean, model
from scipy.stats import fisher_exact
from second_checker import confirmed
from sweeps import seeds

import faircert
from faircert.checker.groups.significance import Counts, fisher_p
from faircert.report.groups.numbers import percentages, ratios

ONE = {"a": {"scores": "a"}}
KNOWN = {name: {"scores": name} for name in "abk"}


def counted(**groups):
    return [{"g": g, "a": a, "w": n} for g, counts in groups.items() for a, n in zip((1, 0), counts, strict=True)]


def checked(folder, rows, classifiers=ONE, people=None, **claim):
    people = {"weight": "w", **(people or {})}
    return confirmed(faircert.check(model(folder, rows, classifiers, {"outcome": "a", **claim}, people=people)))


def random_rows(rng, count=60):
    labels = {"g": "xyz", "h": "uv", "y": "01", "a": "011", "b": "011", "k": "0111"}
    return [{name: rng.choice(values) for name, values in labels.items()} | {"w": 1} for _ in range(count)]


@pytest.mark.parametrize("kind", [{}, {"kind": "preferred_impact", "baseline": "a"}])
def test_a_group_that_where_removes_is_listed_with_a_notice(tmp_path, kind):
    result = checked(tmp_path, counted(x=(1, 1), y=(1, 1), z=(3, 3)), where="w < 2", **kind)
    assert [(each["group"], each["size"]) for each in result.claims["c"].rates["left_out"]] == [({"g": "z"}, 0)]
    assert "g = 'z'" in result.notices[0] and not result.warnings
    result.save_report(tmp_path / "report.html")
    assert "where removes everyone" in (tmp_path / "report.html").read_text("utf-8")


def test_a_group_that_the_models_where_removes_earns_a_notice(tmp_path):
    (notice,) = checked(tmp_path, counted(x=(1, 1), y=(1, 1), z=(3, 3)), people={"where": "w < 2"}).notices
    assert "people.where removes everyone with g = 'z'" in notice


def test_a_small_group_keeps_its_rate_and_sets_no_standard_in_any_table(tmp_path):
    rows = [row | {"h": h} for row in counted(x=(40, 60), y=(50, 50), z=(1, 0)) for h in "uv"]
    alone, crossed = (checked(tmp_path, rows, groups=groups, min_group_size=5) for groups in (["g"], ["g", "h"]))
    rates = alone.claims["c"].rates
    assert (rates["left_out"][0]["rate"], rates["groups"][0]["ratio"]) == (1, Fraction(4, 5))
    assert crossed.claims["c"].rates["by_column"]["g"] == rates["groups"] + rates["left_out"]


def test_unknown_groups_are_counted_and_not_compared(tmp_path):
    rows = counted(x=(5, 5), y=(5, 5), Declined=(0, 3), **{"": (1, 0)})
    found = checked(tmp_path, rows, unknown=["declined"]).claims["c"]
    (entry,) = found.rates["left_out"]
    assert (found.verdict, entry["group"], entry["size"], entry["rate"]) == ("proved", {"g": None}, 4, Fraction(1, 4))


@pytest.mark.parametrize("seed", seeds(9, 18))
def test_a_reference_is_what_its_definition_says(tmp_path, seed):
    rng = random.Random(seed)
    rows, reference = random_rows(rng, 90), [{"g": "y", "h": "u"}, {"g": "x"}, "everyone"][seed % 3]
    limit, given = [{"min_ratio": "0.9"}, {"tolerance": "0.1"}][seed % 2], rng.choice([[], ["y"]])
    found = checked(tmp_path, rows, groups=["g", "h"], given=given, reference=reference, **limit).claims["c"]

    def rate(values):
        members = [row for row in rows if values.items() <= row.items()]
        return mean(members, [Fraction(row["a"]) for row in members])

    worst = 0
    for entry in found.rates["groups"]:
        stratum = entry.get("given", {})
        own, other = rate(stratum | entry["group"]), rate(stratum | ({} if reference == "everyone" else reference))
        assert entry["ratio_to_reference"] == own / other
        worst = max(worst, other * Fraction("0.9") - own if seed % 2 == 0 else abs(other - own) - Fraction("0.1"))
    assert found.excess == worst


@pytest.mark.parametrize("reference", [None, {"g": "x"}, "everyone"])
def test_significance_agrees_with_scipy_and_statsmodels(tmp_path, reference):
    ztest = pytest.importorskip("statsmodels.stats.proportion").proportions_ztest
    groups = {"x": (35, 165), "y": (60, 140), "z": (3, 40)}
    claim = {"reference": reference} if reference else {}
    for entry in checked(tmp_path, counted(**groups), weights_are_counts=True, **claim).claims["c"].rates["groups"]:
        name = entry["group"]["g"]
        others = {"y"} if reference is None else set(groups) if reference == "everyone" else {"x"}
        if not (others := others - {name}):
            assert (entry["shortfall"], entry["z"], entry["fisher_p"]) == (0, None, None)
            continue
        table = np.array([groups[name], np.sum([groups[each] for each in others], axis=0)])
        assert float(entry["fisher_p"]) == pytest.approx(fisher_exact(table).pvalue, rel=1e-8)
        assert float(entry["z"]) == pytest.approx(ztest(table[:, 0], table.sum(axis=1))[0], rel=1e-8)
        assert float(entry["shortfall"]) == pytest.approx(
            table[0].sum() * table[:, 0].sum() / table.sum() - table[0, 0]
        )


def test_fishers_test_on_tables_of_every_size():
    large = [
        (5000, 495_000, 5300, 494_700),
        (250_000, 250_000, 251_000, 249_000),
        (0, 10**6, 9, 10**6),
        (900, 1, 1, 900),
    ]
    for a, b, c, d in [*itertools.product((0, 1, 4), (1, 4), (0, 2, 4), (1, 4)), *large]:
        ours = float(fisher_p(Counts(a, a + b), Counts(c, c + d)))
        assert ours == pytest.approx(fisher_exact([[a, b], [c, d]]).pvalue, rel=1e-6, abs=1e-300)


def test_tests_need_counts_of_yes_and_no(tmp_path):
    for rows in (counted(x=(3, 4), y=(5, 2)), [{"g": g, "a": a, "w": 1} for g, a in (("x", 0.5), ("y", 1))]):
        assert "z" not in checked(tmp_path, rows).claims["c"].rates["groups"][0]


def test_mantel_haenszel_agrees_with_statsmodels(tmp_path):
    peer = pytest.importorskip("statsmodels.stats.contingency_tables").StratifiedTable
    tables = [[(10, 30), (25, 20)], [(4, 9), (7, 5)], [(50, 20), (60, 21)]]
    rows = [row | {"job": job} for job, (x, y) in enumerate(tables) for row in counted(x=x, y=y)]
    (test,) = checked(tmp_path, rows, given=["job"], weights_are_counts=True).claims["c"].rates["mantel_haenszel"]
    theirs = peer(list(map(np.array, tables)))
    null = theirs.test_null_odds()
    assert (test["group"], test["against"]) == ({"g": "x"}, {"g": "y"})
    ours = [float(test[key]) for key in ("statistic", "p", "odds_ratio")]
    assert ours == pytest.approx([null.statistic, null.pvalue, theirs.oddsratio_pooled], rel=1e-8)


@pytest.mark.parametrize("selected", range(5, 11))
def test_the_note_appears_exactly_when_one_more_selection_reverses_the_finding(tmp_path, selected):
    def result(x, y):
        return checked(tmp_path, counted(x=(x, 20 - x), y=(y, 20 - y)), min_ratio=0.8, weights_are_counts=True)

    now = result(selected, 10)
    is_close = any(result(*more).verdict != now.verdict for more in ((selected + 1, 10), (selected, 11)))
    assert any("one more selection" in each for each in now.notices) == is_close == (selected in (7, 8))


@pytest.mark.parametrize(
    ("groups", "claim", "reversed_by"),
    [
        # One more would lift x higher than it would y, but it is y that x must keep up with.
        ({"x": (1, 1), "y": (6, 4)}, {}, {"x": {"g": "y"}, "y": {"g": "x"}}),
        # Nobody outside x is left to select.
        ({"x": (3, 2), "y": (2, 0)}, {"reference": "everyone"}, {}),
    ],
)
def test_one_more_selection_comes_from_another_group_that_has_someone_left(tmp_path, groups, claim, reversed_by):
    found = checked(tmp_path, counted(**groups), min_ratio=0.8, weights_are_counts=True, **claim).claims["c"]
    assert {each["group"]["g"]: each["one_more_in"] for each in found.figures.get("reversed_by_one", [])} == reversed_by


def test_no_group_stands_in_for_a_reference_that_its_stratum_lacks(tmp_path):
    rows = [{"g": g, "h": "u", "job": job, "a": a, "w": 1} for g, job, a in ("xp1", "yp0", "yq1", "zq1")]
    rates = checked(tmp_path, rows, groups=["g", "h"], given=["job"], reference={"g": "x"}).claims["c"].rates
    assert [each["ratio_to_reference"] for each in rates["by_column"]["g"]] == [1, 0, None, None]


@pytest.mark.parametrize("outcome", [each for each in OUTCOMES if each != "a"] + ["a and b and k", "not (a or b)"])
def test_shares_add_up_to_the_gap(tmp_path, outcome):
    rng = random.Random(outcome)
    rows = [row | {name: f"{rng.randint(0, 4)}/4" for name in "abk"} for row in random_rows(rng, 12)]
    found = checked(tmp_path, rows, KNOWN, outcome=outcome, **rng.choice([{}, {"among": "k or a"}])).claims["c"]
    high, low = found.rates["worst"]
    assert sum(stage["share"] for stage in found.figures["stages"]) == high["rate"] - low["rate"] > 0


def test_a_funnels_shares_and_ratios_by_hand(tmp_path):
    rows = [
        {"g": "x", "a": "0.45", "b": "0.34", "k": "0.5", "w": 1},
        {"g": "y", "a": "0.5", "b": "0.4", "k": "0.5", "w": 1},
    ]
    result = checked(tmp_path, rows, KNOWN, outcome="a and b and k", min_ratio=0.8)
    stages = [(each["stage"], each["ratio"], each["share"]) for each in result.claims["c"].figures["stages"]]
    # A stage's gap, times the mean of the other stages' rates.
    first, second = Fraction("0.05") * Fraction("0.37") / 2, Fraction("0.06") * Fraction("0.475") / 2
    assert stages == [("a", Fraction(9, 10), first), ("b", Fraction(17, 20), second), ("k", 1, 0)]
    assert "Every stage passes on its own, and the whole fails" in " ".join(str(result).split())


def test_no_stage_is_blamed_for_those_who_never_reached_it(tmp_path):
    rows = [{"g": g, "a": a, "b": a, "w": n} for g, a, n in (("x", 1, 1), ("x", 0, 3), ("y", 1, 3), ("y", 0, 1))]
    stages = (
        checked(tmp_path, rows, {name: KNOWN[name] for name in "ab"}, outcome="a and b").claims["c"].figures["stages"]
    )
    assert [(each["share"], each["passes"]) for each in stages] == [(Fraction(1, 2), False), (0, True)]


def test_the_witness_of_a_design_gets_shares(tmp_path):
    promised = {name: {"parity": {"groups": ["g"]}} for name in "ab"}
    found = answer(tmp_path, [{"g": g} for g in "xxyy"], promised, {"outcome": "a or b"})
    assert sum(stage["share"] for stage in found.figures["stages"]) == found.excess == Fraction(1, 2)


def test_error_rates_and_their_claims_agree_with_fairlearn(tmp_path):
    metrics, learn = pytest.importorskip("fairlearn.metrics"), pytest.importorskip("sklearn.metrics")
    rows = random_rows(random.Random(0), 200)
    y, a, b = (np.array([int(row[name]) for row in rows]) for name in "yab")
    groups = np.array([row["g"] for row in rows])
    for key, gap in (
        ("equalized_odds", metrics.equalized_odds_difference),
        ("equal_opportunity", metrics.equal_opportunity_difference),
    ):
        found = checked(tmp_path, rows, KNOWN, outcome="a and b", **{key: "y == 1"}).claims["c"]
        assert float(found.excess) == pytest.approx(gap(y, a & b, sensitive_features=groups))
    measures = {name: getattr(metrics, name) for name in ("true_positive_rate", "false_positive_rate")}
    first, second = (stage["errors"] for stage in found.figures["stages"])
    for errors, decided, who in ((found.figures["errors"], a & b, a >= 0), (first, a, a >= 0), (second, b, a == 1)):
        for entry, (name, measure) in itertools.product(
            errors, (measures | {"precision": learn.precision_score}).items()
        ):
            own = who & (groups == entry["group"]["g"])
            assert float(entry[name]) == pytest.approx(measure(y[own], decided[own]))


def many_subgroups(columns, count, **claim):
    rng = np.random.default_rng(0)
    people = {f"s{i}": rng.integers(0, 2, count) for i in range(columns)}
    built = faircert.Model(
        people | {"g": rng.integers(0, 2, count), "y": rng.integers(0, 2, count), "a": rng.random(count).round(2)}
    )
    built.claim("c", built.classifier("a", scores="a"), kind="parity", groups=["g"], subgroups=list(people), **claim)
    return built


@pytest.mark.parametrize(
    "claim", [{}, {"given": ["y"], "min_group_size": 4}, {"reference": "everyone", "min_group_share": 0.03}]
)
def test_abridged_subgroups_give_the_worst_comparison_of_them_all(claim):
    built = many_subgroups(7, 150, **claim)
    found, (whole,) = faircert.check(built).claims["c"], built._system.questions
    excess, worst = whole.worst(whole.values())
    assert (found.excess, [each["group"] for each in found.rates["worst"]]) == (
        excess,
        [each.group.values for each in worst],
    )
    listed = len(found.rates["groups"]) + len(found.rates["left_out"])
    assert listed + found.rates["omitted"] == len(whole.layout.rates) + len(whole.layout.left_out)


def test_ten_subgroup_columns_keep_the_time_limit_and_a_small_output():
    built = many_subgroups(10, 2000)
    assert faircert.check(built, timeout=1e-3).verdict == "unknown"
    result = faircert.check(built)
    assert result.verdict == "refuted" and len(json.dumps([result.to_dict(), result.certificate])) < 50_000


def test_the_exports_legend_names_its_variables(tmp_path):
    rows = [
        {"id": name, "g": g, "low": f"0.{i + 1}"}
        for i, (name, g) in enumerate(zip(("ann", "bob", "cy"), "xxy", strict=True))
    ]
    z3 = pytest.importorskip("z3")
    text = faircert.export(model(tmp_path, rows, {"a": {"min": "low", "max": "low"}}, {"outcome": "a"}))
    solver = z3.Solver()
    solver.from_string(text)
    assert solver.check() == z3.sat
    legend = {line.partition(" ; ")[2]: line.split()[1] for line in text.splitlines() if line.startswith("(declare")}
    values = {meaning: solver.model()[z3.Real(name)].as_fraction() for meaning, name in legend.items()}
    expected = {
        "a for ann": "0.1",
        "a for bob": "0.2",
        "a for cy": "0.3",
        "the rate of g = x": "0.15",
        "the rate of g = y": "0.3",
    }
    assert values == {meaning: Fraction(value) for meaning, value in expected.items()}


def test_rounding_never_crosses_a_threshold():
    from gmpy2 import mpq

    assert ratios([mpq("0.79996"), mpq(1), None], mpq(4, 5)) == ["0.79996", "1.00000", "–"]
    assert percentages([mpq(1, 10**4), mpq(1, 2)]) == ["0.01%", "50.00%"]
