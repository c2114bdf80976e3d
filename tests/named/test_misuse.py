"""Compiles each misuse of named axes with $CXX, and checks the first error that a user would read."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

PRELUDE = """
#include "named/axes.hpp"
using namespace plait;
using namespace plait::test;
namespace F = nn::functional;
"""
PARAMETERS = "Matrix x, Named<float, Row> row, Named<Maybe, Row> sparse, Named<int, Side> places, Generator random"

MISUSES = {
    "the tensor has no such axis": [
        "sum<Side>(x)",
        "max<Col / 2>(x)",
        "softmax<Side>(x)",
        "reduce<Side>(x, std::plus<>{}, 0)",
        "contract<Col>(x, row)",
        "contract_to<Side>(x, row)",
        "sum_to<Row, Batch>(x)",
        "transpose<Row, Col, Side>(x)",
        "x.at(Row(0), Side(0))",
        "x.extent(Batch)",
        "tile<Side, Lane>(x, 0)",
        "tile<Col, Lane>(transpose<Col / 2, Row, Col % 2>(x), 0)",
        "gather<Lane>(x, places)",
        "masked_fill(row, x > 0, 0)",
        "equal(x, row)",
        "nn::NamedLinear<Col, Side>()(row)",
        "nn::NamedLinear<Col / 2, Side>()",
        "nn::NamedLayerNorm<Row * Side>()(x)",
        "nn::NamedGroupNorm<Batch, Col>(2)(x)",
        "F::rms_norm<Col>(x, row)",
        "F::scaled_dot_product_attention<Row, Side, Col>(x, x, x)",
    ],
    "the tensor has this axis already": [
        "nn::NamedLinear<Col, Row>()(x)",
        "nn::NamedEmbedding<Col, Side>()(places)",
        "rename<Row, Col>(x)",
    ],
    "a Tensor has no axes": ["x + x.tensor()", "x.tensor() < x", "where(x > 0, x.tensor(), 0)"],
    "name the axes to normalise over": ["F::layer_norm(x)"],
    "a mask needs different axes": ["F::scaled_dot_product_attention<Row, Row, Col>(x, x, x, row > 0)"],
    "this would drop an axis": [
        "transpose<Row>(x)",
        "broadcast_to<Row, Side>(x)",
        "row.copy_from(x)",
        "row += x",
        "scatter<Col>(x, row, places)",
        "scatter<Row>(row, row * cast<float>(places), places)",
        "x.backward()",
        "row %= x",
    ],
    "the terms of an axis must cover it exactly once": [
        "Named<float, Row, Row>::zeros()",
        "Named<float, Col / 2>::zeros()",
        "Named<float, Col / 4, Col % 2>::zeros()",
        "Named<float, Batch % 2>::zeros(Batch(2))",
        "Named<float, Col / 0, Col % 0>::zeros()",
        "Named<float, pad(Col, 8) / 2, Col % 2>::zeros()",
        "transpose<Row, Col / 3, Col % 3>(x)",
        "tile<Col, Row>(x, 0)",
    ],
    "the sizes differ": ["reshape<Row, Side>(x)", "transmute<Row, pad(Col, 3)>(x)"],
    "give one number for each axis": [
        "Places::zeros()",
        "Places::rand(random, Batch(1), Batch(1))",
        "broadcast_to<Row, Batch>(row)",
        "x.at(Row(0))",
        "x.at(0, 1)",
        "x.set(1, Row(0), Col(0), Row(0))",
        "x.item()",
        "nn::NamedLinear<Batch, Row>()",
        "nn::NamedLinear<Col, Row>(4, 2)",
    ],
    "wrong element type": [
        "x + cast<double>(x)",
        "contract<Row>(x, cast<double>(row))",
        "places * 0.5",
        "places / places",
        "mean<Side>(places)",
        "exp(places)",
        "x & x",
        "x == cast<double>(x)",
        "maximum(places, 0.5)",
        "where(row, x, 0)",
        "nn::NamedLinear<Row, Col>()(sparse)",
        "nn::NamedEmbedding<Col, Side>()(row)",
        "Matrix::uninit()",
        "gather<Col>(x, row)",
        "row.copy_from(sparse)",
        "sparse.tensor()",
        "map(x, [](float) { return nullptr; })",
        "Named<bool>::from_fn([] { return std::optional<bool>(false); })",
    ],
    "this view is read-only": [
        "x.view().fill(0)",
        "x.view().set(0, Row(0), Col(0))",
        "x.view().copy_from(x)",
        "x.view().view_mut()",
        "tile<Col, Lane>(x, 0) += 1",
        "scatter<Row>(row.view(), cast<float>(places), places)",
    ],
}


class MisuseTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.header = Path(folder.name, "prelude.hpp")
        cls.header.write_text(PRELUDE)
        cls.compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-I", ROOT / "include", "-I", ROOT / "tests"]
        # Both compilers look for a precompiled header under this name.
        subprocess.check_call([*cls.compiler, "-x", "c++-header", cls.header, "-o", f"{cls.header}.gch"])

    def first_error(self, source: str, *options: str) -> str | None:
        command = [*self.compiler, *options, "-fsyntax-only", "-include", self.header, "-x", "c++", "-"]
        result = subprocess.run(command, input=source, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
        return next(line for line in result.stderr.splitlines() if "error:" in line) if result.returncode else None

    def test_correct_code_compiles_to_the_right_types(self) -> None:
        source = f'#include "named/types.hpp"\nvoid f({PARAMETERS}) {{ (void)sum<Row>(x); }}'
        self.assertIsNone(
            self.first_error(source, "-Wall", "-Wextra", "-Wpedantic", "-Wno-unused-parameter", "-Werror")
        )

    def test_each_misuse_is_explained(self) -> None:
        for message, expressions in MISUSES.items():
            for expression in expressions:
                with self.subTest(expression):
                    error = self.first_error(f"void f({PARAMETERS}) {{ (void)({expression}); }}")
                    self.assertIn(f"plait: {message}", error or "it compiled")


if __name__ == "__main__":
    unittest.main()
