"""Bad and oversized lemma files, and random ones against Python's own arithmetic and cvc5."""

import itertools
import random
import re
from fractions import Fraction

import pytest
import tomlkit
from lemma_support import lemma_file, second_opinion
from sweeps import LEAST

from faircert import InputError
from faircert.files.lemma.theories import read_theory
from faircert.lemmas import export_lemma, prove

COUNT = {"each": ["p"], "start": {"x": 0}, "step": {"x": "x + p"}}
SQUARE = {"square": {"variables": ["z"], "claim": "z * z >= 0"}}
DOUBLING = {"f0(x)": "x + x", **{f"f{i + 1}(x)": f"f{i}(f{i}(x))" for i in range(30)}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"claim": []}, "nothing to prove"),
        ({"asume": []}, "Did you mean 'assume'"),
        ({"claim": "aa > 0"}, "claim: unknown variable 'aa'. Did you mean 'a'"),
        ({"claim": "a + 1"}, "where a condition is needed"),
        ({"claim": "a ^ 2 >= 0"}, "power with **"),
        ({"claim": "a ** 0.5 >= 0"}, "whole number as its exponent"),
        ({"claim": "2 ** a >= 0"}, "whole number as its exponent"),
        ({"claim": "a = 1"}, "cannot read"),
        ({"claim": "a % 2 == 0"}, "not allowed"),
        ({"claim": "a in [1]"}, "not allowed"),
        ({"claim": "__import__('os').system('true') == 0"}, "not allowed"),
        ({"claim": "sin(a) > 0"}, "unknown function 'sin'"),
        ({"claim": "abs(a, a) > 0"}, "wrong arguments"),
        ({"claim": "exists(a, a > 0)"}, "already in use"),
        ({"claim": "exists(y, y > 0) + 1 > 0"}, "quantifier inside a number"),
        ({"variables": ["a", "a"]}, "already in use"),
        ({"variables": ["a", "x) (assert false"]}, "cannot be a name"),
        ({"variables": ["a", "ª"]}, "cannot be a name"),
        ({"define": {"f(x)": "f(x)"}}, "unknown function 'f'"),
        ({"define": {"f(1)": "2"}}, "cannot head a definition"),
        ({"witness": {"y": 1}}, "unknown quantified variable 'y'"),
        ({"claim": "exists(y, z, y > z)", "witness": {"y": 1}}, "z has none"),
        ({"lemmas": {"one": {"claim": "1 > 0", "use": "two"}, "two": {"claim": "1 > 0", "use": "one"}}}, "cycle"),
        ({"lemmas": {"one": {"claim": "1 > 0", "use": "one"}}}, "cycle"),
        ({"include": ["lemma.toml"]}, "cycle"),
        ({"include": ["absent.toml"]}, "cannot read the file"),
        ({"lemmas": SQUARE, "use": "square"}, "no value for z"),
        ({"lemmas": SQUARE, "use": "square(1, z=2)"}, "twice"),
        ({"lemmas": SQUARE, "use": "square(1, 2)"}, "too many"),
        ({"lemmas": {"no": {"claim": "0 > 1", "expect": "refuted"}}, "use": "no"}, "expected to be false"),
        ({"induction": COUNT, "assume": "x > 0"}, "assume: 'x' changes"),
        ({"induction": COUNT, "claim": "p > 0"}, "claim: 'p' changes"),
        ({"induction": {**COUNT, "given": "k < 1"}}, "induction.given: 'k' changes"),
        ({"induction": {**COUNT, "step": {}}}, "both a start and a step"),
        ({"induction": {**COUNT, "from": -1}}, "out of range"),
        ({"claims": {}}, "faircert check"),
        # Limits
        ({"title": "x" * 2**20}, "over the limit of 1 MiB"),
        ({"claim": "-" * 5000 + "a > 0"}, "nested"),
        ({"claim": "a" + " / a" * 500 + " > 0"}, "limit"),
        ({"claim": "a > 1e999999999"}, "not a number"),
        ({"claim": "a > 0." + "1" * 5000}, "not a number"),
        ({"claim": "a > 9**9**9**9"}, "limit"),
        ({"claim": "a > ((9**999)**999)**999"}, "digits"),
        ({"claim": "(a**100)**100 >= 0"}, "degree"),
        ({"variables": list("abcdefgh"), "claim": "(a + b + c + d + e + f + g + h)**100 >= 0"}, "limit"),
        ({"variables": [f"v{i}" for i in range(2000)]}, "number of names"),
        ({"define": DOUBLING}, "limit"),
        ({"induction": {"from": 20, "start": {"x": "a + 9"}, "step": {"x": "x**9"}}}, "limit"),
    ],
)
def test_bad_input_gets_a_short_message(tmp_path, keys, message):
    path = lemma_file(tmp_path)
    path.write_text(tomlkit.dumps({"variables": ["a"], "claim": "a == a", **keys}), encoding="utf-8")
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        prove(path)
    assert str(caught.value).startswith(str(path))
    assert len(str(caught.value)) < len(str(path)) + 330


