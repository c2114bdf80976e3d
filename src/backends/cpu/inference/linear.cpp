#include "backends/cpu/inference/linear.hpp"

#include "backends/cpu/inference/layers.hpp"
#include "backends/cpu/matmul/matmul.hpp"

namespace plait::cpu::inference {
namespace {

bool suits_packing(const Product& product, bool is_layer) {
  // Fewer rows are bound by reading the weight, which dot products do where it lies. Those stay ahead for longer if
  // it is packed anew for each call.
  const int64_t least_rows = is_layer ? 8 : 24;
  return product.b.dtype == float32 && product.m >= least_rows && product.n >= 2 * kMostLanes &&
         product.a.strides[1] == 1 && std::max(product.m, product.n) * product.k >= kSmallElements &&
         kernels() != nullptr;
}

/// Returns false, having done nothing, unless the weight is packed or now deserves to be.
bool multiply_by_kept_weight(const Product& product, PackedForms* cache, const float* bias, Epilogue& epilogue) {
  const Kernels& simd = *kernels();
  const Access &a = product.a, &b = product.b;
  const Panels panels(simd, 1, product.n);
  const Filters filters{
      static_cast<const float*>(b.memory) + b.offset, product.k, 1, b.strides[1], b.strides[0], 0, cache, b.offset};
  const auto weights = packed(filters, panels, Packing::direct_if_kept);
  if (!weights) return false;
  epilogue.take_links(bias);
  const Layer layer{simd, panels, *weights, epilogue, product.n};
  multiply(layer, {{0, product.m}, static_cast<float*>(product.out), workers_deserved(layer, product.m)},
           static_cast<const float*>(a.memory) + a.offset, a.strides[0]);
  return true;
}

}  // namespace

void multiply_layer(const ir::BiasedProduct& layer, Product& product, ir::Epilogue* given) {
  const float* const bias = layer.bias.data<const float>();
  const bool is_as_packed = suits_packing(product, layer.is_layer);
  if (!is_as_packed && layer.b.packed != nullptr) layer.b.packed->count_plain_use();
  if (!is_as_packed && given == nullptr) return matmul_and_add(product, bias);
  const Scratch<float> sums(product.out == nullptr ? product.m * product.n : 0);
  if (product.out == nullptr) product.out = sums.data();
  Epilogue epilogue(given, product.m, product.n);
  if (!is_as_packed || !layer.reuses_weight || !multiply_by_kept_weight(product, layer.b.packed, bias, epilogue))
    matmul_and_finish(product, bias, epilogue, is_as_packed);
  epilogue.end(static_cast<float*>(product.out));
}

}  // namespace plait::cpu::inference
