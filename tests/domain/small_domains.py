"""Random rules on small domains, and the answer to any claim by trying every pair of applicants."""

import itertools
import operator
from fractions import Fraction

import faircert


def domain_of(cells):
    """The `[domain]` that holds these cells of each column. A range stands for steps, and a list for values."""
    columns = {}
    for name, (values, *missing) in cells.items():
        keys = (
            {"min": values[0], "max": values[-1], "step": values.step}
            if isinstance(values, range)
            else {"values": values}
        )
        columns[name] = keys | {"missing": bool(missing)}
    return columns


def everyone(cells):
    lists = [[*values, *missing] for values, *missing in cells.values()]
    return [dict(zip(cells, row, strict=True)) for row in itertools.product(*lists)]


CELLS = {
    "x": (range(6),),
    "y": (range(-2, 5, 2),),
    "gap": (range(1, 4), None),
    "term": ([12, 36, 24],),
    "sex": (["f", "m"],),
    "town": (["a", "b", "c"], None),
}
LEAVES = ["column", "column", "constant", "gap", "test"]
OPERATIONS = ["+", "+", "-", "*", "/", "min", "max", "abs", "if"]


def random_number(random, depth, numeric=("x", "y", "term")):
    """A formula, with a function that computes it."""
    kind = random.choice(OPERATIONS if depth else LEAVES)
    if kind == "column":
        name = random.choice(numeric)
        return name, lambda person: Fraction(person[name])
    if kind == "constant":
        value = random.randint(-3, 6)
        return f"({value})", lambda _: Fraction(value)
    if kind == "gap":
        return "(2.5 if is_missing(gap) else gap)", lambda person: Fraction(person["gap"] or Fraction(5, 2))
    if kind == "test":
        return random_test(random, 0, numeric)
    (a, f), (b, g) = (random_number(random, random.randrange(depth), numeric) for _ in range(2))
    if kind == "if":
        test, holds = random_test(random, depth - 1, numeric)
        return f"({a} if {test} else {b})", lambda person: f(person) if holds(person) else g(person)
    if kind == "/":
        return f"({a} / {b} if {b} != 0 else 1)", lambda person: f(person) / g(person) if g(person) else Fraction(1)
    if kind == "abs":
        return f"abs({a} - {b})", lambda person: abs(f(person) - g(person))
    function = {"+": operator.add, "-": operator.sub, "*": operator.mul, "min": min, "max": max}[kind]
    return f"{kind}({a}, {b})" if kind.isalpha() else f"({a} {kind} {b})", lambda person: function(f(person), g(person))


def random_test(random, depth, numeric=("x", "y", "term")):
    kind = random.choice(["sex", "town", "order", "order", "gap"] + ["and", "or", "not", "order"] * depth)
    if kind == "sex":
        return "(sex == 'M')", lambda person: Fraction(person["sex"] == "m")
    if kind == "town":
        return "(not is_missing(town) and town in ['a', 'c'])", lambda person: Fraction(person["town"] in ("a", "c"))
    if kind == "gap":
        return "(is_missing(gap) or gap > 2)", lambda person: Fraction(person["gap"] in (None, 3))
    if kind == "order":
        name, level = random.choice(numeric), random.randint(0, 4)
        a, f = random_number(random, depth, numeric) if depth else (name, lambda person: person[name])
        sign, compare = random.choice(
            [("<", operator.lt), (">=", operator.ge), ("<=", operator.le), (">", operator.gt), ("==", operator.eq)]
        )
        return f"({a} {sign} {level})", lambda person: Fraction(compare(f(person), level))
    (a, f), (b, g) = (random_test(random, depth - 1, numeric) for _ in range(2))
    if kind == "not":
        return f"(not {a})", lambda person: 1 - f(person)
    return f"({a} {kind} {b})", lambda person: (min if kind == "and" else max)(f(person), g(person))


def random_claim(random, numeric, others):
    """The keys of a flip or monotone claim."""
    if random.random() < 0.4:
        names = random.sample(numeric, random.randint(1, 2))
        return {"kind": "monotone", "rising": names[:1], "falling": names[1:]}
    within = {random.choice(numeric): random.choice([1, 2, 12])} if random.random() < 0.5 else {}
    choices = [name for name in [*others, *others, *numeric] if name not in within]
    return {
        "kind": "flip",
        "change": sorted(set(random.sample(choices, random.randint(not within, 2)))),
        "within": within,
    }


def compares(claim, u, v):
    """Whether a flip or monotone claim forbids a drop from u to v."""
    differing = [name for name in u if u[name] != v[name]]
    if claim["kind"] == "monotone":
        if len(differing) != 1 or None in (u[name := differing[0]], v[name]):
            return False
        return (name in claim.get("rising", ()) and u[name] < v[name]) or (
            name in claim.get("falling", ()) and u[name] > v[name]
        )
    within = claim.get("within", {})
    return all(
        name in claim["change"]
        or (name in within and None not in (u[name], v[name]) and abs(u[name] - v[name]) <= within[name])
        for name in differing
    )


def enumerated(claim, people, values, tolerance=0):
    """The excess, and the share of `people` with a counterpart who breaks the claim. A value of None is left out."""
    moving = {*claim.get("change", ()), *claim.get("within", ()), *claim.get("rising", ()), *claim.get("falling", ())}
    alike = {}
    for position, person in enumerate(people):
        if values[position] is not None:
            alike.setdefault(tuple(cell for name, cell in person.items() if name not in moving), []).append(position)
    gaps = {
        (i, j): values[i] - values[j] - tolerance
        for members in alike.values()
        for i, j in itertools.permutations(members, 2)
        if compares(claim, people[i], people[j])
    }
    failing = {i for pair, gap in gaps.items() if gap > 0 for i in pair}
    return (max(0, *gaps.values()) if gaps else None), Fraction(len(failing), len(people))


def model_on(cells):
    model = faircert.Model()
    model.domain(domain_of(cells))
    return model
