"""Each answer is confirmed by duality, which owes nothing to the way that it was found."""

import os
import random
import signal
import threading

import highspy
import pytest
from gmpy2 import mpq

from faircert.core import clock
from faircert.core.linear import LinearProgram
from faircert.solvers import lp, simplex

HAIR = mpq(1, 10**20)


def random_program(rng, hairs):
    def number():
        return mpq(rng.randint(-3, 3), rng.choice([1, 1, 3])) + (rng.randint(-1, 1) * HAIR if hairs else 0)

    def limits():
        low, high = sorted([number(), number()])
        return rng.choice([(low, high), (low, None), (None, high), (low, low), (mpq(-4), mpq(4)), (None, None)])

    program = LinearProgram()
    variables = [program.variable(*limits(), number()) for _ in range(rng.randint(1, 7))]
    for _ in range(rng.randint(0, 6)):
        program.constrain({j: number() for j in variables if rng.random() < 0.6}, *limits())
    return program


def confirm(program, solution):
    if solution.status == "infeasible":
        assert program.lower_bound(solution.multipliers, with_costs=False) > 0
        return
    assert program.admits(solution.point)
    if solution.status == "optimal":
        assert program.lower_bound(solution.multipliers) == program.value(solution.point)
    else:
        assert solution.status == "unbounded"
        program.constrain(dict(enumerate(program.costs)), high=mpq(-(10**60)))
        assert program.admits(from_scratch(program).point)


def from_scratch(program):
    return simplex.finish(simplex.Vertex(program, {}))


@pytest.mark.parametrize("hairs", [False, True])
@pytest.mark.parametrize("solve", [lp.solve, lambda program: lp.Session(program).exact(), from_scratch])
def test_random_programs(solve, hairs):
    rng, statuses = random.Random(1), set()
    for _ in range(200):
        program = random_program(rng, hairs)
        confirm(program, solution := solve(program))
        statuses.add(solution.status)
    assert statuses == {"optimal", "infeasible", "unbounded"}


@pytest.mark.parametrize(("gap", "status"), [(HAIR, "infeasible"), (0, "optimal"), (-HAIR, "optimal")])
def test_feasibility_is_decided_to_a_hair(gap, status):
    program = LinearProgram()
    x, y = program.variable(), program.variable(cost=mpq(1))
    program.constrain({x: mpq(1), y: mpq(1)}, low=2 + mpq(gap))
    solution = lp.solve(program)
    assert solution.status == status
    confirm(program, solution)


def test_numbers_beyond_floats():
    program = LinearProgram()
    x = program.variable(high=None, cost=mpq(-1))
    program.constrain({x: mpq(1, 10**400)}, high=mpq(10**400))
    assert lp.solve(program).point == [10**800]


def test_a_session_keeps_its_program_in_step():
    session = lp.Session(LinearProgram())
    x = session.variable(cost=mpq(-1))
    row = session.constrain({x: mpq(3)}, high=mpq(1))
    assert session.exact().point == [mpq(1, 3)]
    y = session.variable(column={row: mpq(-1)})
    session.set_bounds(y, mpq(0), mpq(1, 7))
    session.set_row_bounds(row, None, mpq(2))
    session.set_costs({y: mpq(1, 10)})
    solution = session.exact()
    assert solution.point == [mpq(5, 7), mpq(1, 7)]
    confirm(session.program, solution)


@pytest.mark.parametrize("form", ["lp", "mps"])
def test_files_read_back(form, tmp_path):
    program = LinearProgram()
    x, y = program.variable(high=mpq(9), cost=mpq(-1)), program.variable(None, None, mpq(1))
    program.constrain({x: mpq(2)}, mpq(1), mpq(7))
    program.constrain({y: mpq(2)}, low=mpq(-1))
    (path := tmp_path / f"problem.{form}").write_text(lp.write(program, form, whole=[x]))
    solver = highspy.Highs()
    solver.readModel(str(path))
    solver.run()
    assert solver.getObjectiveValue() == pytest.approx(-3.5)


def market_split():
    """A small integer program that takes hours."""
    rng, program = random.Random(0), LinearProgram()
    variables = [program.variable() for _ in range(60)]
    for _ in range(7):
        terms = {j: mpq(rng.randrange(100)) for j in variables}
        program.constrain(terms, *[mpq(sum(terms.values()) // 2)] * 2)
    return lp.Session(program, whole=variables)


def test_the_time_limit_stops_a_solve():
    with clock.limit(0.2), pytest.raises(clock.OutOfTime):
        market_split().run()


def test_ctrl_c_stops_a_solve(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    session = market_split()
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with clock.limit(60):
        with pytest.raises(KeyboardInterrupt):
            session.run()
        assert clock.remaining() > 0


def test_the_callers_own_threads_and_ours_do_not_clash():
    def own_solve():
        solver = highspy.Highs()
        solver.setOptionValue("output_flag", False)
        solver.setOptionValue("threads", 2)
        solver.addVar(0, 1)
        return solver.run()

    program = LinearProgram()
    program.variable(cost=mpq(-1))
    highspy.Highs.resetGlobalScheduler(True)
    assert own_solve() == highspy.HighsStatus.kOk
    assert lp.Session(program).run() == "optimal"
    assert own_solve() == highspy.HighsStatus.kOk
    highspy.Highs.resetGlobalScheduler(True)


def test_a_change_that_highs_refuses_is_not_ignored():
    with pytest.raises(RuntimeError, match="refused"):
        lp.Session(LinearProgram()).set_option("no_such_option", 1)
