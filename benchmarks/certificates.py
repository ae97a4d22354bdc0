"""`verify` beside `check`, and the size of a certificate beside that of its input."""

from benchmarks.audits import DESIGN, Table
from benchmarks.harness import Row, faircert_process
from benchmarks.lotteries import crossing_pool, metric_pool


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
        checked = faircert_process("check", model, "--certificate", certificate, repeats=2)
        verified = faircert_process("verify", model, certificate, repeats=2)
        size = f"certificate {certificate.stat().st_size / 1000:,.1f} kB"
        agree = verified.value["claims"] == checked.value["claims"]
        yield Row(f"`verify` {work} ({size})", verified, "`check`", checked, agree=agree, at_most=1)
