#include "differentiation/backward_hooks.hpp"

#include <algorithm>
#include <mutex>

#include "autograd/function.hpp"
#include "differentiation/recompute.hpp"
#include "primitives/common.hpp"

namespace plait::autograd {
namespace {

using List = BackwardHooks::List;

struct Interception {
  ListMap change;
  /// Of the tensors that require a gradient, among `count`.
  std::vector<std::size_t> places;
  std::size_t count;
};

List pass_on_changed(Context& context, const List& gradients) {
  const auto& [change, places, count] = std::any_cast<const Interception&>(context.saved_data.at("interception"));
  List all(count), results;
  for (std::size_t i = 0; i < places.size(); ++i) all[places[i]] = gradients[i];
  all = change(all);
  if (all.size() != count) fail<AutogradError>("backward: a hook replaced {} gradients by {}", count, all.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    In now = results.emplace_back(all[places[i]]);
    if (now.defined() && gradients[i].defined() && now.shape() != gradients[i].shape())
      fail<AutogradError>("backward: a hook replaced a gradient of shape {} by one of shape {}", gradients[i].shape(),
                          now.shape());
  }
  return results;
}

/// The same values, whose gradients go through `change` together.
List intercepted(List tensors, ListMap change) {
  Interception interception{std::move(change), {}, tensors.size()};
  List wanted;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!is_grad_enabled() || !requires_grad(tensors[i])) continue;
    interception.places.push_back(i);
    wanted.push_back(tensors[i]);
  }
  if (wanted.empty()) return tensors;
  const auto forward = [&](Context& context) {
    context.set_materialize_grads(false);
    context.saved_data["interception"] = interception;
    return wanted;
  };
  const auto same = [](Context&, const List& tangents) { return tangents; };
  const List results = detail::ListFunction::call("backward_hook", wanted, forward, pass_on_changed, same);
  for (std::size_t i = 0; i < results.size(); ++i) tensors[interception.places[i]] = results[i];
  return tensors;
}

}  // namespace

struct BackwardHooks::Call {
  std::optional<List> exchange_grad_output(std::optional<List> gradients) {
    const std::lock_guard lock(mutex);
    return std::exchange(grad_output, std::move(gradients));
  }

  std::function<List(const List&)> before;
  std::function<List(const List&, const List&)> after;
  std::size_t input_count = 0;
  bool has_watched_input = false;
  SpinLock mutex;
  /// While a pass is between the results and the arguments.
  std::optional<List> grad_output;
};

BackwardHooks::BackwardHooks(std::function<List(const List&)> before,
                             std::function<List(const List&, const List&)> after)
    : call_(std::make_shared<Call>()) {
  call_->before = std::move(before);
  call_->after = std::move(after);
}

List BackwardHooks::watch_inputs(const List& inputs) const {
  call_->input_count = inputs.size();
  call_->has_watched_input = is_grad_enabled() && std::ranges::any_of(inputs, [](In x) { return requires_grad(x); });
  return intercepted(inputs, [call = call_](const List& grad_input) {
    // A pass may come to the arguments by another way, as that of a second derivative does.
    const std::optional<List> grad_output = call->exchange_grad_output({});
    return grad_output ? call->after(grad_input, *grad_output) : grad_input;
  });
}

List BackwardHooks::watch_outputs(const List& outputs) const {
  return intercepted(outputs, [call = call_](const List& given) {
    List grad_output = call->before(given);
    if (call->has_watched_input) {
      call->exchange_grad_output(grad_output);
    } else if (std::ranges::any_of(call->after(List(call->input_count), grad_output), &Tensor::defined)) {
      fail<AutogradError>("backward: a hook gave a gradient, and none of the module's arguments requires one");
    }
    return grad_output;
  });
}

}  // namespace plait::autograd
