from sweep import sweep


def test_no_function_crashes_hangs_or_fails_unclearly_on_extreme_arguments():
    faults, counts = sweep()
    assert faults == []
    assert len(+counts) > 0.85 * len(counts) > 300
