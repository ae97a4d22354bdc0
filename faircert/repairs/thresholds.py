"""`thresholds`: the cheapest cut-offs under which the claims hold, and the frontier of cost against the worst ratio."""

from __future__ import annotations

import itertools
import math
import time
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from gmpy2 import mpq

from faircert.core import clock
from faircert.core.errors import InputError
from faircert.core.exact import Rows
from faircert.core.numbers import show
from faircert.repairs.case import Case, NoRepair, Proposal, claims_named
from faircert.repairs.cutoff_search import CutoffSearch, Setting
from faircert.repairs.cutoff_settings import SUM_ERROR, Settings
from faircert.repairs.cutoffs import read_stage
from faircert.repairs.decisions import Decision, overall_rates, worst_ratio
from faircert.repairs.edits import variant
from faircert.report.blocks import listing

_MOST_CHECKS, _SECONDS_OF_CHECKS = 200, 15
"""For settings that meet the audits of parity and fail another claim. A time limit replaces the second."""
_MOST_BOXES, _FRONTIER_BOXES = 100_000, 1_500
"""For more than two cut-offs, and for each point of the frontier."""
_FRONTIER_GAP = 0.1
_FRONTIER_RATIOS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99)


def thresholds(case: Case) -> Proposal:
    case.need_people()
    selectors = {case.given("cohorts", cohort, "classifier") for cohort in case.system.cohorts}
    known = [name for name in case.given("classifiers") or () if case.given("classifiers", name, "scores") is not None]
    stages = {name: stage for name in known if name not in selectors and (stage := read_stage(case, name)).width}
    names = case.changeable(stages, "classifier with a cut-off, such as score >= 600,")
    if (decision := Decision.on(case, names)) is None:
        raise NoRepair("not_applicable", "no outcome with a cut-off has known chances, by which to cost a change")
    settings = Settings(case, [stages[name] for name in names], decision)
    found, bound = _cheapest(settings)
    edit = settings.edit(found.positions)
    cost = decision.cost(variant(case.model, edit)._system)
    quality = (
        "It is optimal: branch and bound rules out every cheaper setting of the cut-offs that says yes to anyone."
        if bound == cost
        else f"Branch and bound shows that no setting of the cut-offs costs less than {show(bound)}."
    )
    differ = [
        stage.by for stage in settings.stages if stage.by and stage.edit(settings.by_cutoff(found.positions)).values
    ]
    return Proposal(
        edit,
        f"new cut-offs: {listing(settings.described(found.positions))}",
        cost,
        decision.measure,
        "global" if cost - bound <= 2 * SUM_ERROR else "heuristic",
        quality,
        bound,
        {"frontier": _frontier(settings, found)} if settings.problem.panels else {},
        [f"The cut-offs differ by {by}, which is often unlawful. Take legal advice first." for by in differ[:1]],
    )


def _cheapest(settings: Settings) -> tuple[Setting, mpq]:
    """With a bound on the cost of any setting that works."""
    case, search = settings.case, CutoffSearch(settings.problem)
    undecided: list[float] = []
    blocked: Counter[str] = Counter()

    def holds(setting: Setting) -> bool:
        changed = variant(case.model, settings.edit(setting.positions))
        with suppress(InputError):
            for claim in sorted(settings.claims, key=lambda claim: (-blocked[claim], claim not in case.failing)):
                if (verdict := case.answer(changed, claim).verdict) != "proved":
                    blocked[claim] += 1
                    undecided.extend([setting.cost] * (verdict == "unknown"))
                    return False
            return True
        return False

    is_exhaustive, spent = len(settings.cutoffs) <= 2, 0.0
    with (
        suppress(clock.OutOfTime),
        clock.limit(clock.remaining() * 0.8),
        nullcontext() if is_exhaustive else clock.open_ended(),
    ):
        for setting in itertools.islice(search.settings(2**62 if is_exhaustive else _MOST_BOXES), _MOST_CHECKS):
            started = time.process_time()
            if holds(setting):
                return setting, settings.least_cost(min([setting.cost, *undecided]))
            spent += time.process_time() - started
            if spent > _SECONDS_OF_CHECKS and clock.remaining() == math.inf:
                break
    if search.bound == np.inf and not undecided:
        raise NoRepair("impossible", f"no cut-offs that say yes to anyone meet {claims_named(settings.claims)}")
    if search.incumbent and search.bound < np.inf and holds(search.incumbent):
        return search.incumbent, settings.least_cost(min([search.bound, *undecided]))
    clock.tick()
    failed = [claim for claim, _ in blocked.most_common()] or settings.claims
    raise NoRepair("not_found", f"check proves {claims_named(failed)} for none of the cut-offs that were tried")


def _frontier(settings: Settings, chosen: Setting) -> list[dict[str, Any]]:
    """The present setting, the chosen one, and the cheapest found for each of several ratios, with exact figures."""
    problem, found, reached = settings.problem, dict[tuple[int, ...], dict[str, Any]](), 0.0

    def add(positions: Rows) -> float:
        """Returns the setting's worst ratio, or 0 if it makes no valid model."""
        if (key := tuple(positions)) not in found:
            with suppress(InputError), clock.unlimited():
                found[key] = _point(settings, positions) | {"chosen": np.array_equal(positions, chosen.positions)}
        return float(found[key]["ratio"]) if key in found else 0.0

    add(problem.present)
    chosen_ratio = add(chosen.positions)
    with suppress(clock.OutOfTime), clock.limit(clock.remaining() / 2):
        for ratio in (0.0, *_FRONTIER_RATIOS):
            if ratio >= reached and not 0 <= chosen_ratio - ratio < 0.01:
                panels = [panel._replace(factor=ratio, tolerance=0.0) for panel in problem.panels]
                search = CutoffSearch(replace(problem, panels=panels))
                if best := next(search.settings(_FRONTIER_BOXES, _FRONTIER_GAP), None) or search.incumbent:
                    reached = add(best.positions)
    points = found.values()

    def is_beaten(point: dict[str, Any]) -> bool:
        no_dearer = [other for other in points if other["cost"] <= point["cost"]]
        return any(
            other["ratio"] > point["ratio"]
            or (other["ratio"] == point["ratio"] and (other["chosen"] or other["present"]))
            for other in no_dearer
        )

    kept = [point for point in points if point["chosen"] or point["present"] or not is_beaten(point)]
    return sorted(kept, key=lambda point: (point["ratio"], point["cost"]))


def _point(settings: Settings, positions: Rows) -> dict[str, Any]:
    case, decision = settings.case, settings.decision
    system = variant(case.model, settings.edit(positions))._system
    return {
        "ratio": worst_ratio(system),
        "cost": decision.cost(system),
        "rate": overall_rates(system, case.weight).get(decision.claim.name),
        "cutoffs": settings.described(positions),
        "present": np.array_equal(positions, settings.problem.present),
    }
