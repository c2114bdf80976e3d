#include "autograd/anomaly.hpp"

#include <unordered_set>

#include <plait/anomaly.hpp>

#include "autograd/tensor_impl.hpp"
#include "core/fail.hpp"
#include "fusion/nans.hpp"

namespace plait::autograd {
namespace {

using fusion::Call;
using fusion::NanSource;
using fusion::Observation;

/// For an operation whose primitives have observed themselves.
std::shared_ptr<const Call> own_call(const Node& node, std::span<const Tensor> outputs) {
  Observation observation(node.name(), {});
  observation.mark_idle();
  const std::shared_ptr<Call>& call = observation.call();
  if (!call || !fusion::checks_for_nan()) return call;
  for (const Tensor& y : outputs) {
    if (!y.defined() || !fusion::has_nan(example_of(y).whole())) continue;
    call->nan = fusion::nan_source_of(example_of(y));
    if (call->nan) break;
  }
  return call;
}

/// The NaN in the node's own result, or else the earliest in those behind it.
std::shared_ptr<const NanSource> forward_nan(const Node& node) {
  std::shared_ptr<const NanSource> earliest;
  std::vector<const Node*> nodes{&node};
  std::unordered_set<const Node*> seen;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (const auto& call = nodes[i]->call(); call && call->nan) {
      if (i == 0) return call->nan;
      if (!earliest || call->nan->order < earliest->order) earliest = call->nan;
    }
    for (const Node::Input& input : nodes[i]->inputs())
      if (input.edge.node && seen.insert(input.edge.node.get()).second) nodes.push_back(input.edge.node.get());
  }
  return earliest;
}

std::string called(const std::shared_ptr<const CallSite>& site) {
  return site ? "called " + site->describe() : "called from an unknown place.";
}

std::string whereabouts(const Node& node) {
  std::shared_ptr<const Call> call = node.call();
  if (!call) return "Its operation ran outside anomaly mode; run the forward pass in it too, to learn where.";
  std::string text = fmt::format("It belongs to {}, {}", call->name, called(call->site));
  while ((call = call->cause)) text += fmt::format("\nThat belongs to {}, {}", call->name, called(call->site));
  return text;
}

std::string nan_report(const Node& node, std::size_t input) {
  std::string text = fmt::format("backward: {}_backward returned nan values for its input {}, of shape {}.\n{}",
                                 node.name(), input, to_string(node.inputs()[input].shape), whereabouts(node));
  const std::shared_ptr<const NanSource> source = forward_nan(node);
  if (!source) return text;
  const std::shared_ptr<const Call>& call = node.call();
  const std::string who =
      call && call->order == source->order ? "that call." : fmt::format("{}, {}", source->name, called(source->site));
  return text + (source->input
                     ? fmt::format("\nIn the forward pass, there already was a NaN in tensor {} of the arguments of {}",
                                   *source->input, who)
                     : "\nIn the forward pass, the first NaN was made by " + who);
}

/// The backward pass that transposes a gradient rule is computing a tangent, and no gradient of the program's.
bool is_computing_tangent() { return detail::modes.tangents_below != 0 && detail::modes.tangents_below != UINT64_MAX; }

}  // namespace

void set_detect_anomaly(bool mode, bool check_nan) { fusion::set_anomaly_mode(mode, check_nan); }
bool is_anomaly_enabled() noexcept { return is_observed_by(Observer::anomalies); }
bool is_anomaly_check_nan_enabled() noexcept { return fusion::checks_for_nan(); }

std::shared_ptr<const Call> recording_call(const Node& node, std::span<const Tensor> outputs) {
  if (!is_anomaly_enabled() || !node.has_history()) return {};
  const Observation* open = Observation::innermost();
  return open != nullptr ? open->call() : own_call(node, outputs);
}

void GradientObserver::visit(Node& node, const Gradients& gradients, const std::function<void()>& compute) {
  InlineVector<const Array*, 3> arrays;
  for (const Tensor& gradient : gradients)
    if (gradient.defined()) arrays.push_back(&example_of(gradient));
  const std::shared_ptr<const Call>& call = node.call();
  Observation observation(node.name() + std::string("_backward"), arrays, Observation::Extent::whole, call);
  try {
    compute();
  } catch (const AutogradError& error) {
    if (found_) throw AutogradError(nan_report(*found_->node, found_->input));
    if (!is_anomaly_enabled()) throw;
    fail<AutogradError>("{}\nThis arose in {}_backward. {}", error.what(), node.name(), whereabouts(node));
  } catch (const std::exception& error) {
    if (call && call->site)
      call->site->annotate(error, fmt::format("This arose in {}_backward. {}", node.name(), whereabouts(node)));
    throw;
  }
  culprits_.erase(&node);
  observation.finish();
}

bool GradientObserver::objects_to(const Tensor& gradient) const {
  return is_anomaly_enabled() && fusion::checks_for_nan() && !is_computing_tangent() && gradient.defined() &&
         fusion::has_nan(example_of(gradient).whole());
}

void GradientObserver::check(Node& node, std::size_t i, const Tensor& gradient, bool is_asked_for) {
  if (!objects_to(gradient)) return;
  const auto earlier = culprits_.find(&node);
  const Culprit culprit = earlier != culprits_.end() ? earlier->second : Culprit{Ref(&node), i};
  const Node* next = node.inputs()[i].edge.node.get();
  const std::shared_ptr<const Call>& call = node.call();
  // In C++ nothing shows where an operation ends, so there only a NaN that gets to the end is surely one.
  if (next != nullptr && !is_asked_for && !(call && call->is_whole && next->call() != call)) {
    culprits_.try_emplace(next, culprit);
    return;
  }
  found_ = culprit;
  throw AutogradError("backward: a gradient has a NaN");
}

}  // namespace plait::autograd
