#pragma once

// A tensor of a module that is computed from others, such as a weight that is kept symmetric or of norm 1. The state
// has PyTorch's names, as in `parametrizations.weight.original`.
//
// The tensor is computed when one of the library's layers runs, and when any Layer is called by `operator()`. Another
// module calls its `check_parameters()` first. That changes the module, so only one thread may run it at a time.

#include <optional>
#include <string>
#include <utility>

#include <plait/nn/containers.hpp>

namespace plait::detail {
/// Calls `append` with the list of the parametrisations of `name`, which it makes if there is none.
PLAIT_API void add_parametrization(const nn::Module& module, const std::string& name, const nn::Layer& parametrization,
                                   const std::function<void(const nn::Sequential&)>& append);
}  // namespace plait::detail

namespace plait::nn::utils {

/// Makes the parameter or buffer `name` the result of `parametrization`, on its present value or on the result of an
/// earlier one. Throws ValueError if there is no such tensor, or if that would change its shape or dtype.
template <GivenAs<Layer> Given>
void register_parametrization(const Module& module, const std::string& name, Given&& parametrization) {
  detail::add_parametrization(module, name, parametrization,
                              [&](const Sequential& list) { list.append(std::forward<Given>(parametrization)); });
}

/// Whether the tensor `name` is computed from others.
[[nodiscard]] PLAIT_API bool is_parametrized(const Module& module, const std::string& name);

struct RemoveParametrizationsOptions {
  /// Whether the tensor keeps its computed value, and not that of its original.
  bool leave_parametrized = true;
};
/// Makes `name` a plain parameter or buffer again. Throws ValueError unless it is parametrised.
PLAIT_API void remove_parametrizations(const Module& module, const std::string& name,
                                       RemoveParametrizationsOptions options = {});

struct WeightNormOptions {
  std::string name = "weight";
  /// Each slice along it has a length of its own. With none, or as in PyTorch with -1, there is one length.
  std::optional<std::int64_t> dim = 0;
};
/// Splits a weight into lengths, `original0`, and directions, `original1`, which are trained apart.
PLAIT_API void weight_norm(const Module& module, const WeightNormOptions& options = {});

struct SpectralNormOptions {
  std::string name = "weight";
  /// The steps by which each call in training improves the estimate.
  std::int64_t n_power_iterations = 1;
  double eps = 1e-12;
  /// That of the outputs: 1 for a transposed convolution and else 0, unless told.
  std::optional<std::int64_t> dim = {};
};
/// Divides a weight by an estimate of its largest singular value.
PLAIT_API void spectral_norm(const Module& module, const SpectralNormOptions& options = {});

}  // namespace plait::nn::utils
