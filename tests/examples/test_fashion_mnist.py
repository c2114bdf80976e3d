"""Runs the example that the environment variable FASHION_MNIST names, as a user would."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

DEBIAN_DATA = Path("/usr/share/datasets/fashion-mnist")


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([os.environ["FASHION_MNIST"], *arguments], capture_output=True, text=True, check=False)


class FashionMnistTest(unittest.TestCase):
    @unittest.skipUnless(DEBIAN_DATA.is_dir(), "needs Debian's dataset-fashion-mnist")
    def test_learns(self) -> None:
        result = run("--epochs", "2")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"^.+, \d+ threads\n")
        label, accuracy = result.stdout.splitlines()[-1].split(": ")
        self.assertEqual(label, "test accuracy")
        self.assertGreater(float(accuracy), 0.85)

    def test_a_mistake_is_named_and_fails(self) -> None:
        with tempfile.TemporaryDirectory() as empty:
            for arguments, message in [
                (["--data", empty], "cannot find train-images"),
                (["--device", "abacus"], "abacus"),
                (["--epochs", "0"], "at least 1"),
                (["--epochs", "many"], "many"),
                (["--speed", "1"], "speed"),
                (["stray"], "stray"),
            ]:
                with self.subTest(arguments):
                    result = run(*arguments)
                    self.assertEqual(result.returncode, 1)
                    self.assertIn(message, result.stderr)


if __name__ == "__main__":
    unittest.main()
