// Operations with any number of inputs and outputs, and users' own functions.

#include "autograd/function.hpp"

#include <algorithm>

#include "autograd/batching.hpp"
#include "autograd/views.hpp"
#include "core/fail.hpp"

namespace plait::autograd {
namespace {

using ManyRule = std::function<std::vector<Tensor>(Backward&)>;

class ManyNode final : public Node {
 public:
  /// With `mapped`, the last inputs are the outputs as the rule for that `vmap` has recorded them.
  ManyNode(const char* name, std::span<const Tensor> outputs, ManyRule rule, bool fills_zeros,
           std::optional<Level> mapped)
      : Node(name), rule_(std::move(rule)), fills_zeros_(fills_zeros), mapped_(mapped) {
    for (const Tensor& y : outputs) outputs_.push_back({y.shape(), {y.dtype(), y.device()}});
  }

  void backward(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results) override {
    if (mapped_) {
      const std::size_t count = results.size() - gradients.size();
      if (SummedLevels::has(*mapped_)) return void(std::ranges::copy(gradients, results.subspan(count).begin()));
      wanted = wanted.first(count);
      results = results.first(count);
    }
    Backward given{{gradients.begin(), gradients.end()}, {}, wanted};
    for (std::size_t i = 0; i < gradients.size(); ++i)
      if (fills_zeros_ && !gradients[i].defined()) given.gradients[i] = zeros(outputs_[i].shape, outputs_[i].options);
    for (std::size_t i = 0; i < saved_count(); ++i) given.saved.push_back(saved(i, given.gradients[0]));
    std::vector<Tensor> returned = rule_(given);
    if (returned.size() != results.size())
      fail<AutogradError>("backward: {} returned {} gradients for {} arguments", name(), returned.size(),
                          results.size());
    std::move(returned.begin(), returned.end(), results.begin());
  }

 private:
  struct Output {
    Shape shape;
    TensorOptions options;
  };

  std::vector<Output> outputs_;
  ManyRule rule_;
  bool fills_zeros_;
  std::optional<Level> mapped_;
};

void record_node(const char* name, std::span<const Tensor> outputs, std::span<const Tensor> inputs,
                 std::span<const Tensor> saved, ManyRule&& rule, bool fills_zeros, const TangentRule& tangent,
                 std::optional<Level> mapped = {}) {
  if (!is_recorded(inputs)) return;
  const auto node = Ref<Node>::adopt(new ManyNode(name, outputs, std::move(rule), fills_zeros, mapped));
  for (const Tensor& input : inputs) node->add_input(input);
  for (const Tensor& value : saved) node->save(value, outputs);
  node->set_outputs(outputs, tangent);
}

bool is_among(const Tensor& x, std::span<const Tensor> tensors) {
  return std::any_of(tensors.begin(), tensors.end(), [&](const Tensor& other) { return other.is_same(x); });
}

bool shares_storage(const Tensor& x, std::span<const Tensor> tensors) {
  return std::any_of(tensors.begin(), tensors.end(), [&](const Tensor& other) {
    return other.defined() && example_of(other).buffer == example_of(x).buffer;
  });
}

/// Notices which of a function's arguments its `forward` writes to.
class WriteCheck {
 public:
  explicit WriteCheck(std::span<const Tensor> arguments) : arguments_(arguments) {
    for (const Tensor& x : arguments) versions_.push_back(version_of(x));
  }

  /// Throws unless those that require a gradient are `dirty`, and all that are `dirty` are among the `outputs`.
  void finish(const char* name, std::span<const Tensor> dirty, std::span<const Tensor> outputs) const {
    for (const Tensor& x : dirty) {
      if (!is_among(x, arguments_) || !is_among(x, outputs))
        fail<AutogradError>("{}: what is given to mark_dirty must be an argument of forward, and returned by it", name);
      example_of(x).buffer->count_write();  // the write may have gone through a pointer
    }
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      if (version_of(arguments_[i]) != versions_[i] && !shares_storage(arguments_[i], dirty))
        fail<AutogradError>(
            "{}: forward wrote to an argument that requires a gradient; write to a clone(), or call mark_dirty", name);
    }
  }

 private:
  static std::uint64_t version_of(const Tensor& x) { return is_recorded(x) ? example_of(x).buffer->version.load() : 0; }

  std::span<const Tensor> arguments_;
  InlineVector<std::uint64_t, 4> versions_;
};

/// `x`, repeated without a copy for each `vmap` that batches one of the `others`.
Tensor spread_like(Tensor x, std::span<const Tensor> others) {
  for (const Tensor& other : others)
    if (other.defined() && example_of(other).batch) x = spread_over(std::move(x), example_of(other).batch);
  return x;
}

/// What a Function's `jvp` is given. It may write to these, and one tensor can be the tangent of several.
std::vector<Tensor> own_tangents(std::span<const Tensor> given, std::span<const Tensor> arguments,
                                 std::span<const Tensor> dirty, bool fills_zeros) {
  std::vector<Tensor> tangents(given.begin(), given.end());
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    const Tensor& x = arguments[i];
    Tensor& tangent = tangents[i];
    if (!tangent.defined() && fills_zeros && x.defined() && x.is_floating_point()) tangent = zeros_like(x);
    if (!tangent.defined()) continue;
    tangent = row_major_copy(is_among(x, dirty) ? spread_like(spread_like(tangent, given), arguments) : tangent);
  }
  return tangents;
}

}  // namespace

