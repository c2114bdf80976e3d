#include <plait/nn/stateless.hpp>

#include "nn/module_state.hpp"
#include "nn/shared_pointwise.hpp"
#include "nn/text.hpp"
#include "primitives/common.hpp"

namespace plait::nn {

namespace F = functional;

/// Options together with the text that one of their members views, which the caller's string need not outlive.
template <class Options>
class Kept {
 public:
  Kept(const Options& options, std::string_view Options::*member)
      : options_(options), member_(member), text_(options.*member) {}
  operator Options() const {
    Options options = options_;
    options.*member_ = text_;
    return options;
  }

 private:
  Options options_;
  std::string_view Options::*member_;
  std::string text_;
};

namespace {

Lambda builtin(std::function<Tensor(In)> function, std::initializer_list<std::string> settings = {}) {
  std::string description;
  for (const std::string& part : settings) description += (description.empty() || part.empty() ? "" : ", ") + part;
  return {std::make_shared<detail::ClosureOf<std::function<Tensor(In)>, 1>>(std::move(function)),
          std::move(description)};
}

Lambda padder(int places, const Dims& padding, const char* mode, Scalar value = 0) {
  Shape widths(padding.begin(), padding.end());
  if (padding.size() == 1) widths.resize(2 * places, padding[0]);
  if (std::ssize(widths) != 2 * places)
    fail<ValueError>("padding must be one width or {}, not {}", 2 * places, padding);
  return builtin([=](In x) { return F::pad(x, widths, {mode, value}); }, {text("{}", widths)});
}

/// A part of a layer's description; empty for an option that was not given.
template <class T>
std::string setting(const char* name, const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? setting(name, *value) : "";
  } else if constexpr (std::is_same_v<T, Number>) {
    return setting(name, double{value});
  } else if constexpr (std::is_same_v<T, Dim>) {
    return setting(name, int64_t{value});
  } else {
    return text("{}={}", name, value);
  }
}

}  // namespace

Lambda::Lambda(std::shared_ptr<detail::Closure> function, std::string description)
    : description_(std::move(description)) {
  if (!function) fail<ValueError>("Lambda: the function is empty");
  detail::ModuleState::of(*this).function = std::move(function);
}

Tensor Lambda::forward(In x) const { return (*detail::ModuleState::of(*this).function)(x, {}); }

Identity::Identity() : Lambda(builtin([](In x) { return x; })) {}

Tensor softmax_of_channels(In x) {
  if (x.ndim() != 3 && x.ndim() != 4)
    fail<DimensionError>("Softmax2d: the input needs 3 or 4 dimensions, not shape {}", x.shape());
  return x.softmax(-3);
}

Unflatten::Unflatten(Dim dim, const Shape& sizes)
    : Lambda(builtin([=](In x) { return x.unflatten(dim, sizes); }, {text("{}, {}", int64_t{dim}, sizes)})) {}

Softmax2d::Softmax2d() : Lambda(builtin(softmax_of_channels)) {}

ZeroPad1d::ZeroPad1d(const Dims& padding) : Lambda(padder(1, padding, "constant")) {}
ZeroPad2d::ZeroPad2d(const Dims& padding) : Lambda(padder(2, padding, "constant")) {}
ZeroPad3d::ZeroPad3d(const Dims& padding) : Lambda(padder(3, padding, "constant")) {}
ConstantPad1d::ConstantPad1d(const Dims& padding, Scalar value) : Lambda(padder(1, padding, "constant", value)) {}
ConstantPad2d::ConstantPad2d(const Dims& padding, Scalar value) : Lambda(padder(2, padding, "constant", value)) {}
ConstantPad3d::ConstantPad3d(const Dims& padding, Scalar value) : Lambda(padder(3, padding, "constant", value)) {}
ReflectionPad1d::ReflectionPad1d(const Dims& padding) : Lambda(padder(1, padding, "reflect")) {}
ReflectionPad2d::ReflectionPad2d(const Dims& padding) : Lambda(padder(2, padding, "reflect")) {}
ReflectionPad3d::ReflectionPad3d(const Dims& padding) : Lambda(padder(3, padding, "reflect")) {}
ReplicationPad1d::ReplicationPad1d(const Dims& padding) : Lambda(padder(1, padding, "replicate")) {}
ReplicationPad2d::ReplicationPad2d(const Dims& padding) : Lambda(padder(2, padding, "replicate")) {}
ReplicationPad3d::ReplicationPad3d(const Dims& padding) : Lambda(padder(3, padding, "replicate")) {}
CircularPad1d::CircularPad1d(const Dims& padding) : Lambda(padder(1, padding, "circular")) {}
CircularPad2d::CircularPad2d(const Dims& padding) : Lambda(padder(2, padding, "circular")) {}
CircularPad3d::CircularPad3d(const Dims& padding) : Lambda(padder(3, padding, "circular")) {}

template <class Options>
Criterion::Criterion(Tensor (*loss)(In, In, const Options&), Options options) {
  // The function holds no tensor, so that it serves a clone too.
  if constexpr (requires { options.weight; }) weight_ = &register_buffer("weight", std::exchange(options.weight, {}));
  if constexpr (requires { options.pos_weight; })
    pos_weight_ = &register_buffer("pos_weight", std::exchange(options.pos_weight, {}));
  function_ = [loss, kept = Kept(options, &Options::reduction)]([[maybe_unused]] const Criterion& self, In input,
                                                                In target) {
    Options all = kept;
    if constexpr (requires { all.weight; }) all.weight = *self.weight_;
    if constexpr (requires { all.pos_weight; }) all.pos_weight = *self.pos_weight_;
    return loss(input, target, all);
  };
}

#include "nn/stateless.inc"

Dropout::Dropout(Tensor (*drop)(In, Number, Flag), Number p) : drop_(drop), p_(p) {
  check_probability("Dropout", "p", p_);
}
Dropout::Dropout(Number p) : Dropout(F::dropout, p) {}
Dropout1d::Dropout1d(Number p) : Dropout(F::dropout1d, p) {}
Dropout2d::Dropout2d(Number p) : Dropout(F::dropout2d, p) {}
Dropout3d::Dropout3d(Number p) : Dropout(F::dropout3d, p) {}
AlphaDropout::AlphaDropout(Number p) : Dropout(F::alpha_dropout, p) {}
FeatureAlphaDropout::FeatureAlphaDropout(Number p) : Dropout(F::feature_alpha_dropout, p) {}
Tensor Dropout::forward(In x) const { return drop_(x, p_, is_training()); }
std::string Dropout::extra_repr() const { return text("p={}", p_); }

}  // namespace plait::nn
