"""One applicant's chance of an outcome as a term, by conditioning on each source of randomness in a fixed order.

A gate is a truth value, ("count", least, gates) with None for an odd number, or a source: (0, number, formula) for
having so many runs, (1, classifier's position, run) for a coin, and (2, slot, run, task, undecided, said yes).
"""

import ast
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import combinations, count, permutations, product
from typing import Any

from .domain_formulas import Formulas, Symbol, constant, equal
from .domain_terms import ALWAYS, NEVER, Term, Variable, atom, greater, lesser, positive, quotient, term, total
from .rules import BadInput, Json, Unknown, known, tick
from .tables import cell_value, fold

Gate = Any


def counted(least: int | None, gates: Sequence[Gate]) -> Gate:
    held, rest = sum(each is True for each in gates), tuple(each for each in gates if not isinstance(each, bool))
    if least is None:
        return ("count", None, rest + (True,) * (held % 2)) if rest else held % 2 == 1
    return least <= held or (least - held <= len(rest) and ("count", least - held, rest))


def _denied(gate: Gate) -> Gate:
    return counted(None, [gate, True])


def _subsets(items: Sequence[Any]) -> list[tuple[Any, ...]]:
    return [subset for size in range(len(items) + 1) for subset in combinations(items, size)]


def _sources(gate: Gate) -> Iterator[Gate]:
    if isinstance(gate, tuple) and gate[0] == "count":
        yield from (source for each in gate[2] for source in _sources(each))
    elif isinstance(gate, tuple):
        yield from [(1, task, gate[2]) for task in gate[4]] if gate[0] == 2 and gate[4] else [gate]


def _given(gate: Gate, answers: dict[Gate, bool]) -> Gate:
    if isinstance(gate, bool) or gate in answers:
        return answers.get(gate, gate)
    if gate[0] == "count":
        return counted(gate[1], [_given(each, answers) for each in gate[2]])
    if gate[0] != 2:
        return gate
    said = {task: answers.get((1, task, gate[2])) for task in gate[4]}
    left = tuple(task for task in said if said[task] is None)
    return said.get(gate[3]) is not False and (*gate[:4], left, gate[5] | {task for task in said if said[task]})


def _afresh(gate: Gate, run: int) -> Gate:
    if isinstance(gate, bool) or gate[0] == 0:
        return gate
    if gate[0] == "count":
        return (*gate[:2], tuple(_afresh(each, run) for each in gate[2]))
    return (*gate[:2], (run, *gate[2]), *gate[3:])


def _ends(value: Term) -> list[Fraction]:
    """The least and greatest value of a whole number, by its form."""
    if value.op in ("variable", "is", "positive"):
        return [value.data.low, value.data.high] if value.op == "variable" else [Fraction(0), Fraction(1)]
    if value.op == "sum":
        ends = [sorted(weight * end for end in _ends(part)) for part, weight in value.parts.items()]
        return [value.constant + sum(each[side] for each in ends) for side in (0, 1)]
    corners = [max(a, b) if value.op == "max" else a * b for a, b in product(*map(_ends, value.args))]
    return [min(corners), max(corners)]


