"""A new user, who follows docs/install.md in a folder of their own."""

import os
import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PAGE = (ROOT / "docs/install.md").read_text()


def blocks(heading, language="sh"):
    (section,) = re.findall(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#+ |\Z)", PAGE, re.M | re.S)
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.M | re.S)


def assert_trained(output):
    # The targets' variance is 0.36, and the best line leaves 0.09 of it.
    (loss,) = re.findall(r"^loss (\S+)$", output, re.M)
    assert float(loss) < 0.01
    assert "caught ShapeError" in output


class User:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
        for program in ["train.cpp", "train.py"]:
            shutil.copy(HERE / program, folder)

    def run(self, script):
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stdout[-5000:]}\n{done.stderr[-5000:]}"
        return done.stdout

    def activate_conda(self, name):
        self.run(f"""micromamba run -p ./{name} bash -c 'env -0 >variables'""")
        self.variables = dict(entry.split("=", 1) for entry in (self.folder / "variables").read_text().split("\0")[:-1])

    def build_project(self, heading):
        (project,), (commands,) = blocks(heading, "cmake"), blocks(heading)
        (self.folder / "CMakeLists.txt").write_text(project)
        assert_trained(self.run(commands))

    def build_with_pkg_config(self, options="", compiler_options=""):
        (commands,) = blocks("With pkg-config")
        # CMake hides the warnings in an installed package's headers, and this route does not.
        strict = commands.replace("c++ -std", f"c++ -Wall -Wextra -Wpedantic -Werror {compiler_options} -std")
        assert_trained(self.run(strict.replace("--libs", f"--libs {options}")))

    def move_prefix(self, name):
        self.variables["PREFIX"] = str(Path(self.variables["PREFIX"]).rename(self.folder / name))

    def assert_opencl_throws(self, program):
        # Only the plugin says how much of the device is in use.
        assert re.search(r"caught StorageError: .* plait is using", self.run(f"{program} opencl"))
