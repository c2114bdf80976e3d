#include "ir/descriptors/rotary.hpp"

#include <plait/nn/attention.hpp>

#include "primitives/common.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::nn::functional {
namespace {

constexpr const char* kRotary = ir::Rotation::kName;

struct Rotation {
  bool is_interleaved;

  std::optional<Tensor> kernel(In x, In cos, In sin) const {
    auto call = kernels::ask(ir::Rotation{is_interleaved}, {&array_of(x), &array_of(cos), &array_of(sin)});
    return wrap_found(call.result({x.shape(), x.dtype()}));
  }

  Tensor twin(In x, In cos, In sin) const {
    const int64_t pairs = cos.size(-1), rest = x.size(-1) - 2 * pairs, within = is_interleaved ? -1 : -2;
    const Tensor turning =
        widened(x.narrow(-1, 0, 2 * pairs)).unflatten(-1, is_interleaved ? Shape{pairs, 2} : Shape{2, pairs});
    const Tensor a = turning.select(within, 0), b = turning.select(within, 1), c = cos.to(a.dtype()),
                 s = sin.to(a.dtype());
    const Tensor turned = stack({a * c - b * s, b * c + a * s}, within).flatten(-2).to(x.dtype());
    return standalone(rest == 0 ? turned.contiguous() : cat({turned, x.narrow(-1, 2 * pairs, rest)}, -1).contiguous());
  }
};

}  // namespace

Tensor rotary_embedding(In input, In cos, In sin, const RotaryOptions& options) {
  for (const Tensor* x : {&input, &cos, &sin}) {
    check_floating(kRotary, x->dtype());
    check_same_device(kRotary, input, *x);
    if (x->ndim() == 0) fail<DimensionError>("{}: each argument needs a dimension", kRotary);
  }
  if (cos.shape() != sin.shape() || cos.size(-1) > input.size(-1) / 2 ||
      !broadcasts_to(cos.shape(), ending_in(input.shape(), {cos.size(-1)})))
    fail<ShapeError>("{}: cos {} and sin {} do not have an angle for each pair of features that turns in input {}",
                     kRotary, cos.shape(), sin.shape(), input.shape());
  return plait::apply(Rotation{options.interleaved}, input, cos, sin);
}

}  // namespace plait::nn::functional
