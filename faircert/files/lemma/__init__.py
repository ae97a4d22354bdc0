"""Lemma files."""
