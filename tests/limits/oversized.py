"""Inputs past each limit. Run as a script, it gives each to the command line under a memory cap."""

import contextlib
import gzip
import io
import json
import os
import resource
import sys
import zipfile
from pathlib import Path

MEMORY_CAP = 2**30
MODEL = """
[people]
{people}
[metrics.m]
columns = {{ x = 1 }}
[classifiers.c]
scores = "{scores}"
[claims.fair]
outcome = "{outcome}"
metric = "m"
"""
ROWS = "rows = [{ x = 0.3 }, { x = 0.7 }]"


def model(scores="x", outcome="c", people=ROWS, more=""):
    return {"model.toml": MODEL.format(people=people, scores=scores, outcome=outcome) + more}


def table(content):
    return {**model(people='file = "table"'), "table": content}


def derived(formula, count):
    lines = ['d0 = "x"', *(f'd{n + 1} = "{formula.replace("D", f"d{n}")}"' for n in range(count))]
    return model(scores=f"d{count} > 0", more="[people.columns]\n" + "\n".join(lines))


def chain(section, prefix, last):
    """Definitions that are each within the limit on nesting, and each use the next."""
    return f"[{section}]\n" + "".join(f'n{n} = "{prefix}n{n + 1}"\n' for n in range(90)) + f'n90 = "{last}"'


def sheet(cells, padding=0):
    import openpyxl

    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for place in cells:
        book.active[place] = "x"
    book.save(buffer)
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive, archive.open("xl/more.xml", "w") as part:
        for _ in range(padding):
            part.write(b" " * 2**20)
    return table(buffer.getvalue())


def parquet(rows, text):
    import pyarrow as pa
    import pyarrow.parquet as pq

    part = pa.table({"x": pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), 10**6), [text])})
    buffer = io.BytesIO()
    with pq.ParquetWriter(buffer, part.schema, compression="zstd", store_schema=False, write_statistics=False) as file:
        for _ in range(rows // 10**6):
            file.write_table(part)
    return table(buffer.getvalue())


def certificate(text):
    return {**model(), "certificate.json": text}


CASES = {
    "gzip bomb": (lambda: table(gzip.compress(b"1,2\n" * 2**22) * 1000), "unpacks to over"),
    "endless line": (lambda: table(gzip.compress(b"," * 2**22) * 25), "line is over"),
    "many columns": (lambda: table("x," * 50_000 + "\n1\n2\n"), "20,000 columns"),
    "many rows": (lambda: table(gzip.compress(b"1\n" * 2**21) * 25), "20,000,000 rows"),
    "long cell": (lambda: table("x\n1\n" + "a" * 10**6), "field larger"),
    "zip bomb": (lambda: sheet(["A1"], padding=140), "unpacks to over"),
    "far cell": (lambda: sheet(["A1", "XFD1048576"]), "sheet spans"),
    "parquet of many rows": (lambda: parquet(30 * 10**6, "1"), "20,000,000 rows"),
    "parquet of one long text": (lambda: parquet(10**6, "a" * 10**5), "unpacks to over"),
    "endless table": (lambda: model(people='file = "/dev/zero"'), "over the limit"),
    "rows that each add a column": (
        lambda: model(people="rows = [" + ",".join(f"{{ c{n} = 1 }}" for n in range(15_000)) + "]"),
        "over the limit",
    ),
    "exponent in a cell": (lambda: table("x\n1\n1e999999999\n"), "exponent within"),
    "digits in a cell": (lambda: table("x\n1\n" + "7" * 100_000), "1,000 digits"),
    "exponent in a formula": (lambda: model(scores="1e999999999"), "exponent within"),
    "exponent in a key": (lambda: model(more="tolerance = 1e-999999999"), "exponent within"),
    "digits in a key": (lambda: model(more="tolerance = " + "7" * 100_000), "digits"),
    "hexadecimal digits in a key": (lambda: model(more="tolerance = 0x" + "7" * 100_000), "digits"),
    "hexadecimal digits in a cell": (lambda: model(people=f"rows = [{{x = 0x{'7' * 100_000}}}, {{x = 1}}]"), "digits"),
    "power": (lambda: model(scores="9**9**9**9"), "not allowed"),
    "long product": (lambda: model(scores="*".join(["1e1000"] * 900)), "grows past"),
    "repeated squaring": (lambda: derived("D * D", 60), "grows past"),
    "long formula": (lambda: model(scores="max(" + "x," * 200_000 + "x)"), "characters"),
    "brackets": (lambda: model(scores="(" * 50_000 + "x" + ")" * 50_000), "nested"),
    "signs": (lambda: model(scores="-" * 100_000 + "x"), "nested"),
    "negations": (lambda: model(outcome="not " * 40_000 + "c"), "nested"),
    "deep columns": (lambda: model(scores="n0", more=chain("people.columns", "-" * 90, "x")), "nested"),
    "deep choices": (lambda: derived("'a' if x > 0.5 else D", 2000), "nested"),
    "deep outcomes": (lambda: model(outcome="n0", more=chain("outcomes", "not " * 90, "c")), "nested"),
    "deep lists": (lambda: model(more="where = " + "[" * 100_000), "nested"),
    "deep keys": (lambda: model(more="a." * 100_000 + "a = 1"), "nested"),
    "deep cell": (lambda: model(people="rows = [{ " + "a." * 900 + "a = 1 }]"), "nested|holds a list"),
    "many runs": (lambda: model(outcome="any(runs(c, 1000000000))"), "from 1 to 10,000"),
    "many runs in all": (lambda: model(outcome=f"any({'runs(c, 10000),' * 99})"), "runs in all"),
    "long model": (lambda: {"model.toml": "#" * 65 * 2**20}, "over the limit"),
    "deep certificate": (lambda: certificate('{"a":' + "[" * 10**6), "not a JSON certificate"),
    "long certificate number": (lambda: certificate('{"format":' + "1" * 10**6 + "}"), "not a JSON certificate"),
}


def run(folder):
    from faircert import cli

    os.chdir(folder)
    verify = Path("certificate.json").exists()
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        code = cli.run(["verify", "model.toml", "certificate.json"] if verify else ["check", "model.toml"])
    return code, output.getvalue()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    print(json.dumps({Path(folder).name: run(folder) for folder in sys.argv[1:]}))
