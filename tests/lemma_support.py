"""What the tests of lemmas share."""

import cvc5
import tomlkit


def lemma_file(folder, claim=None, assume=(), variables="", name="lemma.toml", **keys):
    """`variables` is a string of names with spaces between."""
    stated = {} if claim is None else {"variables": variables.split(), "assume": list(assume), "claim": claim}
    path = folder / name
    path.write_text(tomlkit.dumps({**stated, **keys}), encoding="utf-8")
    return path


def second_opinion(script, effort=200_000):
    """cvc5's answer to each problem of an export. Its effort is counted in steps, so that no machine is too slow."""
    answers = []
    for part in script.split("(reset)\n"):
        terms = cvc5.TermManager()
        solver, symbols = cvc5.Solver(terms), cvc5.SymbolManager(terms)
        solver.setOption("rlimit", str(effort))
        solver.setOption("tlimit-per", "1500")
        # Its coverings method honours no limit.
        solver.setOption("nl-cov", "false")
        solver.setOption("nl-ext-tplanes", "true")
        parser = cvc5.InputParser(solver, symbols)
        parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, part, "lemma")
        while not (command := parser.nextCommand()).isNull():
            reply = command.invoke(solver, symbols)
        answers.append(reply.split()[0])
    return answers
