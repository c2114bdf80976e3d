#include "primitives/kernels/attention.hpp"

#include "primitives/kernels/call.hpp"

namespace plait::kernels {
namespace {

int64_t rows_of(const Array& x) { return x.shape()[x.rank() - 2]; }

ir::Result matrices(const ir::Scoring& scoring, int64_t rows, int64_t columns, DType dtype) {
  ir::Result result{scoring.batch, dtype};
  result.shape.push_back(rows);
  result.shape.push_back(columns);
  return result;
}

Work attention_work(const ir::Scoring& scoring, const Attending& x) {
  const double scores = static_cast<double>(numel(scoring.batch)) * rows_of(x.query) * rows_of(x.key);
  return {scores * (x.key.shape().back() + x.value.shape().back()) / kMultiplicationsPerElement,
          "scaled_dot_product_attention"};
}

}  // namespace

std::optional<std::array<Array, 2>> attend(const ir::Scoring& scoring, const Attending& x, bool keeps_normalizers) {
  const DType dtype = x.query.dtype();
  const int64_t queries = rows_of(x.query);
  return ask(ir::Attention{scoring, keeps_normalizers}, {&x.query, &x.key, &x.value, x.mask})
      .results<2>({matrices(scoring, queries, x.value.shape().back(), dtype),
                   matrices(scoring, queries, 2, compute_type(dtype))},
                  attention_work(scoring, x));
}

std::optional<std::array<Array, 3>> attention_gradients(const ir::Scoring& scoring, const Attending& x,
                                                        const Array& out, const Array& normalizers,
                                                        const Array& gradient) {
  const auto like = [&](const Array& input) {
    return matrices(scoring, rows_of(input), input.shape().back(), compute_type(input.dtype()));
  };
  return ask(ir::AttentionGradient{scoring}, {&x.query, &x.key, &x.value, x.mask, &out, &normalizers, &gradient})
      .results<3>({like(x.query), like(x.key), like(x.value)}, attention_work(scoring, x));
}

}  // namespace plait::kernels
