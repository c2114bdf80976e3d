#include <plait/forward_ad.hpp>

#include "autograd/stand_ins.hpp"
#include "autograd/views.hpp"
#include "func/jacobian.hpp"
#include "primitives/common.hpp"

namespace plait::autograd::forward_ad {

/// A level of forward mode, with the tensors that were given tangents. The thread knows the latest that lives.
struct __attribute__((visibility("hidden"))) DualState {
  DualState() : outer(std::exchange(innermost, this)) {}
  DualState(const DualState&) = delete;
  DualState& operator=(const DualState&) = delete;
  ~DualState() {
    // Python's generators can end their blocks in any order.
    DualState** link = &innermost;
    while (*link != nullptr && *link != this) link = &(*link)->outer;
    if (*link != nullptr) *link = outer;
  }

  /// Null if there is none, or a Function hides it.
  static DualState* current() { return innermost != nullptr && innermost->level.is_visible() ? innermost : nullptr; }

  Tensor make_dual(const char* operation, In primal, In tangent) {
    check_floating(operation, primal.dtype());
    check_floating(operation, tangent.dtype());
    if (tangent.shape() != primal.shape())
      fail<ShapeError>("{}: a primal has shape {} and its tangent {}", operation, primal.shape(), tangent.shape());
    if (level.tangent_of(primal).defined() || level.tangent_of(tangent).defined())
      fail<AutogradError>("{}: the tensor or its tangent has a tangent already; use unpack_dual", operation);
    // The two share their elements, but only the dual has a tangent at this level.
    const auto to_primal = [this, operation](In value) {
      const WithModes below(level.modes_below());
      return recorded_alias(operation, value);
    };
    const auto from_primal = [this, to_primal](In old, In value) {
      Tensor renewed = to_primal(value);
      if (const Tensor kept = level.tangent_of(old); kept.defined()) level.attach(renewed, kept);
      return renewed;
    };
    Tensor dual = stand_ins.add(recorded_alias(operation, primal), primal, to_primal, from_primal);
    // A copy, since the caller's may be written to.
    level.attach(dual, tangent.to(primal).clone());
    return dual;
  }

  /// Makes a result that is a view of a dual one of its primal.
  void release(Tensor& y) const {
    if (!y.defined()) return;
    if (const Tensor original = stand_ins.original_under(y); original.defined())
      y = as_view_of(recorded_alias("jvp", y), original, impl_of(y).is_untracked_view);
  }

  static inline constinit thread_local DualState* innermost = nullptr;

  ForwardLevel level;
  StandIns stand_ins;
  DualState* outer;
};

DualLevel::DualLevel() : state_(std::make_unique<DualState>()) {}
DualLevel::~DualLevel() = default;

Tensor make_dual(In tensor, In tangent) {
  DualState* state = DualState::current();
  if (state == nullptr) fail<AutogradError>("make_dual: tangents exist only inside a dual level; enter one first");
  return state->make_dual("make_dual", tensor, tangent);
}

UnpackedDualTensor unpack_dual(In tensor) {
  const DualState* state = DualState::current();
  const Tensor tangent = state != nullptr ? state->level.tangent_of(tensor) : Tensor();
  if (!tangent.defined()) return {tensor, {}};
  const WithModes below(state->level.modes_below());
  // A write through an alias would bypass the history of `tensor`.
  return {is_recorded(tensor) ? tensor.clone() : tensor.detach(), tangent.clone()};
}

}  // namespace plait::autograd::forward_ad

namespace plait::func {

Pushforward push_forward(const FlatFunction& f, const std::vector<Tensor>& primals, const std::vector<Tensor>& tangents,
                         FlatAux aux) {
  if (primals.size() != tangents.size())
    fail<ValueError>("jvp: there are {} primals and {} tangents", primals.size(), tangents.size());
  Pushforward result;
  {
    autograd::forward_ad::DualState state;
    std::vector<Tensor> duals = primals;
    for (std::size_t i = 0; i < duals.size(); ++i)
      if (tangents[i].defined()) duals[i] = state.make_dual("jvp", primals[i], tangents[i]);
    result.outputs = f(duals);
    for (Tensor& y : result.outputs) {
      result.tangents.push_back(y.defined() ? state.level.tangent_of(y) : y);
      state.release(y);
    }
    if (aux != nullptr)
      for (Tensor& y : *aux) state.release(y);
  }
  // One tensor can be the tangent of several.
  for (Tensor& tangent : result.tangents)
    if (tangent.defined() && !autograd::is_exclusive(tangent)) tangent = tangent.clone();
  return result;
}

Pushforward flat::jvp(const FlatFunction& f, const std::vector<Tensor>& primals, const std::vector<Tensor>& tangents,
                      const JvpOptions& options, FlatAux aux) {
  Pushforward result = push_forward(f, primals, tangents, aux);
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    if (result.tangents[i].defined()) continue;
    if (options.strict)
      fail<AutogradError>("jvp: output {} does not depend on the primals; without strict, that gives zeros", i);
    result.tangents[i] = zeros_like(result.outputs[i]);
  }
  return result;
}

}  // namespace plait::func
