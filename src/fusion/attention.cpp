#include "fusion/attention.hpp"

#include "backends/cpu/attention/attention.hpp"
#include "fusion/announce.hpp"
#include "fusion/dense.hpp"

namespace plait::fusion {
namespace {

Shape stacked(Shape batch, int64_t rows, int64_t cols) {
  batch.push_back(rows);
  batch.push_back(cols);
  return batch;
}

cpu::Attention::Matrices heads_of(const Array& x, const Shape& batch, int64_t rows, int64_t cols) {
  evaluate(*x.buffer);
  Shape shape = stacked(batch, rows, cols);
  if (x.rank() < 3) return {x.access(shape)};
  const int64_t own = x.shape()[x.rank() - 3];
  shape[batch.size() - 1] = own;
  return {x.access(shape), batch.back() / own};
}

/// Makes each run of heads, of one row each, into the rows of one head.
void stack_rows(cpu::Attention::Matrices& x, int64_t run) {
  if (x.access.memory == nullptr) return;
  int64_t* const head = x.access.strides.end() - 3;
  head[1] = x.run == 1 ? head[0] : 0;
  head[0] = head[1] * run;
  x.run = 1;
}

cpu::Attention describe_attention(const Attention& a) {
  const int64_t queries = a.query.shape()[a.query.rank() - 2], keys = a.key.shape()[a.key.rank() - 2];
  const int64_t width = a.key.shape().back(), value_width = a.value.shape().back();
  cpu::Attention p{a.batch,
                   queries,
                   keys,
                   width,
                   value_width,
                   heads_of(a.query, a.batch, queries, width),
                   heads_of(a.key, a.batch, keys, width),
                   heads_of(a.value, a.batch, keys, value_width),
                   a.mask != nullptr ? heads_of(*a.mask, a.batch, queries, keys) : cpu::Attention::Matrices{},
                   a.scale,
                   a.is_causal};
  // Decoding is bound by reading the keys and values, so heads that share them are taken together.
  if (const int64_t run = p.key.run; run > 1 && p.value.run == run && queries == 1 && !a.is_causal) {
    stack_rows(p.query, run);
    stack_rows(p.mask, run);
    p.batch.back() /= run;
    p.queries = run;
    p.key.run = p.value.run = 1;
  }
  announce_kernel(static_cast<double>(numel(a.batch)) * queries * keys * (width + value_width) /
                  kMultiplicationsPerElement);
  return p;
}

Array matrices_of(DType dtype, const Shape& batch, int64_t rows, int64_t cols) {
  const Shape shape = stacked(batch, rows, cols);
  check_shape("scaled_dot_product_attention", shape);
  return empty_array(shape, dtype, Device());
}

}  // namespace

std::optional<Attended> attend(const Attention& attention, bool keeps_normalizers) {
  const int64_t queries = attention.query.shape()[attention.query.rank() - 2];
  const DType dtype = attention.query.dtype();
  Attended result{matrices_of(dtype, attention.batch, queries, attention.value.shape().back()),
                  keeps_normalizers ? matrices_of(compute_type(dtype), attention.batch, queries, 2) : Array()};
  void* const normalizers = keeps_normalizers ? result.normalizers.address() : nullptr;
  if (!cpu::attend(describe_attention(attention), result.out.address(), normalizers)) return {};
  return result;
}

std::optional<std::array<Array, 3>> attention_gradients(const Attention& attention, const Attended& attended,
                                                        const Array& gradient) {
  const cpu::Attention p = describe_attention(attention);
  const int64_t queries = gradient.shape()[gradient.rank() - 2];
  const auto by_query = [&](const Array& x) {
    cpu::Attention::Matrices rows = heads_of(x, attention.batch, queries, p.value_width);
    if (p.queries != queries) stack_rows(rows, p.queries);
    return rows;
  };
  const DType dtype = compute_type(attention.query.dtype());
  std::array results{matrices_of(dtype, attention.batch, queries, p.width),
                     matrices_of(dtype, p.batch, p.keys, p.width), matrices_of(dtype, p.batch, p.keys, p.value_width)};
  if (!cpu::attend_backward(p, by_query(attended.out), Dense<void>(&attended.normalizers).data(), by_query(gradient),
                            {results[0].address(), results[1].address(), results[2].address()}))
    return {};
  return results;
}

}  // namespace plait::fusion