class Applicant(Formulas):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._document = self.domain.model.document
        self.classifiers: Json = self._document.get("classifiers", {})
        self._names = list(self.classifiers)
        self.faults: list[Term] = []
        self.conditions: list[Term] = []
        self.choices: dict[str, Term] = {}
        self.chances: dict[str, Term] = {}
        self._runs, self._named, self._coins = count(1), dict[str, Gate](), set[Gate]()
        self._known: dict[Gate, Term] = {True: ALWAYS, False: NEVER}

    def choose(self, name: str) -> Term:
        if fold(f"[{name}]") in self.domain.columns:
            raise BadInput(f"a column has the name of the open chance [{name}]")
        return self.choices.setdefault(name, atom("variable", (), Variable(f"[{name}]", self.person)))

    def needed(self, symbol: Symbol) -> Symbol:
        self.faults += [symbol.missing, symbol.broken]
        return symbol

    def number(self, formula: object) -> Term:
        return self.needed(self.formula(formula).numeric()).number

    def probability(self, symbol: Symbol) -> Term:
        self.faults += [] if symbol.is_truth else [positive(-symbol.number) + positive(symbol.number - 1)]
        return self.needed(symbol.numeric()).number

    def bounds(self, name: str) -> list[Term]:
        return [self.probability(self.formula(self.classifiers[name].get(*each))) for each in (("min", 0), ("max", 1))]

    def chance(self, name: str) -> Term:
        section = known(self.classifiers[name], "scores by metric stretch min max parity")
        if name in self.chances:
            return self.chances[name]
        if "scores" not in section:
            chance, (low, high) = self.choose(name), self.bounds(name)
            self.faults.append(positive(low - high))
            self.conditions += [chance - low, high - chance]
        elif "by" in section:
            group = self.needed(self.column(section["by"]))
            rules = [
                (equal(group, constant(cell_value(k, 2))), self.formula(v).numeric())
                for k, v in section["scores"].items()
            ]
            self.faults.append(1 - positive(total(member for member, _ in rules)))
            value, missing, broken = (
                total(member * getattr(rule, key) for member, rule in rules) for key in ("number", "missing", "broken")
            )
            chance = self.probability(Symbol(value, {}, missing, broken, all(rule.is_truth for _, rule in rules)))
        else:
            chance = self.probability(self.formula(section["scores"]))
        return self.chances.setdefault(name, chance)

    def outcome(self, text: str) -> list[Term]:
        """The chance of the outcome or, for a whole slot, of each result."""
        slot = self._document.get("slots", {}).get(text.strip())
        gates = [self._won(text.strip(), task) for task in slot["tasks"]] if slot else [self._read(text)]
        self._coins = {source for gate in gates for source in _sources(gate) if source[0] == 1}
        for _, position, _ in sorted(self._coins):
            self.chance(self._names[position])
        results = [self._expand(gate) for gate in gates]
        return [*results, 1 - total(results)] if slot else results

    def _read(self, text: str) -> Gate:
        line = text.replace("\r", " ").replace("\n", " ").strip()
        return self._gate(ast.parse(line, mode="eval").body, line)

    def _gate(self, node: ast.expr, line: str) -> Gate:
        match node:
            case ast.Name(name) if name in self.classifiers:
                return 1, self._names.index(name), ()
            case ast.Name(name):
                if name not in self._named:
                    self._named[name] = self._read(self._document["outcomes"][name])
                return self._named[name]
            case ast.Attribute(ast.Name(name), task):
                return self._won(name, task)
            case ast.UnaryOp(ast.Not(), operand):
                return _denied(self._gate(operand, line))
            case ast.BoolOp(connective, operands):
                return counted(
                    1 if isinstance(connective, ast.Or) else len(operands),
                    [self._gate(each, line) for each in operands],
                )
            case ast.Call(ast.Name("any" | "all" | "xor" | "at_least" as name), operands, []):
                gates = [gate for each in operands[name == "at_least" :] for gate in self._inputs(each, name, line)]
                return counted(
                    {"any": 1, "all": len(gates), "xor": None}.get(name, getattr(operands[0], "value", 0)), gates
                )
        raise Unknown("recheck has no rule for this outcome")

    def _inputs(self, node: ast.expr, function: str, line: str) -> list[Gate]:
        match node:
            case ast.Call(ast.Name("runs"), [repeated, times], []):
                gate, text = self._gate(repeated, line), str(ast.get_source_segment(line, times))
                most = int(_ends(self.formula(text).number)[1])
                runs = [((0, at + 1, text), _afresh(gate, next(self._runs))) for at in range(most)]
                if isinstance(times, ast.Constant):
                    return [run for _, run in runs]
                return [
                    counted(1, [_denied(has), run]) if function == "all" else counted(2, [has, run])
                    for has, run in runs
                ]
        return [self._gate(node, line)]

    def _won(self, name: str, task: str) -> Gate:
        slot = known(self._document["slots"][name], "tasks tie_break randomize bids reserve positions")
        tasks, at = tuple(map(self._names.index, slot["tasks"])), slot["tasks"].index(task)
        if slot.get("tie_break") != "priority":
            return 2, name, (), tasks[at], tasks, frozenset()
        return counted(at + 1, [*(_denied((1, other, ())) for other in tasks[:at]), (1, tasks[at], ())])

    def _expand(self, gate: Gate) -> Term:
        if gate not in self._known:
            tick()
            source, weights = min(_sources(gate), key=lambda each: each[:3]), dict[Term, Term]()
            for weight, answers in (self._has_runs, self._toss, self._draw)[source[0]](source):
                rest = self._expand(_given(gate, answers))
                weights[rest] = weights.get(rest, NEVER) + weight
            self._known[gate] = total(weights[rest] * rest for rest in weights) if len(weights) > 1 else rest
        return self._known[gate]

    def _has_runs(self, source: Gate) -> list[tuple[Term, dict[Gate, bool]]]:
        runs = self.number(source[2])
        self.faults.append(positive(-runs))
        return [(1 - positive(source[1] - runs), {source: True}), (positive(source[1] - runs), {source: False})]

    def _toss(self, source: Gate) -> list[tuple[Term, dict[Gate, bool]]]:
        own, run = self._names[source[1]], source[2]
        tables = [each for each in self._document.get("coins", {}).items() if own in each[1]["classifiers"]]
        name, table = tables[0] if tables else ("", {"classifiers": [own], "joint": "any"})
        coins = {
            each: coin for each in table["classifiers"] if (coin := (1, self._names.index(each), run)) in self._coins
        }
        if table["joint"] == "any" and len(coins) > 1:
            tossed = {self._names[coin[1]] for coin in self._coins}
            coins = {each: (1, self._names.index(each), run) for each in table["classifiers"] if each in tossed}
        law, chance = dict[tuple[str, ...], Term](), self.chances
        if known(table, "classifiers joint")["joint"] == "shared" and len(coins) > 1:
            for yes in _subsets([*coins]):
                room = reduce(lesser, [chance[c] for c in yes] or [ALWAYS]) - reduce(
                    greater, [chance[c] for c in coins if c not in yes] or [NEVER]
                )
                law[yes] = greater(room, NEVER) if 0 < len(yes) < len(coins) else room
        else:
            free = {yes: self.choose(f"{name}: {' and '.join(yes)}") for yes in _subsets([*coins]) if len(yes) > 1}
            law = {(c,): chance[c] - total(free[yes] for yes in free if c in yes) for c in coins}
            law[()] = 1 - total([*law.values(), *free.values()])
            self.conditions += law.values() if free else ()
            law |= free
        return [(weight, {coin: c in yes for c, coin in coins.items()}) for yes, weight in law.items()]

    def _draw(self, source: Gate) -> list[tuple[Term, dict[Gate, bool]]]:
        slot = self._document["slots"][source[1]]
        yes = [task for task in slot["tasks"] if self._names.index(task) in source[5]]
        rule = slot.get("bids") or slot.get("randomize") or slot["tie_break"]
        given = {task: self.number(1 if rule == "uniform" else rule[task]) for task in slot["tasks"] if rule != "any"}
        if "bids" in slot:
            positions = self.number(slot.get("positions", 1))
            if not positions.lattice or any(each.denominator > 1 for each in positions.lattice):
                raise Unknown("recheck has no rule for positions that may not be whole")
            self.faults.append(positive(1 - positions))
            results = _auction({t: given[t] for t in yes}, self.number(slot.get("reserve", 0)), positions)
        elif "randomize" in slot:
            self.faults.append(
                total(positive(-share) for share in given.values()) + positive(total(given.values()) - 1)
            )
            results = {(): 1 - total(given[task] for task in yes)} | {(task,): given[task] for task in yes}
        else:
            if rule == "any":
                shares = [self.choose(f"{source[1]}: {task} among {', '.join(yes)}") for task in yes[:-1]]
                self.conditions.append(1 - total(shares))
            else:
                self.faults.append(total(1 - positive(weight) for weight in given.values()))
                shares = [quotient(given[task], total(given[each] for each in yes)) for task in yes[:-1]]
            results = dict(zip(((task,) for task in yes), [*shares, 1 - total(shares)], strict=True))
        nodes = {task: (*source[:3], self._names.index(task), *source[4:]) for task in slot["tasks"]}
        return [
            (weight, {node: task in winners for task, node in nodes.items()}) for winners, weight in results.items()
        ]


def _auction(bids: dict[str, Term], reserve: Term, positions: Term) -> dict[tuple[str, ...], Term]:
    def wins(winners: Sequence[str], lot: Sequence[str], is_full: bool) -> Term:
        tick()
        holds = [1 - positive(reserve - bids[task]) for task in winners]
        for loser in (task for task in bids if task not in winners):
            leads = ((bids[task] - bids[loser], lot.index(task) < lot.index(loser)) for task in winners)
            beaten = [1 - positive(-lead) if is_ahead else positive(lead) for lead, is_ahead in leads]
            holds += beaten if is_full else [positive(reserve - bids[loser])]
        return reduce(Term.__mul__, holds, ALWAYS)

    results = {}
    for each in _subsets([*bids]):
        spare, over = positive(positions - len(each)), positive(len(each) - positions)
        if over is not ALWAYS:
            results[each] = total(
                weight * total(wins(each, lot, is_full) for lot in permutations(bids))
                for weight, is_full in ((spare, False), (1 - spare - over, True))
                if weight is not NEVER
            ) * term(Fraction(1, math.factorial(len(bids))))
    return results
