import sys


def pytest_terminal_summary(terminalreporter, config):
    if samples := sys.modules.get("samples"):
        for line in samples.report(worst=None if config.option.verbose > 0 else 20):
            terminalreporter.write_line(line)
