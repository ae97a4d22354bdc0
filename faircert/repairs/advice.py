"""What a user should know that no proof says."""

from __future__ import annotations

from collections.abc import Iterator

from faircert.repairs.case import Case, claims_named
from faircert.repairs.edits import Edit


def advice(case: Case) -> Iterator[str]:
    """No method changes a mechanism, though that is often the change to make."""
    for name in case.system.cohorts:
        mechanism = case.given("cohorts", name, "mechanism")
        if mechanism and any(name in case.uses(claim) for claim in case.failing):
            yield f"Cohort {name}: remove the mechanism {mechanism}, and check seeks a fair lottery." + (
                ' Or use mechanism = "permute_then_classify", which is as individually fair as its classifier when '
                "everyone shows up."
                if mechanism != "permute_then_classify"
                else ""
            )


def cautions(case: Case, edit: Edit) -> Iterator[str]:
    if edit.columns:
        yield "The new numbers are per row of this table. They give no rule for the next applicant."
    on_groups = [name for name in case.result.claims if case.given("claims", name, "groups")]
    changed = {str(key[1]) for key in edit.values}
    if edit.columns and (claims := [name for name in on_groups if changed & set(case.uses(name))]):
        yield (
            f"To meet {claims_named(claims)} they may depend on a person's group, which can be unlawful. "
            "Take legal advice before using them."
        )
