"""`bounds`, `stretch` and `thinning`, against their closed forms."""

from fractions import Fraction

import pytest

import faircert
from faircert.repairs import repair


def universal(outcome, count, **promises):
    model = faircert.Model()
    model.metric("merit")
    for name in "abcdefghij"[:count]:
        model.classifier(name, metric="merit", **promises)
    model.claim("fair", outcome, metric="merit")
    return model


def two_people(**columns):
    model = faircert.Model({"id": ["ann", "bob"], "merit": ["0.5", "0.6"], **columns})
    model.metric("merit", columns={"merit": 1})
    return model


@pytest.mark.parametrize(("count", "floor"), [(2, "0.5"), (3, "0.4227"), (10, "0.2258")])
def test_an_or_needs_the_floor_at_which_its_slope_is_one(repaired, count, floor):
    found, written = repaired(universal(" or ".join("abcdefghij"[:count]), count), "bounds")
    assert list(written["classifiers"].values()) == [{"metric": "merit", "min": floor}] * count
    assert count * (1 - Fraction(floor) + Fraction(1, 10**4)) ** (count - 1) > 1
    assert (found.optimum, found.cost) == ("local", Fraction(floor))


def test_an_and_needs_ceilings(repaired):
    _, written = repaired(universal("a and b", 2), "bounds")
    assert [(each.get("min"), each["max"]) for each in written["classifiers"].values()] == [(None, "0.5")] * 2


def test_each_classifier_gives_way_at_its_own_end(repaired):
    _, written = repaired(universal("a or not b", 2), "bounds")
    assert written["classifiers"] == {"a": {"metric": "merit", "min": "0.5"}, "b": {"metric": "merit", "max": "0.5"}}


def test_an_xor_is_flattest_in_the_middle(repaired):
    _, written = repaired(universal("xor(a, b)", 2), "bounds")
    assert written["classifiers"]["a"] == {"metric": "merit", "min": "0.25", "max": "0.75"}


def test_classifiers_in_an_easier_claim_get_a_milder_floor(repaired):
    model = universal("a or b", 6)
    model.claim("other", "c or d or e", metric="merit")
    _, written = repaired(model, "bounds")
    assert [each.get("min") for each in written["classifiers"].values()] == ["0.5"] * 2 + ["0.4227"] * 3 + [None]


def test_a_floor_for_each_person_is_kept_under_the_new_one(repaired):
    model = two_people(least=["0.1", "0.2"])
    model.classifier("a", metric="merit", min="least")
    model.classifier("b", metric="merit", min="least")
    model.claim("fair", "a or b", metric="merit")
    _, written = repaired(model, "bounds")
    # The gap from floor f at distance 0.1 is 0.1 × (2 − 2f − 0.1).
    assert written["classifiers"]["a"]["min"] == "max(least, 0.45)"


def test_stretch_is_shared_out_and_rounded_down(repaired):
    _, written = repaired(universal("a or b or c", 3), "stretch")
    assert [each["stretch"] for each in written["classifiers"].values()] == ["0.3333"] * 3


def test_only_the_named_classifier_changes(repaired):
    _, written = repaired(universal("a or b", 2, stretch="0.75"), "stretch", only="b")
    assert written["classifiers"]["a"]["stretch"] == "0.75"
    assert 0.2499 <= float(written["classifiers"]["b"]["stretch"]) <= 0.25


def test_a_classifier_with_no_metric_gets_one_and_is_not_made_constant(repaired):
    model = faircert.Model()
    model.metric("merit")
    model.claim("fair", model.classifier("free", min=0.4, max=0.6), metric="merit")
    assert "same outcome" in repair(model, "bounds").refusals["bounds"].reason
    assert repaired(model, "stretch")[1]["classifiers"]["free"]["metric"] == "merit"


def presence_model(rates, **screen):
    model = two_people(q=rates)
    model.classifier("present", scores="q")
    model.classifier("screen", **screen)
    model.claim("naive", "present and screen", metric="merit")
    return model


def test_thinning_keeps_everyone_at_the_lowest_rate(repaired, tmp_path):
    found, written = repaired(presence_model(["0.9", "0.3"], metric="merit"), "thinning")
    assert written["people"]["columns"] == {"present_kept": "0.3 / q"}
    assert found.cost == Fraction(3, 10)
    assert faircert.load(tmp_path / "out/model.toml")._system.classifiers["present"].scores.constant() == Fraction(
        3, 10
    )


def test_thinning_is_not_applied_twice(repaired):
    model = presence_model(["0.9", "0.3"], metric="merit")
    model.classifier("keep", scores="0.3 / q")
    model.claim("thinned", "present and keep and screen", metric="merit")
    assert repaired(model, "thinning")[1]["classifiers"]["keep"] == {"scores": 1}


def test_thinning_leaves_a_known_screen_alone(repaired):
    assert repaired(presence_model(["0.9", "0.3"], scores="merit"), "thinning")[1]["classifiers"]["screen"] == {
        "scores": "merit"
    }


@pytest.mark.parametrize(
    ("model", "reason"),
    [(presence_model(["0.9", "0"], metric="merit"), "keep nobody"), (presence_model(["0.9", "0.6"]), "does not prove")],
)
def test_thinning_says_why_it_cannot_help(model, reason):
    assert reason in repair(model, "thinning").refusals["thinning"].reason
