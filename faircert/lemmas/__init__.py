"""Prove or refute lemmas, stated in files or on SymPy expressions."""

from faircert.lemmas.results import AlgebraicNumber, LemmaResult, ProofResult
from faircert.lemmas.symbolic import Induction, Lemma, exists, forall
from faircert.lemmas.verdicts import export_lemma, prove, verify_lemma

__all__ = [
    "AlgebraicNumber",
    "Induction",
    "Lemma",
    "LemmaResult",
    "ProofResult",
    "exists",
    "export_lemma",
    "forall",
    "prove",
    "verify_lemma",
]
