"""Verdicts on plain lemmas, on quantifiers, on the use of earlier lemmas and on induction."""

from fractions import Fraction

import pytest
from gmpy2 import mpq
from lemma_support import lemma_file, second_opinion

from faircert import InputError
from faircert.lemmas import export_lemma, prove, verify_lemma
from faircert.model.lemma.constraints import Constraints
from faircert.model.lemma.language import Scope
from faircert.model.lemma.terms import subterms
from faircert.search.lemma.pieces import without_branching_numbers

TRUE = [
    ("(a - b)**2 >= 0", []),
    ("a*a + b*b + c*c >= a*b + b*c + c*a", []),
    ("a * (1 - a) <= 1/4", []),
    ("a*a * (1 - a) <= 4/27", ["0 <= a <= 1"]),
    ("a**3 + b**3 + c**3 >= 3*a*b*c", ["min(a, b, c) >= 0"]),
    ("a/(b + c) + b/(a + c) + c/(a + b) >= 3/2", ["a > 0", "b > 0", "c > 0"]),
    ("a**4 * b**2 + a**2 * b**4 + 1 >= 3 * a*a * b*b", []),
    ("a**3 - a + 0.385 > 0", ["0 <= a <= 1"]),
    ("a*a + 1e-12 > 0", []),
    ("a*a + a + 1 != 0", []),
    ("a / a == 1", ["a != 0"]),
    ("a**-2 > 0", ["a < 0"]),
    ("a / b <= 1", ["a / b < 1", "b > 0"]),
    ("(a / b if b > 0 else 0) >= 0", ["a >= 0"]),
    ("implies(b != 0, a / b * b == a)", []),
    ("a == 0 or b == 0", ["a * b == 0"]),
    ("a == b", ["a**3 == b**3"]),
    ("abs(a * b) == abs(a) * abs(b)", []),
    ("max(a, b) + min(a, b) == a + b", []),
    ("abs(clip(a, 0, 1) - clip(b, 0, 1)) <= abs(a - b)", []),
    ("(a > 0) + (a <= 0) == 1", []),
    ("((a > 0) if b > 0 else 1/2) <= 1", []),
    ("1.414 < a < 1.415", ["a*a == 2", "a > 0"]),
    ("0.1 + 0.2 == 0.3", []),
    ("-2**2 == -4 and 2**3**2 == 512 and 1 - 2 - 3 == -4 and 8 / 4 / 2 == 1 and a**0 == 1", []),
    ("exists(y, a < y < b)", ["a < b"]),
    ("exists(y, a * y + b == 0)", ["a != 0"]),
    ("exists(y, y >= a and y >= b and (y == a or y == b))", []),
    ("a == 0", ["forall(y, a * y >= 0)"]),
]
FALSE = [
    ("a * (1 - a) < 1/4", [], {"a": Fraction(1, 2)}),
    ("a * (1 - a) <= 1/4 - 1e-30", [], {"a": Fraction(1, 2)}),
    ("7 * a != 3", [], {"a": Fraction(3, 7)}),
    ("a > 0", ["a >= 0"], {"a": 0}),
    ("a < 1000.5", ["a > 1000"], {"a": 1001}),
    ("exists(y, y * y == a)", [], {"a": -1}),
    ("forall(y, y * y >= a)", [], {"a": 1}),
]
XOR = {
    "each": ["pu", "pv"],
    "given": ["0 <= pu <= 1", "0 <= pv <= 1", "abs(pu - pv) <= d"],
    "start": {"xu": 0, "xv": 0},
    "step": {"xu": "xu + pu - 2*xu*pu", "xv": "xv + pv - 2*xv*pv"},
    "invariant": ["0 <= xu <= 1", "0 <= xv <= 1"],
}


def verdict(path):
    """Of `prove`, after seeing that `verify` confirms it."""
    result = prove(path)
    assert verify_lemma(path, result.certificate).verdict == (
        result.verdict if result.evidence == "checked" else "unknown"
    )
    return result.verdict, result.evidence


@pytest.mark.parametrize(("claim", "assume"), TRUE)
def test_true_lemmas_are_checked(tmp_path, claim, assume):
    assert verdict(lemma_file(tmp_path, claim, assume, "a b c")) == ("proved", "checked")


@pytest.mark.parametrize(("claim", "assume", "witness"), FALSE)
def test_counterexamples_are_simple(tmp_path, claim, assume, witness):
    result = prove(lemma_file(tmp_path, claim, assume, "a"))
    assert (result.verdict, result.evidence, result.witness) == ("refuted", "checked", witness)


def test_an_irrational_counterexample_is_a_checked_root(tmp_path):
    path = lemma_file(tmp_path, "1 - (1 - p)**2 != 1/2", ["0 <= p <= 1"], "p")
    assert verdict(path) == ("refuted", "checked")
    root = prove(path).witness["p"]
    assert root.polynomial == (1, -4, 2)
    assert float(root) == pytest.approx(1 - 0.5**0.5, abs=1e-12)


