#include "define.hpp"

namespace plait::python {

void bind_init(Operations& parent) {
  namespace init = nn::init;
  using Source = Maybe<Generator>;
  Operations operations = parent.submodule("init", "plait.nn.init");
  const auto generator = "generator"_a = nb::none();
  operations.function("zeros_", "Fills with zeros.", &init::zeros_, "tensor"_a);
  operations.function("ones_", "Fills with ones.", &init::ones_, "tensor"_a);
  operations.function("constant_", "Fills with `val`.", &init::constant_, "tensor"_a, "val"_a);
  operations.function(
      "uniform_", "Fills with draws from [a, b).",
      +[](In x, Number a, Number b, Source source) -> In { return init::uniform_(x, a, b, {source}); }, "tensor"_a,
      "a"_a = 0.0, "b"_a = 1.0, generator);
  operations.function(
      "normal_", "Fills with normal draws.",
      +[](In x, Number mean, Number std, Source source) -> In { return init::normal_(x, mean, std, {source}); },
      "tensor"_a, "mean"_a = 0.0, "std"_a = 1.0, generator);
  operations.function(
      "trunc_normal_", "Fills with normal draws that lie within [a, b].",
      +[](In x, Number mean, Number std, Number a, Number b, Source source) -> In {
        return init::trunc_normal_(x, mean, std, a, b, {source});
      },
      "tensor"_a, "mean"_a = 0.0, "std"_a = 1.0, "a"_a = -2.0, "b"_a = 2.0, generator);
  operations.function("calculate_gain", "The factor on a standard deviation that makes up for a nonlinearity.",
                      &init::calculate_gain, "nonlinearity"_a, "param"_a = nb::none());

  const auto bind_xavier = [&](const char* name, auto* fill) {
    operations.function(name, "Fills with draws of variance `gain**2 * 2 / (fan_in + fan_out)`.", fill, "tensor"_a,
                        "gain"_a = 1.0, generator);
  };
  bind_xavier(
      "xavier_uniform_",
      +[](In x, Number gain, Source source) -> In { return init::xavier_uniform_(x, gain, {source}); });
  bind_xavier(
      "xavier_normal_",
      +[](In x, Number gain, Source source) -> In { return init::xavier_normal_(x, gain, {source}); });
  const auto bind_kaiming = [&](const char* name, auto* fill) {
    operations.function(name, "Fills with draws of variance `gain**2 / fan`.", fill, "tensor"_a, "a"_a = 0.0,
                        "mode"_a = "fan_in", "nonlinearity"_a = "leaky_relu", generator);
  };
  using Name = std::string_view;
  bind_kaiming(
      "kaiming_uniform_", +[](In x, Number a, Name mode, Name kind, Source source) -> In {
        return init::kaiming_uniform_(x, {a, mode, kind, source});
      });
  bind_kaiming(
      "kaiming_normal_", +[](In x, Number a, Name mode, Name kind, Source source) -> In {
        return init::kaiming_normal_(x, {a, mode, kind, source});
      });
}

}  // namespace plait::python
