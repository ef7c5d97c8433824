"""outcomes.py MODULE FILE: run one of CPython's test modules, and write each test's outcome."""
import sys, test.support, unittest


class Result(unittest.TestResult):
    started = []

    def startTest(self, case):
        super().startTest(case)
        self.started.append(case.id())


if __name__ == "__main__":
    test.support.use_resources = []  # nothing that needs the network, a display or much time
    result = Result()
    unittest.defaultTestLoader.loadTestsFromName(sys.argv[1]).run(result)
    outcomes = dict.fromkeys(result.started, "passed")
    for outcome, cases in ("skipped", result.skipped), ("failed", result.failures + result.errors):
        outcomes.update((getattr(case, "test_case", case).id(), outcome) for case, _ in cases)
    with open(sys.argv[2], "w") as file:
        file.writelines(sorted(f"{name} {outcome}\n" for name, outcome in outcomes.items()))
