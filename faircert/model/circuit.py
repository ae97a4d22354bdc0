"""An outcome as a tree of decision diagrams whose inputs are independent.

The smallest subexpression that holds every use of a shared coin becomes one gate. So a gate's probability is affine
in that of each input, and every method (exact, vector, symbolic, worst-case) can walk the same structure.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from gmpy2 import mpq

from faircert.model import clock
from faircert.model.classifiers import Classifier, Known, Promised
from faircert.model.errors import TooLarge
from faircert.model.exact import Exact
from faircert.model.outcomes import FALSE, TRUE, Outcome, all_of, any_of, coin, substitute, xor
from faircert.model.slots import Draw, lower_slots

_MOST_NODES = 2_000_000
State = TypeVar("State", bound=Hashable)
Layer: TypeAlias = Sequence[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Gate:
    """Starting at node 0, input i moves from a node of layer i to one of the next: (if no, if yes).

    The walk ends at a leaf: the chance of the outcome from there, as a number or as the name of a known coin.
    """

    inputs: Sequence[Gate | Outcome]
    layers: Sequence[Layer]
    leaves: Sequence[mpq | str]


class Circuit:
    def __init__(self, outcome: Outcome, classifiers: Mapping[str, Classifier]) -> None:
        lowered, added = lower_slots(outcome)
        self.outcome = outcome
        self.coins: dict[str, Classifier] = {name: added.get(name) or classifiers[name] for name in lowered.names()}
        """The classifiers that it rests on, and the coins that its slots add."""
        # A promised task that cannot affect the outcome is still part of any witness.
        self.idle = [
            name for name in outcome.names() if name not in self.coins and isinstance(classifiers[name], Promised)
        ]
        self.coins |= {name: classifiers[name] for name in self.idle}
        self.tosses = [node for node in lowered.walk() if node.operator == "coin"]
        self._uses: dict[Outcome, Counter[Hashable]] = {}
        self.root = self._compile(lowered)

    @cached_property
    def promised(self) -> dict[str, Promised]:
        return {name: each for name, each in self.coins.items() if isinstance(each, Promised)}

    @cached_property
    def repeated(self) -> list[str]:
        """Promised classifiers that are run more than once, in which the probability is not affine."""
        return [
            name
            for name, runs in Counter(toss.name for toss in self.tosses).items()
            if runs > 1 and name in self.promised
        ]

    def probability(self, values: Mapping[str, Any]) -> Any:
        """The chance of the outcome given each coin's, in any arithmetic that mixes with `mpq`."""

        def chance(part: Gate | Outcome) -> Any:
            if isinstance(part, Outcome):
                return values[part.name]
            nodes = [values[leaf] if isinstance(leaf, str) else leaf for leaf in part.leaves]
            for given, layer in zip(reversed(part.inputs), reversed(part.layers), strict=True):
                p = chance(given)
                nodes = [nodes[no] if no == yes else _mix(p, nodes[no], nodes[yes]) for no, yes in layer]
            return nodes[0]

        return chance(self.root)

    def chances(self, chosen: Mapping[str, Exact] | None = None) -> Exact:
        """Everyone's chance of the outcome, with `chosen` scores for promised classifiers or in place of known ones."""
        if not chosen:
            return self._known_chances
        return Exact.of(self.probability({**self._known_scores, **chosen}))

    @property
    def _known_scores(self) -> dict[str, Exact]:
        return {name: each.scores for name, each in self.coins.items() if isinstance(each, Known)}

    @cached_property
    def _known_chances(self) -> Exact:
        return Exact.of(self.probability(self._known_scores))

    def chance(self, person: int, chosen: Mapping[str, Any]) -> Any:
        """One person's chance, with `chosen` probabilities for the promised classifiers."""
        known = {name: scores.at(person) for name, scores in self._known_scores.items()}
        return self.probability({**known, **chosen})

    def is_constant(self) -> bool:
        """Whether logic or fixed probabilities leave no room for two people's chances to differ."""

        def fixed(name: str) -> bool:
            part = self.coins[name]
            return part.low.min() == part.high.max() or (isinstance(part, Promised) and not part.stretch)

        def constant(part: Gate | Outcome) -> bool:
            if isinstance(part, Outcome):
                return fixed(part.name)
            return not any(isinstance(leaf, str) for leaf in part.leaves) and (
                len(set(part.leaves)) == 1 or all(map(constant, part.inputs))
            )

        return constant(self.root)

    def _randomness(self, node: Outcome) -> Counter[Hashable]:
        """How often each coin and each slot's draw occurs in the expression, written out in full."""
        if node not in self._uses:
            uses: Counter[Hashable] = Counter([node] if node.operator == "coin" else [node.slot] if node.slot else [])
            for child in node.inputs:
                uses.update(self._randomness(child))
            self._uses[node] = uses
        return self._uses[node]

    def _compile(self, node: Outcome) -> Gate | Outcome:
        if node.operator == "coin":
            return node
        node = self._regrouped(node)
        inputs = self._independent_parts(node)
        if node.operator != "won" and inputs == list(node.inputs):
            layers, leaves = _counting_diagram(node)
        else:
            layers, leaves = self._general_diagram(node, inputs)
        return Gate([self._compile(part) for part in inputs], layers, leaves)

    def _regrouped(self, node: Outcome) -> Outcome:
        """Bracket together the inputs of an AND, OR or XOR that share coins, so that each bracket is independent."""
        is_all = node.operator == "at_least" and node.number == len(node.inputs)
        if not (is_all or node.operator == "xor" or (node.operator == "at_least" and node.number == 1)):
            return node
        brackets: list[tuple[set[Hashable], list[Outcome]]] = []
        seen: set[Hashable] = set()
        for child in node.inputs:
            sources, members = set(self._randomness(child)), [child]
            for other in [each for each in brackets if each[0] & sources] if seen & sources else []:
                brackets.remove(other)
                sources, members = sources | other[0], other[1] + members
            brackets.append((sources, members))
            seen |= sources
        if len(brackets) in (1, len(node.inputs)):
            return node
        join = all_of if is_all else xor if node.operator == "xor" else any_of
        return join(join(members) for _, members in brackets)

    def _independent_parts(self, root: Outcome) -> list[Outcome]:
        """The largest subexpressions whose coins the rest of `root` reaches only through them."""
        copies: Counter[Outcome] = Counter([root])
        for node in reversed(list(root.walk())):
            for child in node.inputs:
                copies[child] += copies[node]
        total = self._randomness(root)
        parts: dict[Outcome, bool] = {}

        def visit(node: Outcome) -> None:
            for child in node.inputs:
                if child not in parts:
                    parts[child] = all(total[key] == copies[child] * n for key, n in self._randomness(child).items())
                    if not parts[child]:
                        visit(child)

        visit(root)
        return [node for node, is_independent in parts.items() if is_independent]

    def _general_diagram(self, root: Outcome, inputs: list[Outcome]) -> tuple[list[Layer], list[mpq | str]]:
        """A node is what remains of the expression, with who has said yes so far in each weighted slot."""
        root = substitute(root, {part: coin("", index) for index, part in enumerate(inputs)})
        wins = [node for node in root.walk() if node.slot]
        draws = [
            Draw(slot, [win for win in wins if win.slot is slot])
            for slot in dict.fromkeys(w.slot for w in wins)
            if slot
        ]
        Remainder = tuple[Outcome, tuple[tuple[str, ...], ...]]

        def step(state: Remainder, index: int, yes: bool) -> Remainder:
            rest = substitute(state[0], {coin("", index): TRUE if yes else FALSE})
            part = inputs[index]
            tallies = tuple(
                ()
                if rest in (TRUE, FALSE)
                else tuple(sorted((*tally, draw.side[part])))
                if yes and part in draw.side
                else tally
                for draw, tally in zip(draws, state[1], strict=True)
            )
            return rest, tallies

        start: Remainder = root, ((),) * len(draws)
        layers, ends = _unroll(start, step, len(inputs))
        return layers, [self._leaf(sum(_winning_chances(rest, draws, tallies), Exact.of(0))) for rest, tallies in ends]

    def _leaf(self, chance: Exact) -> mpq | str:
        if (constant := chance.constant()) is not None:
            return constant
        name = f"[share]:{len(self.coins)}"
        self.coins[name] = Known(name, chance)
        return name


