"""Compares plait with PyTorch, one test for each name. PLAIT_PARITY_ROUNDS=10 runs ten times the trials."""

import pytest
import torch

from harness import compare, names_with_cases, shared_forms, summary
from signatures import FORMAT_KEYWORDS, find, keywords, left_out

NAMES = names_with_cases()

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
torch.set_num_threads(1)


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_pytorch(name):
    paths = shared_forms(name)
    assert paths, "the libraries share no form of it"

    report = compare(name, paths)
    if report.differences:
        pytest.fail(summary(report.differences), pytrace=False)

    called = [path for path in paths if name.startswith("operator.") or callable(find(torch, path))]
    assert report.exercised and [path for path in called if path not in report.exercised] == [], "no case runs these"
    if not name.startswith("operator."):
        missed = {path: keywords(path) - report.exercised[path] - left_out(name) - FORMAT_KEYWORDS for path in called}
        if any(missed.values()):
            pytest.fail(f"no case has these keywords, and the manual does not leave them out: {missed}", pytrace=False)
