"""Group claims beside a circulation, by Dantzig and Wolfe's decomposition.

Their few rows get prices, which the circulation adds to its costs. A small program mixes its answers and sets the next
prices. A mixture meets every individual claim, since each answer does.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from gmpy2 import mpq

from faircert.core.exact import Exact, Floats
from faircert.core.linear import LinearProgram
from faircert.core.numbers import ONE, ZERO
from faircert.model.groups.claim import GroupClaim
from faircert.repairs.linear.problem import RepairProblem, View, room_in
from faircert.solvers.highs import to_float
from faircert.solvers.lp import Session

_GAP = 1e-7
_MOST_ANSWERS = 1000
_FIRST_REACH, _LONGEST_REACH = 0.05, 1e4
"""How far a price may go from the best so far. Without a limit, prices swing and each answer is far from the last."""


class Decomposition:
    """For a linear problem. Each row says that factor × one rate − another ≤ tolerance."""

    def __init__(self, problem: RepairProblem, claims: list[GroupClaim]) -> None:
        demands, rates = problem.demands, list(dict.fromkeys(rate for claim in claims for rate in claim.rates))
        self._views = [demands.view_of(rate.scenario) for rate in rates]
        self._weights = [demands.weights_in(rate) / rate.base for rate in rates]
        self._rows = [
            (claim, rates.index(high), rates.index(low))
            for claim in claims
            for panel in claim.panels
            for high, low in itertools.product(*panel)
            if high is not low
        ]
        self._gaps = np.zeros((len(self._rows), len(rates)))
        for row, (claim, high, low) in enumerate(self._rows):
            self._gaps[row, [high, low]] = to_float(claim.factor), -1
        tangents = {view: problem.tangent(view, problem.start) for view in set(self._views)}
        parts = [(weights.floats(), *tangents[view]) for weights, view in zip(self._weights, self._views, strict=True)]
        self._slopes = np.array([[weights * slope.floats() for slope in slopes] for weights, _, slopes in parts])
        self._start = np.array([x.floats() for x in problem.start])
        self._rates = np.array([weights @ value.floats() for weights, value, _ in parts])
        self._prices = np.zeros(len(self._rows))

    def settle(self, answer: Callable[[Floats], tuple[Floats, float] | None], margin: float) -> Floats | None:
        """The best mixture. From a price on each knob, `answer` gives the cheapest knobs and their cost without it."""
        limits = np.array([to_float(c.tolerance) - min(margin, to_float(room_in(c))) for c, _, _ in self._rows])
        master, answers = Session(LinearProgram()), list[Floats]()
        master.set_option("primal_feasibility_tolerance", 1e-10)
        rows = [master.constrain({}, high=ZERO) for _ in limits]
        whole = master.constrain({}, ONE, ONE)
        slacks = [master.variable(high=None, column={row: sign}) for sign in (-ONE, ONE) for row in rows]
        best, centre, reach, value = -np.inf, self._prices, _FIRST_REACH, np.inf
        # A slack's cost is a limit on its row's price. The mixture is final once no such limit binds.
        box = np.zeros(len(slacks))
        for _ in range(_MOST_ANSWERS):
            if (found := answer(np.tensordot(self._prices @ self._gaps, self._slopes, 1))) is None:
                return None
            knobs, cost = found
            excess = self._gaps @ (self._rates + np.tensordot(self._slopes, knobs - self._start, 2)) - limits
            bound = cost + self._prices @ excess
            is_settled = bound >= value - _GAP
            if is_settled and (mixture := master.point())[slacks] @ np.abs(box) < 1e-11:
                mixed: Floats = np.tensordot(mixture[len(slacks) :], answers, 1)
                return mixed
            if bound > best:
                best, centre = bound, self._prices
            if (reach := reach * (4 if is_settled else 1)) > _LONGEST_REACH:
                return None
            answers.append(knobs)
            column = {row: mpq(each) for row, each in zip(rows, excess.tolist(), strict=True)}
            master.variable(high=None, cost=mpq(cost), column={**column, whole: ONE})
            master.guide(box := np.concatenate([centre + reach, -(centre - reach).clip(min=0)]))
            if master.run() != "optimal":
                return None
            self._prices, value = (-master.duals()[rows]).clip(min=0), master.value()
        return None

    def relaxed(self, scale: mpq) -> tuple[dict[View, Exact], mpq]:
        """The rows times their last prices and `scale`, added up exactly: a factor on each chance, and the limit."""
        factors, limit, pulls = defaultdict[int, mpq](mpq), ZERO, dict[View, Exact]()
        for (claim, high, low), each in zip(self._rows, self._prices.tolist(), strict=True):
            price = mpq(round(each * 2**40), 2**40) * scale
            factors[high] += price * claim.factor
            factors[low] -= price
            limit += price * claim.tolerance
        for rate, factor in factors.items():
            pulls[self._views[rate]] = self._weights[rate] * factor + pulls.get(self._views[rate], 0)
        return pulls, limit
