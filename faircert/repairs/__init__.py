"""From a counterexample to a certified design."""

from faircert.repairs.catalogue import METHODS
from faircert.repairs.methods import repair
from faircert.repairs.offers import Change, Refusal, Repair, Repairs
from faircert.repairs.weakenings import Weakening

__all__ = ["METHODS", "Change", "Refusal", "Repair", "Repairs", "Weakening", "repair"]
