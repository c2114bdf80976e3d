#include "define.hpp"

namespace plait::python {

void bind_product(Operations& operations) {
  operations.both("matmul", "The matrix product of the last two dimensions; those before them broadcast.", &matmul,
                  "input"_a, "other"_a);
  operations.both("mm", "`matmul` of two matrices.", &mm, "input"_a, "mat2"_a);
  operations.both("bmm", "`matmul` of two equal batches of matrices.", &bmm, "input"_a, "mat2"_a);
  operations.both("mv", "`matmul` of a matrix and a vector.", &mv, "input"_a, "vec"_a);
  operations.both("dot", "The sum of the elementwise products of two tensors of one shape.", &dot, "input"_a,
                  "tensor"_a);
}

}  // namespace plait::python
