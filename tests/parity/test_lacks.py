"""The manual's table of what plait lacks is up to date, and has a reason for each name."""

import lacks


def test_the_table_is_up_to_date():
    is_up_to_date = lacks.updated_manual() == lacks.MANUAL.read_text()
    assert is_up_to_date, "run ./dev lacks"


def test_every_name_has_a_reason():
    unexplained = lacks.lacking().get(lacks.NO_REASON, {}).get(None)
    assert not unexplained, f"write these, or give a reason in scope.py: {' '.join(unexplained)}"