def test_what_only_z3_can_show_is_marked_so(tmp_path):
    path = lemma_file(tmp_path, "exists(y, y * y == a)", ["a >= 0"], "a")
    assert verdict(path) == ("proved", "solver")
    assert prove(path, require_checked=True).verdict == "unknown"


@pytest.mark.parametrize(
    ("claim", "assume", "expected"),
    [
        ("exists(d, d > 0 and forall(x, implies(abs(x) < d, x**2 < a)))", "a > 0", "proved"),
        ("exists(d, d > 0 and forall(x, implies(abs(x) < d, x**2 < a)))", "a >= 0", "refuted"),
        (
            "a >= 2",
            "forall(p, q, implies(0 <= min(p, q) <= max(p, q) <= 1, abs(p*p - q*q) <= a * abs(p - q)))",
            "proved",
        ),
    ],
)
def test_quantifiers_over_abs_are_decided(tmp_path, claim, assume, expected):
    assert prove(lemma_file(tmp_path, claim, [assume], "a")).verdict == expected


@pytest.mark.parametrize(
    "text",
    [
        "abs(abs(a) - abs(b)) < max(a, b, 1/2)",
        "min(a, a, -b) * abs(a) == (a if abs(b) > 1 else max(a, 0))",
        "not implies(clip(a, -1, b)**2 >= 1, (a > 0) + (min(a, b) < 0) != 1)",
    ],
)
def test_cases_for_the_solver_hold_where_the_condition_does(text):
    problem = Constraints(("a", "b"), (Scope().declare("ab").condition(text),))
    cases = without_branching_numbers(problem)
    assert not {each.operator for each in subterms(cases.conditions[0])} & {"abs", "min", "max", "if"}
    points = [{"a": mpq(a, 2), "b": mpq(b, 2)} for a in range(-4, 5) for b in range(-4, 5)]
    assert list(map(cases.holds_at, points)) == list(map(problem.holds_at, points))


def test_the_floor_for_an_or_of_four_is_checked_with_no_earlier_lemma(tmp_path):
    pairs = ["aw", "bx", "cy", "ez"]
    assume = [f"0.38 <= {u} <= 1 and 0.38 <= {v} <= 1 and abs({u} - {v}) <= d" for u, v in pairs]
    claim = "(1 - a) * (1 - b) * (1 - c) * (1 - e) - (1 - w) * (1 - x) * (1 - y) * (1 - z) <= d"
    assert verdict(lemma_file(tmp_path, claim, assume, "a b c e w x y z d")) == ("proved", "checked")


def test_a_lemma_that_uses_solver_evidence_has_no_better(tmp_path):
    root = {"variables": ["a"], "assume": ["a >= 0"], "claim": "exists(y, y * y == a)"}
    path = lemma_file(tmp_path, "exists(z, z * z == 2)", use=["root(2)"], witness={"z": "y"}, lemmas={"root": root})
    assert prove(path).lemmas["lemma"].evidence == "solver"


@pytest.mark.parametrize("assume", [["a > 1", "a < 0"], ["a >= 1/2", "a * a < 1/5"], ["1 > 2"], ["forall(y, y < a)"]])
def test_contradictory_assumptions_are_an_error(tmp_path, assume):
    path = lemma_file(tmp_path, "a == 7", assume, "a")
    for action in (prove, export_lemma):
        with pytest.raises(InputError, match="assumptions contradict"):
            action(path)


@pytest.mark.parametrize(
    ("claim", "assume"),
    [
        ("a / a == 1", []),
        ("0 / a == 0", ["a >= 0"]),
        ("a == 0 or a / a == 1", []),
        ("a > 0", ["1 / a > 0"]),
        ("a**-1 < 0", []),
        ("1 / (a*a - 2) != 0", []),
        ("1 / (a - a) > 0", []),
        ("a / (1 - 1) > 0", []),
        ("exists(y, a / y == 1)", ["a > 0"]),
        ("(0 if a > 0 else 1 / a) <= 0", []),
    ],
)
def test_a_divisor_that_can_be_zero_is_an_error(tmp_path, claim, assume):
    with pytest.raises(InputError, match=r"divisor .* zero"):
        prove(lemma_file(tmp_path, claim, assume, "a"))


def test_wrong_witnesses_neither_prove_nor_refute_a_true_claim(tmp_path):
    result = prove(lemma_file(tmp_path, "exists(y, y > a)", [], "a", witness={"y": "2 * a"}))
    assert result.verdict == "unknown"
    assert "witnesses fail at a = 0" in result.reason


def test_a_witness_cannot_see_a_variable_that_is_chosen_after_it(tmp_path):
    assert verdict(lemma_file(tmp_path, "forall(x, exists(y, y == x))", witness={"y": "x"})) == ("proved", "checked")
    assert prove(lemma_file(tmp_path, "exists(y, forall(x, y == x))", witness={"y": "x"})).verdict == "refuted"


def test_definitions_capture_no_names(tmp_path):
    define = {"double": "2 * a", "plus(a)": "a + double", "exceeded(x)": "exists(y, y > x)"}
    claim = ["plus(1) == 1 + 2 * a", "forall(y, exceeded(y))"]
    assert verdict(lemma_file(tmp_path, claim, [], "a", define=define)) == ("proved", "checked")