bool is_differentiated(std::span<const Tensor> tensors) {
  return std::ranges::any_of(tensors, [](const Tensor& x) { return is_differentiated(x); });
}

void record_many(const char* name, std::span<const Tensor> outputs, std::span<const Tensor> inputs,
                 std::span<const Tensor> saved, ManyRule rule, const TangentRule& tangent) {
  record_node(name, outputs, inputs, saved, std::move(rule), true, tangent);
}

std::vector<Tensor> Context::call(const char* name, const std::vector<Tensor>& arguments,
                                  const std::function<std::vector<Tensor>(Context&)>& forward, Rule backward,
                                  const std::function<std::vector<Tensor>(Context&, const std::vector<Tensor>&)>& jvp) {
  Context context;
  for (const Tensor& argument : arguments) context.needed_.push_back(is_grad_enabled() && requires_grad(argument));
  const WriteCheck writes(arguments);
  std::vector<Tensor> returned;
  FunctionCall call;
  {
    const WithModes unrecorded({.grad = false, .autocast = detail::modes.autocast, .tangents_below = 0});
    returned = forward(context);
  }
  // The graph keeps the context, which must not keep the graph.
  std::vector<Tensor> saved = std::exchange(context.tensors_, {});
  std::vector<Tensor> for_jvp = std::exchange(context.for_jvp_, {});
  const std::vector<Tensor> dirty = std::exchange(context.dirty_, {});
  const std::vector<Tensor> constants = std::exchange(context.constants_, {});
  writes.finish(name, dirty, returned);

  std::vector<Tensor> with_rule = call.level ? arguments : std::vector<Tensor>();
  for (std::size_t i = 0; call.level && i < returned.size(); ++i) {
    const auto own = std::ranges::find_if(call.by_rule, [&](const auto& y) { return y.first.is_same(returned[i]); });
    with_rule.push_back(own != call.by_rule.end() ? own->second : Tensor());
  }
  const std::vector<Tensor>& inputs = call.level ? with_rule : arguments;

  // The history goes on new tensors, since `forward` may have returned ones that others hold.
  const bool is_recording = is_recorded(inputs);
  std::vector<Tensor> outputs;
  InlineVector<std::size_t, 2> in_place;
  for (const Tensor& y : returned) {
    const bool is_dirty = is_among(y, dirty) && !is_among(y, {returned.data(), &y});
    if (is_dirty) in_place.push_back(outputs.size());
    // With a history, the storage of an argument or another output is not shared either: a later write through this
    // one would bypass that one's.
    const bool is_alias = !is_dirty && (shares_storage(y, arguments) || shares_storage(y, outputs));
    Tensor& fresh = outputs.emplace_back(!is_alias ? y.detach() : is_recording ? y.detach().clone() : y.view_as(y));
    if (is_recording && y.is_floating_point() && !is_among(y, constants)) {
      // `backward` is called for each example, and one that they shared would give each the gradient of all.
      if (const Tensor spread = spread_like(fresh, arguments); !spread.is_same(fresh)) {
        if (is_dirty) fail<ValueError>("{}: inside vmap, a dirty argument must be mapped over if another is", name);
        fresh = spread.clone();
      }
    }
    if (!is_dirty && is_among(y, arguments)) continue;
    for (std::vector<Tensor>* values : {&saved, &for_jvp})
      for (Tensor& value : *values)
        if (value.is_same(y)) value = fresh;
  }

  const auto rule = [context, backward](Backward& given) {
    Context filled = context;
    filled.tensors_ = std::move(given.saved);
    filled.needed_.assign(given.wanted.begin(), given.wanted.end());
    // `backward` may write to these, and one tensor can be the gradient of several.
    for (Tensor& gradient : given.gradients)
      if (gradient.defined()) gradient = row_major_copy(gradient);
    return backward(filled, given.gradients);
  };
  const auto tangent = [&](std::span<const Tensor> given, std::span<Tensor> results) {
    // While a tangent is computed, `tangents_below` is its level.
    if (call.level && detail::modes.tangents_below < *call.level)
      return void(std::ranges::copy(given.last(results.size()), results.begin()));
    given = given.first(arguments.size());
    if (!jvp) fail<AutogradError>("{}: forward mode needs this Function to define jvp", name);
    Context filled = context;
    filled.tensors_ = for_jvp.empty() ? saved : for_jvp;
    std::vector<Tensor> found = jvp(filled, own_tangents(given, arguments, dirty, context.materializes_));
    if (found.size() != results.size())
      fail<AutogradError>("jvp: {} returned {} tangents for {} outputs", name, found.size(), results.size());
    // A tangent must not change, and the rule may have returned a tensor that others hold.
    for (std::size_t i = 0; i < found.size(); ++i)
      results[i] = !found[i].defined() || is_exclusive(found[i]) ? std::move(found[i]) : found[i].clone();
  };
  record_node(name, outputs, inputs, saved, rule, context.materializes_, TangentRule::of(tangent), call.level);

  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (is_among(returned[i], constants)) outputs[i] = outputs[i].detach();
  for (const std::size_t i : in_place) {
    if (check_write(name, returned[i], is_recorded(outputs[i]))) {
      if (!is_recorded(outputs[i]))
        fail<AutogradError>("{}: a dirty argument that requires a gradient cannot be marked non-differentiable", name);
      Rewrite(returned[i], outputs[i]).commit();
    }
    outputs[i] = returned[i];
  }
  return outputs;
}

}  // namespace plait::autograd
