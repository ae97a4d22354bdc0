"""Flip, monotone and individual claims about everyone who could apply."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

from .domain_formulas import Domain, Symbol, equal
from .domain_numbers import ONE, ZERO, closed, finite
from .domain_outcomes import Applicant
from .domain_proofs import cases_bound, leaves, read_terms, tree_bound
from .domain_regions import Empty, Maximum, Region
from .domain_terms import ALWAYS, NEVER, Term, absolute, atom, greater, lesser, nonzero, positive, total
from .formulas import number
from .model import Model
from .networks import NetworkFlip
from .rules import Finding, Json, Unknown, exact, known, pick, require
from .tables import fold

KEYS = {"flip": "change within share", "monotone": "rising falling", "individual": "metric stretch"}
PLACES = Fraction(1, 10**12)
Person = dict[str, Fraction]


def distance(u: Applicant, v: Applicant, name: str) -> Term:
    metric, gaps = known(u.domain.model.document["metrics"][name], "columns categories norm"), []
    for column, weight in metric.get("columns", {}).items():
        a, b = (each.needed(each.column(column).numeric()) for each in (u, v))
        gaps.append(absolute(a.number - b.number) * number(weight))
    for column, weight in metric.get("categories", {}).items():
        a, b = (each.needed(each.column(column)) for each in (u, v))
        gaps.append(_differ(a, b, u.domain.columns.get(fold(column))) * number(weight))
    if metric.get("norm") == "l2":
        gaps = [gap for gap in gaps if gap is not NEVER]
        return lesser(atom("norm", gaps) if len(gaps) > 1 else absolute(total(gaps)), ALWAYS)
    return lesser(reduce(greater, gaps) if metric.get("norm") == "max" else total(gaps), ALWAYS)


def _differ(a: Symbol, b: Symbol, column: Any) -> Term:
    texts = total(greater(a.texts.get(k, NEVER) - b.texts.get(k, NEVER), NEVER) for k in {*a.texts, *b.texts})
    if not a.texts and not b.texts:
        return nonzero(a.number - b.number)
    if column and len(a.texts) == len(column.labels):
        return texts
    return positive(texts + nonzero(a.number - b.number) + nonzero(total(a.texts.values()) - total(b.texts.values())))


def _at(problem: Maximum, people: Sequence[Person]) -> Region:
    given = {
        term: people[at][name]
        for (name, at), term in problem.variables.items()
        if at < len(people) and name in people[at]
    }
    return Region(problem, {term: {int(x)} if term.data.categories else closed((x, x)) for term, x in given.items()})


class OverDomain:
    coins = ()

    def __init__(self, model: Model, section: Json) -> None:
        self.kind = section.get("kind", "individual")
        self.section = known(section, f"kind outcome score tolerance where over {KEYS[self.kind]}")
        self.domain, self.tolerance = Domain(model), number(section.get("tolerance", 0))
        free = [*section.get("change", ()), *(self.domain.columns if self.kind == "individual" else ())]
        near = {fold(name): (-number(most), number(most)) for name, most in section.get("within", {}).items()}
        self.moves: list[Mapping[str, Any]] = [dict.fromkeys(map(fold, free), (None, None)) | near]
        """For each comparison, the least and the most by which the second applicant's cells may exceed the first's."""
        if self.kind == "monotone":
            self.moves = [{fold(name): (ZERO, None)} for name in section.get("rising", ())]
            self.moves += [{fold(name): (None, ZERO)} for name in section.get("falling", ())]

    def _compare(self, moves: Mapping[str, Any], anchors: Sequence[Applicant] = ()) -> tuple[Maximum, Applicant, Term]:
        """The excess as a maximum, the first applicant with all that must not fail for them, and the gap."""
        u, v, section = Applicant(self.domain, 0, moves), Applicant(self.domain, 1, moves), self.section
        wanted = [each.needed(each.formula(section.get("where", 1)).truth()).number for each in (u, v)]
        anywhere, u.faults = u.faults, []
        values = [
            each.outcome(section["outcome"]) if "outcome" in section else [each.number(section["score"])]
            for each in (u, v)
        ]
        changes = [a - b for a, b in zip(*values, strict=True)]
        gap = changes[0] if len(changes) == 1 else total(greater(change, NEVER) for change in changes)
        metrics = {section["metric"]: 1} if isinstance(section.get("metric"), str) else section.get("metric", {})
        allowed = total(distance(u, v, name) * number(weight) for name, weight in metrics.items())
        conditions = [wanted[0] - 1, wanted[1] - 1, *u.conditions, *v.conditions]
        for name, metric, stretch in self._promises(u):
            reach, change = distance(u, v, metric) * stretch, u.chances[name] - v.chances[name]
            conditions += [reach - change, reach + change]
            for each, anchor in ((each, anchor) for each in (u, v) for anchor in anchors):
                reach, (low, high) = distance(each, anchor, metric) * stretch, anchor.bounds(name)
                conditions += [each.chances[name] - low + reach, high + reach - each.chances[name]]
        tied = [name for name, _, _ in self._promises(u)]
        if untied := [name for name in u.choices if name not in tied]:
            differences = total(
                1 - a.missing * b.missing - (1 - a.missing) * (1 - b.missing) * equal(a, b)
                for a, b in ((u.column(key), v.column(key)) for key in moves)
            )
            conditions += [differences + (u.choices[name] - v.choices[name]) * s for name in untied for s in (1, -1)]
        for key, (least, most) in moves.items():
            if least is not None or most is not None:
                a, b = u.column(key), v.column(key)
                conditions += [b.number - a.number - least] if least is not None else []
                conditions += [a.number - b.number + most] if most is not None else []
                conditions += (
                    [-a.missing, -b.missing]
                    if self.kind == "monotone"
                    else [a.missing - b.missing, b.missing - a.missing]
                )
        u.faults = anywhere + [wanted[0] * fault for fault in u.faults]
        objective = gap - allowed * number(section.get("stretch", 1)) - self.tolerance
        return (
            Maximum(
                objective, [each for each in conditions if each.parts or each.constant < 0], self.kind != "individual"
            ),
            u,
            gap,
        )

    def _promises(self, applicant: Applicant) -> list[tuple[str, str, Fraction]]:
        sections = ((name, applicant.classifiers[name]) for name in applicant.chances)
        return [(name, each["metric"], number(each.get("stretch", 1))) for name, each in sections if "metric" in each]

    def _person(self, cells: Json, choices: Json) -> Person:
        require(
            set(cells) == {column.name for column in self.domain.columns.values()}, "an applicant has the wrong columns"
        )
        person = {column.name: column.value(cells[column.name]) for column in self.domain.columns.values()}
        require(all(0 <= exact(chance) <= 1 for chance in choices.values()), "a chance is not between 0 and 1")
        return person | {f"[{name}]": exact(chance) for name, chance in choices.items()}

    def check(self, proof: Json) -> Finding:
        known(proof, "pair clear extends anchors defined bounds share network_bound network_share solver_bound reason")
        columns = self.domain.columns.values()
        listed = (self._person(cells, {}) for cells in proof.get("anchors", ()))
        anchors = [Applicant(self.domain, 0, (), {c.name: c.cell(each[c.name]) for c in columns}) for each in listed]
        compared = [self._compare(moves, anchors) for moves in self.moves]
        first, everyone = compared[0][1], self.domain.columns
        faults, extensions = list(first.faults), {}
        u, v = Applicant(self.domain, 0, everyone), Applicant(self.domain, 1, everyone)
        for name, metric, stretch in self._promises(first):
            if any(bound.parts for bound in v.bounds(name)):
                reach, (least, most), chance = distance(u, v, metric) * stretch, v.bounds(name), u.choose(name)
                faults.append(positive(u.bounds(name)[0] - most - reach))
                extensions[name] = Maximum(greater(least - chance, chance - most) - reach)
        any_fault = Maximum(total(dict.fromkeys(faults + u.faults)))
        is_defined = tree_bound(Region(any_fault, {}), proof.get("defined")) <= 0
        pair = known(proof.get("pair") or {}, "comparison people choices")
        if not pair:
            return Finding("unknown")
        at, choices = pair.get("comparison", 0), pair.get("choices") or [{}, {}]
        people = [self._person(pair["people"][each], choices[each]) for each in (0, 1)]
        alike = (column.name for key, column in everyone.items() if key not in pick(self.moves, at))
        require(all(people[0][name] == people[1][name] for name in alike), "the pair differs in another column")
        require(all(set(each) == set(first.choices) for each in choices), "the pair does not give each open chance")
        point = _at(compared[at][0], people)
        require(
            all(point.ends(each)[0] >= 0 for each in point.problem.conditions), "the claim does not compare the pair"
        )
        require(is_defined or not extensions, "it does not show that the promises can be kept")
        require(
            is_defined or all(_at(any_fault, [each]).ends(any_fault.objective)[1] <= 0 for each in people),
            "a formula fails",
        )
        low, is_tied = (
            point.ends(point.problem.objective),
            any("parity" in first.classifiers[name] for name in first.chances),
        )
        if low[0] > 0:
            require(not is_tied, "two people cannot show parity")
            for name, problem in extensions.items():
                for person, tree in zip(people, proof.get("extends", {}).get(name, (None, None)), strict=True):
                    require(
                        tree_bound(_at(problem, [person]), tree) <= 0, f"the pair's chances break the bounds of {name}"
                    )
        trees = proof.get("bounds") or [None] * len(compared)
        high = max(tree_bound(Region(each[0], {}).meeting(), tree) for each, tree in zip(compared, trees, strict=True))
        high = max(min(high, 1 - self.tolerance) if "outcome" in self.section else high, ZERO)
        if proof.get("network_bound"):
            high = min(high, self._network().excess_bound(proof["network_bound"]))
        figures: dict[str, Any] = {"scope": "domain"}
        figures |= {"excess": lambda stated: max(low[0] - PLACES, 0) <= exact(stated) <= max(low[0], 0)}
        if low[0] == low[1]:
            figures["excess"] = max(low[0], ZERO)
        if proof.get("solver_bound") is not None and exact(proof["solver_bound"]) < high:
            figures |= {"excess_bound": exact(proof["solver_bound"]), "bound_checked": False}
        else:
            figures["excess_bound"] = lambda stated: stated == "inf" or (finite(high) and exact(stated) >= high)
        if low[0] > 0:
            figures["people"] = lambda stated: (
                [self._person(each, chosen) for each, chosen in zip(stated, choices, strict=True)] == people
            )
        if self.section.get("share") and proof.get("network_share"):
            figures["share"], figures["share_bound"] = self._network().share_bounds(proof["network_share"])
        elif self.section.get("share"):
            shares = (
                self._share(proof["share"], not is_tied and not extensions)
                if proof.get("share")
                else (ZERO, Fraction(high > 0))
            )
            figures["share"], figures["share_bound"] = shares
        return Finding("refuted" if low[0] > 0 else "proved" if high == 0 and is_defined else "unknown", figures)

    def _network(self) -> NetworkFlip:
        problem, first, _ = self._compare(self.moves[0])
        require(self.kind == "flip" and not problem.conditions, "a network's boxes are for a flip with no conditions")
        section = self.section
        value = first.outcome(section["outcome"])[0] if "outcome" in section else first.number(section["score"])
        return NetworkFlip(first, value, list(self.moves[0]), self.tolerance)

    def _share(self, proof: Json, may_fail: bool) -> tuple[Fraction, Fraction]:
        problem, _, gap = self._compare(self.moves[0])
        excess = absolute(gap) - self.tolerance
        safe = Maximum(excess, problem.conditions, True)
        unmet = total(positive(-condition) for condition in dict.fromkeys(problem.conditions))
        failing = Maximum(unmet + 1 - positive(excess), (), True, [excess, *problem.conditions])
        columns = self.domain.columns
        own = [term for (name, person), term in safe.variables.items() if not person and fold(name) in columns]
        terms, shares = read_terms(safe, known(proof, "terms boxes").get("terms", ())), {"safe": ZERO, "failing": ZERO}
        splits = [pick(terms, box["split"]) for box in proof["boxes"] if box.get("split") is not None]
        require(
            all(each in own for each in splits), "a box is split on something other than the first applicant's columns"
        )
        for box, region in leaves(Region(safe, {}), proof["boxes"], terms):
            if (kind := known(box, "kind values shifts chances cases").get("kind")) and (
                size := self._measure(region, own)
            ):
                pairs = region.meeting() if kind == "safe" else _following(Region(failing, region.limits), box, own)
                require(cases_bound(pairs, box.get("cases", ()), terms) <= 0, f"a box is not shown to be {kind}")
                require(may_fail or kind == "safe", "a box fails under promises that two people cannot show")
                shares[kind] += size
        return shares["failing"], 1 - shares["safe"]

    def _measure(self, box: Region, own: Sequence[Term]) -> Fraction:
        size = ONE
        try:
            for term in own:
                step = term.data.step or 0
                start = term.data.low if step else self.domain.columns[fold(term.data.name)].low
                low, high = (0, len(box.positions(term)) - 1) if term.data.categories else box.ends(term)
                size *= max(high - max(low, start) + step, 0) / (term.data.high - start + step)
        except Empty:
            return ZERO
        return size


def _following(box: Region, recipe: Json, own: Sequence[Term]) -> Region:
    """Everyone in a box, with the counterpart that a recipe gives them."""
    region = box
    for (name, person), term in box.problem.variables.items():
        if term in own:
            continue
        given, partner = recipe.get("values" if person else "chances", {}), box.problem.partner(term)
        if name not in given and (term.data.categories or partner not in own):
            raise Unknown("a recipe gives no value for some variable")
        value = exact(given[name] if name in given else recipe["shifts"][name])
        low, high = (value, value) if name in given or not partner else (end + value for end in box.ends(partner))
        is_on_step = not term.data.step or not (low - term.data.low) % term.data.step
        require(term.data.low <= low and high <= term.data.high and is_on_step, "a counterpart is outside the domain")
        if term.data.categories:
            region = region.among(term, [int(value)])
        else:
            region = region.within(term if name in given else term - partner, closed((value, value)))
    return region
