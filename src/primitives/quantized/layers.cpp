#include "primitives/quantized/layers.hpp"

#include "primitives/arithmetic/product.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/linear_map.hpp"
#include "primitives/selection/lookup.hpp"

namespace plait {
namespace {

/// `x @ weight.T`, or as the adjoint `x @ weight`, with `x` as it is. The weight is decoded a slab at a time.
struct DecodedProduct {
  static constexpr const char* kName = "linear";

  EncodedRows weight;
  bool is_adjoint = false;

  Tensor run(In given) const {
    const Unrecorded guard;
    const Tensor x = widened(given).reshape({given.numel() / given.size(-1), given.size(-1)});
    const int64_t columns = weight.matrix->columns, width = is_adjoint ? columns : weight.count;
    const int64_t step = std::max<int64_t>(2 * slab_elements(x.device()) / columns, 1);
    Tensor y = step < weight.count && !is_adjoint ? x.new_empty({x.size(0), width}) : Tensor();
    for (int64_t first = 0; first < weight.count; first += step) {
      const int64_t count = std::min(step, weight.count - first);
      const Tensor slab = weight.part(first, count).decoded().to(x.dtype());
      if (!y.defined()) {
        y = is_adjoint ? matmul(x.narrow(1, first, count), slab) : matmul(x, slab.t());
        fusion::evaluate(*array_of(y).buffer);  // lets go of the slab
      } else if (is_adjoint) {
        const Tensor terms = x.narrow(1, first, count);
        if (!try_add_product_to(y, terms, slab, {})) y = add_product(y, terms, slab, {});
      } else {
        y.narrow(1, first, count).copy_(matmul(x, slab.t()));
      }
    }
    return y.to(given.dtype()).view(ending_in(given.shape(), {width})).detach();
  }

  Tensor batched(const Batcher& batch, In x) const { return compute(*this, batch.leading(x)); }
};

/// Its derivatives are those of the exact product, as if the kernel did not round `x`.
struct QuantizedAffineMap {
  const EncodedRows& weight;

  std::optional<Tensor> kernel(In x, In bias) const {
    if (x.dtype() == float64 || (bias.defined() && bias.shape() != Shape{weight.count})) return {};
    Encoded::Blocks blocks = weight.matrix->blocks();
    auto call =
        kernels::ask(ir::QuantizedProduct{weight.described()}, {&array_of(x), &blocks.bytes, array_or_null(bias)});
    if (!call) return {};
    if (blocks.order != Encoded::Order::interleaved) interleave(blocks);
    const double multiplications = static_cast<double>(x.numel()) * static_cast<double>(weight.count);
    auto y = call.pending_result({ending_in(x.shape(), {weight.count}), float32},
                                 {multiplications / kernels::kMultiplicationsPerElement, "linear"});
    Array sums = kernels::granted("linear", std::move(y));
    return wrap(x.dtype() == float32 ? std::move(sums) : fusion::cast(sums, x.dtype()));
  }

  Tensor twin(In x, In bias) const {
    const Tensor y = compute(DecodedProduct{weight}, widened(x));
    return (bias.defined() ? y + bias : y).to(x.dtype());
  }

  Tensor batched(const Batcher& batch, In x, In bias) const {
    if (!batch.has(bias)) return compute(*this, batch.leading(x), bias);
    return batch.leading((compute(*this, widened(x), Tensor()) + bias).to(x.dtype()));
  }

  void derive(In y, In x, In bias) const {
    const auto for_input = [weight = weight](In g) { return apply_linear(DecodedProduct{weight, true}, g); };
    record("linear", y, tangents([&](In t) { return apply_linear(DecodedProduct{weight}, t); }, pass_through),
           wrt(x, for_input), wrt(bias, pass_through));
  }

  /// If the backend has an order of its own, that takes the place of the blocks for good.
  void interleave(Encoded::Blocks& blocks) const {
    Encoded& matrix = *weight.matrix;
    const ir::Interleave work{{matrix.format, 0, matrix.rows, matrix.columns}, blocks.order == Encoded::Order::mapped};
    if (std::optional<Array> panels =
            kernels::ask(work, {&blocks.bytes}).result({.shape = {}, .dtype = uint8, .is_lasting = true}))
      matrix.replace(blocks = {std::move(*panels), Encoded::Order::interleaved});
  }
};

}  // namespace

Tensor quantized_affine_map(In x, In weight, In bias) {
  const std::optional<EncodedRows> rows = whole_rows_of(weight);
  const auto plainly = [&](In decoded) { return affine_map(x, decoded, bias.defined() ? bias.to(x.dtype()) : bias); };
  if (x.numel() == 0 || weight.numel() == 0 || x.is_meta()) return plainly(x.new_zeros({}).expand(weight.shape()));
  if (!rows) return plainly(dequantize(weight.to(x.dtype())));
  return plait::apply(QuantizedAffineMap{*rows}, x, bias);
}

Tensor look_up_quantized_rows(In table, In indices) {
  const std::optional<EncodedRows> rows = whole_rows_of(table);
  if (!rows) return look_up_rows(dequantize(table), indices, {});
  return rows->decode(rows->bytes_at(indices)).to(table.dtype());
}

}  // namespace plait
