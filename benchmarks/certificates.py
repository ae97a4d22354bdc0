"""`verify` beside `check`, and the size of a certificate beside that of its input."""

import json
from dataclasses import replace
from functools import partial

from benchmarks.audits import DESIGN, Table
from benchmarks.harness import Row, faircert_process, in_turns, whole_process
from benchmarks.lotteries import crossing_pool, metric_pool

# `verify` gives the second checker a few seconds on all but large tables. Here every table counts as large.
FIRST_CHECKER_ONLY = "from faircert import cli; from faircert.api import recheck; recheck._MOST_ROWS = -1; cli.main()"


def run(settings):
    shrink, folder = 20 if settings.quick else 1, settings.scratch
    audited, designed, pooled, compared = (size // shrink for size in (1_000_000, 100_000, 2000, 1000))
    works = {
        f"an audit of {audited:,}": lambda: Table(folder, audited, "noisy").model(),
        f"a design on {designed:,}": lambda: Table(folder, designed, "smooth and fair").model(
            "known and (a or b)", sections=DESIGN
        ),
        f"a lottery of {pooled:,} with 7 quota columns": lambda: crossing_pool(folder, pooled, pooled // 10),
        f"a lottery of {compared:,} under a metric": lambda: metric_pool(folder, compared),
    }
    for work, write in works.items():
        model, certificate = write(), folder / "certificate.json"
        check = partial(faircert_process, "check", model, "--certificate", certificate)
        line = "-c", FIRST_CHECKER_ONLY, "verify", model, certificate, "--json"
        checked, verified = in_turns(check, partial(whole_process, *line, exits=(0, 1, 3)), rounds=3)
        verified = replace(verified, value=json.loads(verified.value))
        size = f"certificate {certificate.stat().st_size / 1000:,.1f} kB"
        agree = verified.value["claims"] == checked.value["claims"]
        yield Row(f"`verify` {work}, first checker only ({size})", verified, "`check`", checked, agree=agree, at_most=1)
