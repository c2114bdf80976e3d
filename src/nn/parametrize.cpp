#include <algorithm>

#include <plait/nn/layers.hpp>
#include <plait/nn/normalization.hpp>
#include <plait/nn/parametrize.hpp>
#include <plait/nn/stateless.hpp>

#include "nn/module_state.hpp"
#include "nn/weight_norms.hpp"
#include "primitives/common.hpp"

namespace plait::nn {

using detail::ModuleState;
using detail::Slot;

/// The originals of one tensor, and the layers that make it of them.
class ParametrizationList : public Sequential {
 public:
  PLAIT_HANDLE(ParametrizationList);

  explicit ParametrizationList(const Slot& slot) { keep("original", slot.tensor, slot); }

  /// For a weight norm, whose place in the list an Identity holds.
  ParametrizationList(const Slot& slot, int64_t dim) : norm_dim_(dim) {
    keep("original0", norm_except_dim(slot.tensor.detach(), 2, dim), slot);
    keep("original1", slot.tensor.detach(), slot);
    append(Identity());
  }

  [[nodiscard]] const Slot& original() const { return ModuleState::of(*this).slots.back(); }
  [[nodiscard]] bool has_one_original() const { return !norm_dim_; }

  [[nodiscard]] Tensor value() const {
    if (!norm_dim_) return (*this)(original().tensor);
    check_parameters();
    return (*this)(with_lengths(original().tensor, ModuleState::of(*this).slots.front().tensor, *norm_dim_));
  }

 private:
  void keep(const char* name, In x, const Slot& like) const {
    if (like.is_parameter()) x.requires_grad_(like.tensor.requires_grad());
    ModuleState::of(*this).add_tensor(name, like.role, x);
  }

  std::optional<int64_t> norm_dim_;
};

class SpectralNorm : public Layer {
 public:
  PLAIT_HANDLE(SpectralNorm);

  SpectralNorm(In weight, int64_t dim, int64_t steps, double eps) : dim_(dim), steps_(steps), eps_(eps) {
    if (steps < 1) fail<ValueError>("spectral_norm: n_power_iterations must be at least 1, not {}", steps);
    const Tensor matrix = as_weight_matrix(weight.detach(), dim);
    if (weight.ndim() < 2) return;
    const auto [u, v] = draw_singular_vectors(matrix, eps);
    refine_singular_vectors(matrix, u, v, kFirstPowerSteps, eps);
    register_buffer("_u", u);
    register_buffer("_v", v);
  }

  [[nodiscard]] Tensor forward(In weight) const override {
    if (weight.ndim() < 2) return functional::normalize(weight, {.dim = 0, .eps = eps_});
    const auto& slots = ModuleState::of(*this).slots;
    In u = slots.front().tensor, v = slots.back().tensor;
    if (is_training()) refine_singular_vectors(as_weight_matrix(weight, dim_), u, v, steps_, eps_);
    return over_singular_value(weight, dim_, u, v);
  }

 private:
  int64_t dim_, steps_;
  double eps_;
};

namespace {

using Parametrizations = ModuleDict<ParametrizationList>;

const Parametrizations* parametrizations_in(const ModuleState& state) {
  const auto found = std::ranges::find(state.children, detail::kParametrizations, &ModuleState::Named::name);
  return found == state.children.end() ? nullptr : dynamic_cast<const Parametrizations*>(found->child->kept);
}

Slot& slot_named(const char* operation, const Module& module, const std::string& name) {
  for (Slot& slot : ModuleState::of(module).slots)
    if (slot.name == name && slot.tensor.defined()) return slot;
  fail<ValueError>(R"({}: the module has no parameter or buffer named "{}")", operation, name);
}

/// Hands the tensor of `slot` over to `list`.
void install(const Module& module, Slot& slot, const ParametrizationList& list, Tensor value) {
  ModuleState& state = ModuleState::of(module);
  if (parametrizations_in(state) == nullptr) module.register_module(detail::kParametrizations, Parametrizations());
  parametrizations_in(state)->insert(slot.name, list);
  parametrizations_in(state)->train(module.is_training());
  slot.role = Slot::Role::computed;
  slot.tensor = std::move(value);
  slot.accept();
  state.has_computed = true;
}

}  // namespace

bool utils::is_parametrized(const Module& module, const std::string& name) {
  const Parametrizations* all = parametrizations_in(ModuleState::of(module));
  return all != nullptr && all->contains(name);
}

void utils::remove_parametrizations(const Module& module, const std::string& name,
                                    RemoveParametrizationsOptions options) {
  if (!is_parametrized(module, name)) fail<ValueError>(R"(remove_parametrizations: "{}" has none)", name);
  ModuleState& state = ModuleState::of(module);
  const Parametrizations& all = *parametrizations_in(state);
  const ParametrizationList& list = all[name];
  if (!options.leave_parametrized && !list.has_one_original())
    fail<ValueError>(R"(remove_parametrizations: "{}" has several originals, so it must be left parametrised)", name);
  // The original stays the same tensor, so an optimiser goes on training it.
  const Tensor original = list.original().tensor;
  if (options.leave_parametrized) original.set_data(list.value().detach());
  Slot& slot = slot_named("remove_parametrizations", module, name);
  slot.role = list.original().role;
  slot.tensor = original;
  slot.accept();
  ModuleState::of(all).remove_child(name);
  state.has_computed = all.size() > 0;
  if (!state.has_computed) state.remove_child(detail::kParametrizations);
}

void utils::weight_norm(const Module& module, const WeightNormOptions& options) {
  Slot& slot = slot_named("weight_norm", module, options.name);
  if (slot.role == Slot::Role::computed) fail<ValueError>(R"(weight_norm: "{}" is parametrised already)", options.name);
  const ParametrizationList list(slot, options.dim.value_or(-1));
  install(module, slot, list, list.value());
}

void utils::spectral_norm(const Module& module, const SpectralNormOptions& options) {
  const Slot& slot = slot_named("spectral_norm", module, options.name);
  ModuleState::of(module).compute_tensors();
  const int64_t dim = options.dim.value_or(dynamic_cast<const ConvTranspose*>(&module) != nullptr ? 1 : 0);
  register_parametrization(module, options.name,
                           SpectralNorm(slot.tensor, dim, options.n_power_iterations, options.eps));
}

}  // namespace plait::nn

namespace plait::detail {

void add_parametrization(const nn::Module& module, const std::string& name, const nn::Layer& parametrization,
                         const std::function<void(const nn::Sequential&)>& append) {
  Slot& slot = nn::slot_named("register_parametrization", module, name);
  const bool is_first = slot.role != Slot::Role::computed;
  const nn::ParametrizationList list =
      is_first ? nn::ParametrizationList(slot) : (*nn::parametrizations_in(ModuleState::of(module)))[name];
  parametrization.train(module.is_training());
  const Tensor before = list.value();
  Tensor value = parametrization(before);
  if (value.shape() != before.shape() || value.dtype() != before.dtype())
    fail<ValueError>(R"(register_parametrization: "{}" is {} of shape {}, and would become {} of shape {})", name,
                     before.dtype(), before.shape(), value.dtype(), value.shape());
  append(list);
  if (is_first) return nn::install(module, slot, list, std::move(value));
  slot.tensor = std::move(value);
}

void ModuleState::compute_tensors() {
  for (Slot& slot : slots)
    if (slot.role == Slot::Role::computed) slot.tensor = (*nn::parametrizations_in(*this))[slot.name].value();
}

}  // namespace plait::detail