def test_a_long_sum_is_not_deep(tmp_path):
    assert prove(lemma_file(tmp_path, " + ".join(["a"] * 900) + " == 900 * a", [], "a")).verdict == "proved"


def test_random_text_is_read_or_refused():
    chooser, read = random.Random(0), 0
    symbols = "a b y f 0 1 2 .5 1e9 1j 0x1 + - * / ** ( ) , < <= == != = [ ] # : ... é 'a' \n \0"
    words = f"{symbols} and or not if else abs min exists forall implies clip True None lambda".split(" ")
    for _ in range(1500):
        tokens = re.findall(r"\w+|\*\*|[<>=!]=|\S", random_condition(chooser, 2)[0])
        for _ in range(chooser.randrange(3)):
            spot = chooser.randrange(len(tokens))
            tokens[spot : spot + chooser.randrange(2)] = chooser.sample(words, chooser.randrange(1, 3))
        try:
            read_theory({"variables": ["a", "b"], "define": {"f(x)": "x + a"}, "claim": " ".join(tokens)})
            read += 1
        except InputError as error:
            assert len(str(error)) < 400
    assert 250 < read < 1250


def random_number(chooser, depth):
    """As text, and as a Python function of a and b."""
    if depth == 0:
        n = chooser.randrange(-2, 3)
        return chooser.choice([("a", lambda a, b: a), ("b", lambda a, b: b), (f"({n})", lambda a, b: Fraction(n))])
    (s, f), (t, g) = (random_number(chooser, chooser.randrange(depth)) for _ in range(2))
    forms = {
        f"({s} + {t})": lambda x, y: x + y,
        f"({s} - {t})": lambda x, y: x - y,
        f"({s} * {t})": lambda x, y: x * y,
        f"({s} / (1 + abs({t})))": lambda x, y: x / (1 + abs(y)),
        f"(-{s}**2)": lambda x, y: -(x**2),
        f"abs({s})": lambda x, y: abs(x),
        f"min({s}, {t})": min,
        f"max({s}, {t})": max,
        f"({s} if {t} > 0 else 1)": lambda x, y: x if y > 0 else Fraction(1),
    }
    text, combine = chooser.choice(list(forms.items()))
    return text, lambda a, b: combine(f(a, b), g(a, b))


def random_condition(chooser, depth):
    if depth == 0:
        (s, f), (t, g) = random_number(chooser, 2), random_number(chooser, 1)
        word, name = chooser.choice([("<", "lt"), ("<=", "le"), (">", "gt"), (">=", "ge"), ("==", "eq"), ("!=", "ne")])
        return f"{s} {word} {t}", lambda a, b: getattr(f(a, b), f"__{name}__")(g(a, b))
    (s, f), (t, g) = (random_condition(chooser, chooser.randrange(depth)) for _ in range(2))
    forms = {
        f"({s} and {t})": lambda x, y: x and y,
        f"({s} or {t})": lambda x, y: x or y,
        f"(not {s})": lambda x, y: not x,
        f"implies({s}, {t})": lambda x, y: not x or y,
    }
    text, combine = chooser.choice(list(forms.items()))
    return text, lambda a, b: combine(f(a, b), g(a, b))


def test_random_lemmas_agree_with_a_grid_and_with_cvc5(tmp_path):
    chooser, verdicts = random.Random(1), []
    grid = list(itertools.product([Fraction(n, 2) for n in range(-4, 5)], repeat=2))
    for _ in range(max(80, LEAST)):
        claim, true_at = random_condition(chooser, 2)
        path = lemma_file(tmp_path, claim, ["-2 <= a <= 2"], "a b")
        result = prove(path)
        verdicts.append(result.verdict)
        if result.verdict == "proved":
            assert all(true_at(a, b) for a, b in grid), claim
        elif all(isinstance(value, Fraction) for value in result.witness.values()):
            assert not true_at(**result.witness), claim
        if len(verdicts) % 4 == 0:
            assert second_opinion(export_lemma(path))[0] != {"proved": "sat", "refuted": "unsat"}[result.verdict], claim
    assert min(verdicts.count("proved"), verdicts.count("refuted")) >= 8