def _mix(p: Any, no: Any, yes: Any) -> Any:
    if isinstance(no, mpq) and no == 0:
        return p if isinstance(yes, mpq) and yes == 1 else p * yes
    return no + p * (yes - no)


def _winning_chances(rest: Outcome, draws: Sequence[Draw], tallies: Sequence[Sequence[str]]) -> Iterator[Exact]:
    """The chance of each combination of the slots' winners that makes `rest` true."""
    for results in itertools.product(*(draw.results(tally) for draw, tally in zip(draws, tallies, strict=True))):
        chance = Exact.of(1)
        decided: dict[Outcome, Outcome] = {}
        for draw, (winner, share) in zip(draws, results, strict=True):
            chance *= share
            decided |= {use: TRUE if winner in use.winners else FALSE for use in draw.uses}
        if substitute(rest, decided) is TRUE:
            yield chance


def _counting_diagram(gate: Outcome) -> tuple[list[Layer], list[mpq | str]]:
    """A node is the number of yeses so far, as far as it still matters."""
    width = len(gate.inputs)

    def step(count: int, index: int, yes: bool) -> int:
        if gate.operator != "at_least":
            return (count + yes) % 2
        hopeless = gate.number - (width - index - 1) - 1
        return max(min(count + yes, gate.number), hopeless)

    layers, counts = _unroll(0, step, width)
    holds = {"not": 0, "xor": 1, "at_least": gate.number, "true": 0}.get(gate.operator)
    return layers, [mpq(count == holds) for count in counts]


def _unroll(start: State, step: Callable[[State, int, bool], State], depth: int) -> tuple[list[Layer], list[State]]:
    layers: list[Layer] = []
    states, size = [start], 0
    for index in range(depth):
        following: dict[State, int] = {}
        layer = []
        for state in states:
            clock.tick()
            no, yes = (following.setdefault(step(state, index, answer), len(following)) for answer in (False, True))
            layer.append((no, yes))
        layers.append(layer)
        states, size = list(following), size + len(following)
        if size > _MOST_NODES:
            raise TooLarge(f"one gate's decision diagram has over {_MOST_NODES:,} nodes")
    return layers, states