def test_an_earlier_lemma_gives_nothing_unless_it_is_proved_and_its_assumptions_hold(tmp_path):
    lemmas = {
        "false": {"variables": ["a"], "claim": "a > 0"},
        "narrow": {"variables": ["a"], "assume": "a > 1", "claim": "a > 0"},
    }
    result = prove(lemma_file(tmp_path, "a > 0", [], "a", use=["false", "narrow"], lemmas=lemmas))
    assert [each.verdict for each in result.lemmas.values()] == ["refuted", "proved", "refuted"]


@pytest.mark.parametrize(
    ("expect", "claim", "overall"), [("refuted", "1 > 2", "proved"), ("refuted", "2 > 1", "refuted")]
)
def test_a_file_is_proved_when_all_come_out_as_expected(tmp_path, expect, claim, overall):
    assert prove(lemma_file(tmp_path, lemmas={"x": {"claim": claim, "expect": expect}})).verdict == overall


def test_included_lemmas_can_be_used_and_are_part_of_the_digest(tmp_path):
    lemma_file(tmp_path, "a * a >= 0", [], "a", name="my-square.toml")
    path = lemma_file(tmp_path, "(b - 1)**2 >= 0", [], "b", include=["my-square.toml"], use=["my_square(b - 1)"])
    result = prove(path)
    assert (result.verdict, list(result.lemmas)) == ("proved", ["my_square", "lemma"])
    lemma_file(tmp_path, "a * a >= 0", ["a > 0"], "a", name="my-square.toml")
    assert prove(path).certificate["inputs"] != result.certificate["inputs"]


def test_the_xor_of_k_stretches_by_at_most_k(tmp_path):
    path = lemma_file(tmp_path, "abs(xu - xv) <= k * d", [], "d", induction=XOR)
    assert verdict(path) == ("proved", "checked")
    assert second_opinion(export_lemma(path))[0] == "unsat"


@pytest.mark.parametrize(
    ("claim", "induction", "steps"),
    [
        ("x >= 1", {"start": {"x": 0}, "step": {"x": "x + 1"}}, 0),
        ("x >= 3", {"from": 2, "start": {"x": 0}, "step": {"x": "x + 1"}}, 2),
        ("x <= 4", {"start": {"x": 0}, "step": {"x": "x + 1"}}, 5),
        ("x != 7", {"start": {"x": 0}, "step": {"x": "x + 1"}}, 7),
        ("x < 500", {"start": {"x": 0}, "step": {"x": "x + 1"}}, 512),
        ("x <= 100", {"each": ["p"], "given": "0 <= p <= 1", "start": {"x": 0}, "step": {"x": "x + p"}}, 128),
        ("x == k", {"each": ["p"], "given": "p == 1 or p == 2", "start": {"x": 0}, "step": {"x": "x + p"}}, 1),
    ],
)
def test_a_false_base_or_step_is_refuted_by_a_run(tmp_path, claim, induction, steps):
    path = lemma_file(tmp_path, claim, induction=induction)
    result = prove(path)
    assert (result.verdict, result.evidence, result.witness["k"]) == ("refuted", "checked", steps)
    assert verify_lemma(path, result.certificate).verdict == "refuted"


@pytest.mark.parametrize(
    ("claim", "invariant", "reason"),
    [
        ("x != -1/2", [], "step of the induction fails"),
        ("x >= 0", ["x >= 1"], "false at the start"),
        ("x < 10**6", [], "step"),
    ],
)
def test_a_failed_induction_is_unknown_until_a_run_breaks_the_claim(tmp_path, claim, invariant, reason):
    result = prove(
        lemma_file(tmp_path, claim, induction={"start": {"x": 0}, "step": {"x": "x + 1"}, "invariant": invariant})
    )
    assert result.verdict == "unknown"
    assert reason in result.reason


def test_a_step_sees_the_number_of_steps_before_it(tmp_path):
    induction = {"from": 3, "start": {"total": 0}, "step": {"total": "total + k + 1"}}
    assert verdict(lemma_file(tmp_path, "total == k * (k + 1) / 2 >= 6", induction=induction)) == ("proved", "checked")


def test_an_induction_is_refused_if_no_step_can_be_taken_or_one_divides_by_zero(tmp_path):
    with pytest.raises(InputError, match="contradict"):
        prove(lemma_file(tmp_path, "k == 0", induction={"each": ["p"], "given": ["p > 1", "p < 0"]}))
    with pytest.raises(InputError, match="divisor 'k - 5'"):
        prove(lemma_file(tmp_path, "x * x >= 0", induction={"start": {"x": 0}, "step": {"x": "1 / (k - 5)"}}))


def test_running_out_of_time_is_unknown(tmp_path):
    result = prove(lemma_file(tmp_path, "abs(xu - xv) <= k * d", [], "d", induction=XOR), timeout=1e-6)
    assert (result.verdict, result.evidence) == ("unknown", None)
    assert "--timeout" in result.reason
