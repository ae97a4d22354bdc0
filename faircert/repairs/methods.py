"""Try each method, and have `check` prove what it proposes on the very files that would be written."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from faircert.api.verdicts import ModelLike, as_model, check, refuse_bad_timeout
from faircert.core import clock
from faircert.core.errors import InputError, at, unknown_name
from faircert.core.numbers import ZERO, to_fraction
from faircert.files.model import Model, load
from faircert.files.sources import content_digest
from faircert.repairs.advice import advice, cautions
from faircert.repairs.case import Case, NoRepair, Proposal, claims_named
from faircert.repairs.catalogue import METHODS, NEW_RULES, Method, propose
from faircert.repairs.decisions import overall_rates, read_labels
from faircert.repairs.edits import Edit, spelled
from faircert.repairs.offers import Change, Rates, Refusal, Repair, Repairs
from faircert.repairs.weakenings import Weakening, weakenings
from faircert.repairs.writing import MODEL_FILE, edited_files
from faircert.report.blocks import listing

_WITH_UTILITY = ("scores", "randomize", "allocate")
_UNCHANGED = Proposal(Edit(), "no change", ZERO, "change", "global", "Every claim is proved already.", ZERO)


def repair(
    model: ModelLike,
    method: str | None = None,
    *,
    only: str | Iterable[str] | None = None,
    utility: str | Mapping[str, str] | None = None,
    label: str | None = None,
    cutoffs_by: str | None = None,
    timeout: float | None = None,
) -> Repairs:
    """Find changes to a model under which all its claims are proved, by one method or by each that applies.

    `only` names the classifiers, slots or cohorts that may change. `utility` is a formula for what a yes to each person
    is worth, or one for each classifier. `label` is a column of true outcomes, with which a new rule costs the
    accuracy that it loses. `cutoffs_by` lets each group of that column have its own cut-offs. `timeout` is in seconds,
    for all the methods together.
    """
    if method is not None and method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if utility is not None and method not in (None, *_WITH_UTILITY):
        raise InputError(f"the method {method} takes no utility", "Leave it out, or use scores, randomize or allocate.")
    refuse_bad_timeout(timeout)
    model = as_model(model)
    with at(model._path):
        if model._system.parts:
            raise InputError(
                "its claims lack different people, and a repair changes one system for all",
                "Fill in the missing cells, or set drop_incomplete = true.",
                "people.drop_incomplete",
            )
        names, formulas = _named(model, only), _formulas(model, utility)
        _require_columns(model, method, label, cutoffs_by)
    repairs: dict[str, Repair] = {}
    refusals: dict[str, Refusal] = {}
    with clock.limit(timeout):
        started = time.monotonic()
        with clock.limit(clock.remaining() / 3):
            result = check(model)
        case = Case(model, result, 10 + 10 * (time.monotonic() - started), names, formulas, label, cutoffs_by)
        wanted = [method] if method else METHODS if case.failing else _WITH_UTILITY if formulas else ()
        for name in (each for each in METHODS if each in wanted):
            try:
                if name == "combined" and repairs.keys() - NEW_RULES:
                    raise NoRepair("not_applicable", "one method is enough")
                # Few methods apply to one model, and the others return at once.
                with clock.about(name), clock.limit(clock.remaining() * (1 if method else 0.5)):
                    proposal = _propose(case, name)
                # What was found in time is written and proved, even if that takes a little longer.
                seconds = max(clock.remaining(), case.trial_seconds)
                with clock.unlimited():
                    repairs[name] = _certified(case, name, proposal, seconds)
            except NoRepair as refusal:
                refusals[name] = Refusal(refusal.obstacle, refusal.reason)
        seconds_left = clock.remaining()

    def weaken() -> dict[str, Weakening]:
        with clock.limit(seconds_left):
            return weakenings(case)

    return Repairs(result, repairs, refusals, list(advice(case)), weaken)


def _named(model: Model, only: str | Iterable[str] | None) -> list[str]:
    names = [only] if isinstance(only, str) else list(only or ())
    known = [name for kind in ("classifiers", "slots", "cohorts") for name in model._document.get(kind, {})]
    for name in names:
        if name not in known:
            with at("only"):
                raise unknown_name("classifier, slot or cohort", name, known)
    return names


def _formulas(model: Model, utility: str | Mapping[str, str] | None) -> dict[str, str]:
    formulas = {} if utility is None else dict(utility) if isinstance(utility, Mapping) else {"": utility}
    people, known = model._system.people, model._document.get("classifiers", {})
    with at("utility"):
        for name, formula in formulas.items():
            if people is None:
                raise InputError("a utility needs people, and this model has none", "Add [people], or leave it out.")
            if name and name not in known:
                raise unknown_name("classifier", name, known)
            people.numbers(formula)
    return formulas


def _require_columns(model: Model, method: str | None, label: str | None, cutoffs_by: str | None) -> None:
    people = model._system.people
    for key, column, methods in (("label", label, NEW_RULES[:2]), ("cutoffs_by", cutoffs_by, NEW_RULES[:1])):
        if column is not None and (people is None or method not in (None, *methods)):
            raise InputError(f"it is for {listing(methods)}, on a model with people", "Leave it out.", key)
    if people is not None and label is not None:
        read_labels(people, label)
    if people is not None and cutoffs_by is not None:
        with at("cutoffs_by"):
            people.labels(cutoffs_by)


def _propose(case: Case, method: Method) -> Proposal:
    if not case.failing and not case.utility and method != "allocate":
        return _UNCHANGED
    return propose(case, method)


def _certified(case: Case, method: str, proposal: Proposal, seconds: float) -> Repair:
    files = edited_files(case.model, proposal.edit)
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        try:
            repaired = load(Path(folder, MODEL_FILE))
        except InputError as error:
            raise NoRepair("not_found", f"the changed model would not be valid: {error.cause}") from None
    _require_same_question(case, repaired)
    with clock.about(f"{method}: proving the repair"), clock.limit(seconds):
        result = check(repaired)
    if unproved := [name for name, claim in result.claims.items() if claim.verdict != "proved"]:
        raise NoRepair(
            "not_found", f"with its change ({proposal.summary}), check does not prove {claims_named(unproved)}"
        )
    changes = [
        Change(".".join(str(step + 1 if isinstance(step, int) else step) for step in key), old, spelled(value))
        for key, value in proposal.edit.values.items()
        if (old := case.given(*key)) != spelled(value)
    ]
    proposal = replace(proposal, cautions=list(dict.fromkeys([*proposal.cautions, *cautions(case, proposal.edit)])))
    flattened = case.flattened(repaired)
    with clock.limit(case.trial_seconds):
        before, after = (overall_rates(system, case.weight) for system in (case.system, repaired._system))
    rates = {
        name: Rates(case.given("claims", name, "outcome"), to_fraction(before[name]), to_fraction(rate))
        for name, rate in after.items()
        if name in before
    }
    return Repair(method, changes, flattened, result, files, proposal, case.model._inputs, rates)


def _require_same_question(case: Case, repaired: Model) -> None:
    """A proof would be worth nothing if writing the model had altered a claim or lost a person."""
    before, after = case.system.people, repaired._system.people
    if before is not None and (after is None or not set(before.ids) <= set(after.ids)):
        raise NoRepair("not_found", "some of the new numbers are listed under people.missing, so people would be lost")
    if content_digest(repaired._document.get("claims")) != content_digest(case.given("claims")):
        raise RuntimeError("writing the repaired model changed its claims")
