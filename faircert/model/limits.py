"""Sizes past which input is refused at once, so that no file can exhaust time or memory by its size alone."""

MODEL_BYTES = 64 * 2**20
CERTIFICATE_BYTES = 512 * 2**20
TABLE_BYTES = 16 * 2**30
NUMBER_DIGITS = 1_000
NUMBER_EXPONENT = 1_000
CERTIFICATE_NUMBER_DIGITS = 1_000_000
FORMULA_CHARACTERS = 200_000
NESTING = 100
RUNS = 10_000
LISTED_PEOPLE = 10_000
