"""Runs NumPy's einsum tests and numexpr's tests, from the installed packages, with Kirsch in their place.

A failure is allowed only if it is for a reason that docs/python.md states. It prints the counts.
"""

import importlib.util
import os
import re
import sys
import tempfile
from collections import Counter

import numexpr
import numpy as np
import pytest

import kirsch

# By reason, patterns for the error and for the test's name.
BY_ERROR = {
    "strings": r"has the type [|<][SU]|there are no strings|no function 'contains'",
    "objects": r"has the type object",
    "long doubles": r"has the type (float128|complex256)",
}
BY_NAME = {
    "strings": r"^test_compare_prefix$",
    "views": r"^test_einsum_views$",
    "`optimize` is ignored": r"^test_(path_type_input_invalid|einsum_0d_out)$",
    "NumPy's types": r"^test_small_(int|uint32)$",
    "a negative axis is taken": r"^test_axis$",
    "no `validate`": r"^test_(validate|validate_dict|thread_safety)$",
}


class Tally:
    """A pytest plugin."""

    def __init__(self):
        self.outcomes, self.faults = Counter(), []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if call.when == "call":
            self.outcomes[self._judge(item, call, report)] += 1
        return report

    def _judge(self, item, call, report):
        if not report.failed:
            return report.outcome
        errors, error = [], call.excinfo.value
        while error is not None:
            errors.append(f"{type(error).__name__}: {error}")
            error = error.__context__
        for patterns, text in [(BY_ERROR, "\n".join(errors)), (BY_NAME, item.name)]:
            for reason, pattern in patterns.items():
                if re.search(pattern, text):
                    return reason
        self.faults.append(f"{item.name}: {' / '.join(errors)[:300]}")
        return "FAILED"


def run(module):
    tally = Tally()
    path = importlib.util.find_spec(module).origin
    with tempfile.TemporaryDirectory() as folder:
        options = [
            "-c",
            os.devnull,
            "--rootdir",
            folder,
            "--noconftest",
            "-p",
            "no:cacheprovider",
            "-p",
            "no:terminal",
        ]
        pytest.main([path, *options], [tally])
    print(
        f"{module}: {tally.outcomes.total()} tests;",
        ", ".join(f"{n} {what}" for what, n in tally.outcomes.most_common()),
    )
    print(*tally.faults, sep="\n", end="\n" * bool(tally.faults))
    return tally.outcomes["passed"] > 0 and not tally.faults


def main():
    os.environ["KIRSCH_CACHE"] = "off"
    np.einsum, numexpr.evaluate, numexpr.re_evaluate = kirsch.einsum, kirsch.evaluate, kirsch.re_evaluate
    print(f"NumPy {np.__version__}, numexpr {numexpr.__version__}")
    results = [run("numpy._core.tests.test_einsum"), run("numexpr.tests.test_numexpr")]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
