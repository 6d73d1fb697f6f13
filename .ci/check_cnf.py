"""Decide three known formulas by strict planning: python .ci/check_cnf.py FOLDER."""

import sys
from itertools import product
from pathlib import Path

import uccrl_opt as uo
from uccrl_opt import lab

SATISFIABLE = {"uf20-01": True, "full3": False, "ph3": False}
RUNS = [*product(("highs", "branch"), ("feasibility", "history")), ("branch", "gain")]


def satisfies(path: Path, assignment: tuple[bool, ...]) -> bool:
    """Checked against the file's text, so that a fault in the reader cannot hide."""
    true = {str(number if value else -number) for number, value in enumerate(assignment, 1)}
    lines = path.read_text().partition("%")[0].splitlines()
    clauses = [line.split() for line in lines if line.strip() and line[0] not in "cp"]
    return bool(clauses) and all(true.intersection(clause) for clause in clauses)


def main(folder: Path) -> int:
    failures = 0
    for name, expected in SATISFIABLE.items():
        path = folder / f"{name}.cnf"
        formula = lab.read_dimacs(path)
        for backend, variant in RUNS:
            problem = lab.encode(formula, variant)
            plan = uo.solve(problem, backend, "strict", time_limit=300)
            if expected:
                right = plan.status == "optimal" and satisfies(path, lab.decode(formula, plan))
            elif variant == "gain":
                right = plan.status == "optimal" and abs(plan.gain - 3 / 8) < 1e-8
            else:
                right = plan.status == "infeasible"
            verdict = uo.verify(problem, plan, exact=True, time_limit=300)
            right = right and verdict.ok
            failures += not right
            outcome = f"{plan.status} by {plan.basis} in {plan.stats['seconds']:.2f} s"
            print(f"{'ok' if right else 'FAILED':6} {name}, {variant}, {backend}: {outcome}")
            for claim in (*verdict.failures, *verdict.unchecked):
                print(f"       {claim}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/cnf")))
