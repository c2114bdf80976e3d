#include "primitives/arithmetic/draws.hpp"

#include "ir/draws.hpp"
#include "ir/gamma_slope.hpp"
#include "primitives/kernels/call.hpp"

namespace plait {
namespace {

kernels::Work work_of_draws(In x) {
  constexpr double kElementsPerDraw = 64;
  return {.elements = kElementsPerDraw * static_cast<double>(x.numel())};
}

struct UniformTensors {
  Tensor operator()(int i) const {
    const int unused_bits = 64 + std::ilogb(resolution);
    return ((ir::lanes::expand_key(keys, i) >> unused_bits) | 1).to(dtype) * resolution;
  }

  Tensor keys;
  DType dtype;
  double resolution = finfo(dtype).eps / 2;
};

struct DrawsByKeys {
  ir::Law law;

  std::optional<Tensor> kernel(In keys, In first, In second) const {
    auto call = kernels::ask(ir::Draws{law}, {&array_of(keys), &array_of(first), array_or_null(second)});
    return wrap_found(call.result({first.shape(), first.dtype()}, work_of_draws(keys)));
  }

  Tensor twin(In keys, In first, In second) const {
    const DType dtype = widest_float(keys.device());
    const Tensor wide = first.to(dtype);
    const UniformTensors uniforms{keys.to(uint64), dtype};
    return ir::lanes::draw(law, wide, second.defined() ? second.to(dtype) : wide, uniforms).to(first.dtype());
  }

  Tensor batched(const Batcher& batch, In keys, In first, In second) const {
    return compute(*this, batch.leading(keys), batch.leading(first), batch.leading(second));
  }
};

struct GammaSlopes {
  std::optional<Tensor> kernel(In a, In log_x) const {
    auto call = kernels::ask(ir::LogGammaSlope{}, {&array_of(a), &array_of(log_x)});
    return wrap_found(call.result({a.shape(), a.dtype()}, work_of_draws(a)));
  }

  Tensor twin(In a, In log_x) const {
    const DType dtype = widest_float(a.device());
    return ir::lanes::gamma_slope(a.to(dtype), log_x.to(dtype), finfo(a.dtype()).eps / 16).to(a.dtype());
  }

  Tensor batched(const Batcher& batch, In a, In log_x) const {
    return compute(*this, batch.leading(a), batch.leading(log_x));
  }
};

}  // namespace

Tensor draw_by_keys(ir::Law law, In keys, In first, In second) {
  return compute(DrawsByKeys{law}, keys, first, second);
}

Tensor log_gamma_slope(In concentration, In log_draw) { return plait::apply(GammaSlopes{}, concentration, log_draw); }

}  // namespace plait
