// The backward pass.

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_set>

#include <plait/autograd.hpp>
#include <plait/func/flat.hpp>

#include "autograd/accumulate.hpp"
#include "autograd/anomaly.hpp"
#include "autograd/batching.hpp"
#include "autograd/function.hpp"
#include "autograd/views.hpp"
#include "autograd/watch.hpp"
#include "core/fail.hpp"
#include "core/limits.hpp"
#include "fusion/producer.hpp"
#include "runtime/long_work.hpp"

namespace plait::autograd {
namespace {

/// A node or a leaf. Later ones sort first, so that each is reached after everything that uses it.
struct Stop {
  std::uint64_t order;
  const void* identity;

  explicit Stop(const detail::TensorImpl* leaf) : order(0), identity(leaf) {}
  explicit Stop(const Edge& edge)
      : order(edge.node ? edge.node->order() : 0),
        identity(edge.node ? static_cast<const void*>(edge.node.get()) : &impl_of(edge.leaf)) {}
  friend bool operator<(const Stop& a, const Stop& b) {
    return a.order != b.order ? a.order > b.order : std::less()(a.identity, b.identity);
  }
};

/// Undoes the broadcasting and conversion that an operand went through.
Tensor conform(Tensor gradient, const Node::Input& input, const Node& node) {
  const Shape& shape = example_of(gradient).shape();
  if (shape != input.shape) {
    if (!broadcasts_to(input.shape, shape))
      fail<AutogradError>("backward: {} gave a gradient of shape {} for an input of shape {}", node.name(), shape,
                          input.shape);
    gradient = summed_to(std::move(gradient), input.shape);
  }
  const Array& array = example_of(gradient);
  if (array.dtype() == input.dtype && array.device() == input.device) return gradient;
  return gradient.to(input.device, input.dtype);
}

void call_hooks(const Listeners& listeners, Tensor& gradient) {
  // Copies, because a hook may add or remove hooks.
  for (const std::shared_ptr<Hook>& registered : std::vector(listeners.hooks)) {
    const Hook hook = *registered;
    if (!hook) continue;
    // The hook may write to it, and one tensor can be the gradient of several.
    gradient = unshared(std::move(gradient));
    Tensor replacement = hook(gradient);
    if (!replacement.defined()) continue;
    if (replacement.shape() != gradient.shape())
      fail<AutogradError>("backward: a hook replaced a gradient of shape {} by one of shape {}", gradient.shape(),
                          replacement.shape());
    gradient = std::exchange(replacement, {}).to(gradient);
    gradient = unshared(std::move(gradient));
  }
}

/// Takes the lock that `leaf` was added to under, and lets go of it.
void call_accumulation_hooks(const Tensor& leaf, std::unique_lock<SpinLock> lock) {
  const auto& registered = impl_of(leaf).extras().accumulation_hooks;
  if (registered.empty()) return;
  // Copies, because a hook may add or remove hooks.
  const std::vector hooks = registered;
  lock.unlock();
  for (const auto& each : hooks)
    if (const auto hook = *each) hook(leaf);
}

/// Such a hook may step its leaf and drop the gradient, which saves memory only if it is called early.
bool has_accumulation_hooks(const Tensor& leaf) {
  const std::lock_guard lock(impl_of(leaf).mutex);
  const auto& extras = impl_of(leaf).extras_if_any;
  return extras && !extras->accumulation_hooks.empty();
}

/// Whether the innermost pass of this thread has targets.
PLAIT_QUICK_THREAD_LOCAL thread_local bool has_targets = false;

/// Counts the passes that this thread is within, since a hook or a Function may start another.
PLAIT_QUICK_THREAD_LOCAL thread_local int nested_passes = 0;

class BackwardPass {
 public:
  /// With `targets`, only their gradients are computed, and no `grad()` changes.
  BackwardPass(bool retain_graph, const std::vector<Tensor>* targets)
      : targeting_(has_targets, targets != nullptr), retain_graph_(retain_graph) {
    if (nested_passes > kDeepestNesting)
      fail<AutogradError>("backward: passes are nested more than {} deep, or one starts itself", kDeepestNesting);
    if (targets == nullptr) return;
    targets_.emplace();
    for (const Tensor& target : *targets) {
      const Edge edge = edge_of(target);
      if (!edge) fail<AutogradError>("grad: input {} does not require a gradient", targets_->size());
      least_order_ = std::min(least_order_, Stop(edge).order);
      targets_->insert({Stop(edge).identity, {edge.output, targets_->size()}});
    }
    found_.resize(targets->size());
  }

  void seed(const char* operation, const Tensor& output, const Tensor& gradient) {
    const Edge edge = edge_of(output);
    if (!edge) fail<AutogradError>("{}: the output does not depend on any tensor that requires a gradient", operation);
    if (gradient.defined() && gradient.shape() != output.shape())
      fail<ShapeError>("{}: the output has shape {} and its gradient {}", operation, output.shape(), gradient.shape());
    if (gradient.defined()) given_.push_back(example_of(gradient).buffer);
    send(edge, gradient.defined() ? gradient.to(output) : ones_like(output));
  }

  void seed(const char* operation, const std::vector<Tensor>& outputs, const std::vector<Tensor>& starts) {
    if (!starts.empty() && starts.size() != outputs.size())
      fail<ValueError>("{}: there are {} outputs and {} gradients to start from", operation, outputs.size(),
                       starts.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) seed(operation, outputs[i], starts.empty() ? Tensor() : starts[i]);
  }

  /// To be called after seeding a pass that adds to `grad()`, which then ends with `end_watch`.
  void begin_watch(std::span<const Tensor> inputs = {}) {
    adds_to_grads_ = true;
    if (!Watch::is_needed()) return;
    watch_.emplace().begin(frontier(), inputs);
  }

  void end_watch() const {
    if (watch_) watch_->end();
  }

  std::vector<Tensor> run() {
    if (targets_) find_useful_nodes();
    if (is_observed()) [[unlikely]]
      observer_ = std::make_unique<GradientObserver>();
    for (int64_t visits = 1; !arrivals_.empty(); ++visits) {
      if (visits == kManyNodes) detail::announce_long_work();
      const auto next = arrivals_.extract(arrivals_.begin());
      Arrival& arrival = next.mapped();
      if (arrival.edge.node) {
        observer_ ? visit_observed(*arrival.edge.node, arrival.gradients)
                  : visit_node(*arrival.edge.node, arrival.gradients);
        if (!targets_ && !has_ordered_leaves_ && waiting_bytes_ > kLargeGradient) order_leaves();
        if (watch_ && !targets_) visit_finished_leaves();
      } else {
        visit_leaf(arrival.edge.leaf, arrival.gradients);
      }
    }
    return std::move(found_);
  }

 private:
  static constexpr int kManyNodes = 64;

  using NodeSet = std::unordered_set<const Node*, std::hash<const Node*>, std::equal_to<>, BlockAllocator<const Node*>>;

  struct Arrival {
    Edge edge;
    Gradients gradients;
  };
  struct Target {
    std::uint32_t output;
    std::size_t place;
  };

  void send(const Edge& edge, Tensor gradient) {
    const auto [place, is_first] = arrivals_.try_emplace(Stop(edge));
    Arrival& arrival = place->second;
    if (is_first) {
      arrival.edge = edge;
      arrival.gradients.resize(edge.node ? edge.node->output_count() : 1);
    }
    Tensor& total = arrival.gradients[edge.output];
    const int64_t bytes = bytes_of(example_of(gradient));
    const bool adds_in_place = !edge.node || bytes >= kLargeGradient;
    // A pending product cannot be added in place. One that waited for a leaf would keep its operands alive, too.
    if (!edge.node || (adds_in_place && total.defined())) fusion::settle_products(example_of(gradient));
    if (!total.defined()) {
      total = std::move(gradient);
      if (!edge.node && bytes >= kLargeGradient / 256 &&
          (edge.leaf.grad().defined() || has_accumulation_hooks(edge.leaf)))
        waiting_bytes_ += bytes;
      return;
    }
    // A pending sum fuses with the rule that takes it, but until then keeps all of its terms.
    total = adds_in_place ? add_in_place(total, gradient) : total.add(gradient);
  }

  std::vector<Edge> frontier() const {
    std::vector<Edge> edges;
    for (const auto& [stop, arrival] : arrivals_) edges.push_back(arrival.edge);
    return edges;
  }

  /// Leaves come last, so a pass that adds to gradients which are there already would hold each of them twice.
  void order_leaves() {
    has_ordered_leaves_ = true;
    if (!watch_) watch_.emplace();
    watch_->order_leaves(frontier());
  }

  /// Adds the gradient of a slice or a lookup to what its input has so far, without first spreading it over zeros.
  bool add_to_part(Node& node, const Tensor& gradient) {
    if (!node.adds_to_part() || is_grad_enabled() || is_recorded(gradient) || example_of(gradient).batch) return false;
    if (observer_ && observer_->objects_to(gradient)) return false;
    const Node::Input& input = node.inputs()[0];
    const auto place = arrivals_.find(Stop(input.edge));
    if (place == arrivals_.end()) return false;
    Tensor& total = place->second.gradients[input.edge.output];
    // `set_data` may have changed a leaf between two uses.
    if (!total.defined() || total.shape() != input.shape || total.dtype() != input.dtype ||
        total.device() != input.device || is_recorded(total) || example_of(total).batch || node.saves_batch())
      return false;
    total = unshared(std::move(total));
    node.add_gradient(gradient, total);
    retain_graph_ ? node.forget_unpacked() : node.free_saved();
    return true;
  }

  /// A gradient that the caller gave may be the `grad()` that is about to be added to.
  void set_apart_from(const Tensor& grad) {
    if (!grad.defined()) return;
    const Ref<Buffer>& storage = example_of(grad).buffer;
    if (std::find(given_.begin(), given_.end(), storage) == given_.end()) return;
    for (auto& [stop, arrival] : arrivals_)
      for (Tensor& gradient : arrival.gradients)
        if (gradient.defined() && example_of(gradient).buffer == storage) gradient = gradient.clone();
  }

  bool is_wanted(const Edge& edge) const {
    if (!edge || !targets_) return static_cast<bool>(edge);
    return targets_->contains(Stop(edge).identity) || useful_.contains(edge.node.get());
  }

  /// Finds the nodes that have a target behind them.
  void find_useful_nodes() {
    std::vector<const Node*> nodes;
    NodeSet seen;
    const auto reach = [&](const Edge& edge) {
      if (edge.node && edge.node->order() > least_order_ && seen.insert(edge.node.get()).second)
        nodes.push_back(edge.node.get());
    };
    for (const auto& [stop, arrival] : arrivals_) reach(arrival.edge);
    for (std::size_t i = 0; i < nodes.size(); ++i)
      for (const Node::Input& input : nodes[i]->inputs()) reach(input.edge);
    std::sort(nodes.begin(), nodes.end(), [](const Node* a, const Node* b) { return a->order() < b->order(); });
    for (const Node* node : nodes)
      for (const Node::Input& input : node->inputs())
        if (is_wanted(input.edge)) useful_.insert(node);
  }

  void collect(const void* identity, const Gradients& gradients) {
    for (auto [target, end] = targets_->equal_range(identity); target != end; ++target)
      found_[target->second.place] = gradients[target->second.output];
  }

  void visit_leaf(const Tensor& leaf, Gradients& gradients) {
    if (!observer_ || targets_) [[likely]]
      return finish_leaf(leaf, gradients);
    fusion::observed("accumulate_grad", {&example_of(leaf)}, [&] { finish_leaf(leaf, gradients); });
  }

  void finish_leaf(const Tensor& handle, Gradients& gradients) {
    detail::TensorImpl& leaf = impl_of(handle);
    std::unique_lock lock(leaf.mutex);
    if (const Listeners& listeners = leaf.extras().listeners; !listeners.hooks.empty()) {
      lock.unlock();
      call_hooks(listeners, gradients[0]);
      lock.lock();
    }
    if (targets_) {
      collect(&leaf, gradients);
    } else if (leaf.requires_grad && !leaf.grad_fn) {
      set_apart_from(*leaf.extras().grad);
      add_to_grad(leaf, std::move(gradients[0]));
      call_accumulation_hooks(handle, std::move(lock));
    }
  }

  /// Leaves otherwise come last, but a watcher, or `order_leaves`, wants each once the pass has gone by its uses.
  void visit_finished_leaves() {
    const std::uint64_t next = arrivals_.empty() ? 0 : arrivals_.begin()->first.order;
    while (const detail::TensorImpl* leaf = watch_->take_leaf_after(next)) {
      if (const auto entry = arrivals_.extract(Stop(leaf)))
        visit_leaf(entry.mapped().edge.leaf, entry.mapped().gradients);
      watch_->finish(leaf);
    }
  }

  /// The caller adds up the gradients of targets.
  bool fills_retained(const Node& node, std::uint32_t output) const {
    if (!targets_) return true;
    const auto [first, last] = targets_->equal_range(&node);
    return adds_to_grads_ &&
           std::none_of(first, last, [&](const auto& target) { return target.second.output == output; });
  }

  [[gnu::cold, gnu::noinline]] void visit_observed(Node& node, Gradients& gradients) {
    if (targets_ && !useful_.contains(&node)) return visit_node(node, gradients);
    observer_->visit(node, gradients, [&] { visit_node(node, gradients); });
  }

  void visit_node(Node& node, Gradients& gradients) {
    // What is recorded as the gradient of a marked operation has its mark.
    std::optional<Scoped<Watcher*>> tag;
    if (node.tag() != nullptr && is_grad_enabled()) tag.emplace(current_tag(), node.tag());
    for (std::uint32_t i = 0; i < gradients.size(); ++i) {
      const Listeners* listeners = node.find_listeners(i);
      if (listeners == nullptr || !gradients[i].defined()) continue;
      call_hooks(*listeners, gradients[i]);
      if (const auto retained = listeners->retained.lock(); retained && fills_retained(node, i)) {
        const std::lock_guard lock(listeners->retained_mutex);
        *retained = retained->defined() ? retained->add(gradients[i]) : unshared(gradients[i]);
      }
    }
    if (targets_) {
      collect(&node, gradients);
      if (!useful_.contains(&node)) return;
    }
    if (add_to_part(node, gradients[0])) return;
    const std::span<const Node::Input> inputs = node.inputs();
    InlineVector<bool, 8> wanted;
    for (const Node::Input& input : inputs) wanted.push_back(is_wanted(input.edge));
    Gradients results;
    results.resize(inputs.size());
    node.backward(gradients, wanted, results);
    // Letting go of these first lets pending gradients be computed without storing what they were made from.
    gradients.clear();
    retain_graph_ ? node.forget_unpacked() : node.free_saved();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!wanted[i] || !results[i].defined()) continue;
      Tensor gradient = conform(summed_.conform(std::move(results[i]), inputs[i].batch), inputs[i], node);
      if (observer_) [[unlikely]]
        observer_->check(node, i, gradient, targets_ && targets_->contains(Stop(inputs[i].edge).identity));
      send(inputs[i].edge, std::move(gradient));
    }
  }

  Scoped<int> nesting_{nested_passes, nested_passes + 1};
  Scoped<bool> targeting_;
  /// A gradient is computed in the dtypes that its forward operation ran in.
  NoAutocast no_autocast_;
  bool retain_graph_;
  bool adds_to_grads_ = false;
  std::map<Stop, Arrival, std::less<>, BlockAllocator<std::pair<const Stop, Arrival>>> arrivals_;
  std::optional<std::multimap<const void*, Target>> targets_;
  /// No node of this order or an earlier one has a target behind it.
  std::uint64_t least_order_ = UINT64_MAX;
  NodeSet useful_;
  SummedLevels summed_;
  std::vector<Tensor> found_;
  std::optional<Watch> watch_;
  /// Null unless a profile or anomaly mode was on when the pass began.
  std::unique_ptr<GradientObserver> observer_;
  /// The storages of the gradients that the pass started from.
  InlineVector<Ref<Buffer>, 2> given_;
  /// Of the gradients that wait for a leaf which has one already, or a hook that may free it.
  int64_t waiting_bytes_ = 0;
  bool has_ordered_leaves_ = false;
};

}  // namespace

bool is_in_pass() noexcept { return nested_passes > 0; }
bool is_in_pass_with_targets() noexcept { return has_targets; }

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
  const GradMode mode(options.create_graph);
  const auto gradients_from = [&](const std::vector<Tensor>& starts) {
    BackwardPass pass(options.retain_graph.value_or(options.create_graph), &inputs);
    pass.seed("grad", outputs, starts);
    std::vector<Tensor> found = pass.run();
    for (std::size_t i = 0; i < found.size(); ++i)
      if (found[i].defined()) found[i] = unshared_for(example_of(inputs[i]), std::move(found[i]));
    return found;
  };
  if (options.is_grads_batched && std::ranges::none_of(options.grad_outputs, &Tensor::defined))
    fail<ValueError>("grad: is_grads_batched needs grad_outputs, with the batch as their dimension 0");
  std::vector<Tensor> gradients = options.is_grads_batched ? func::flat::vmap(gradients_from, options.grad_outputs)
                                                           : gradients_from(options.grad_outputs);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined()) continue;
    if (options.materialize_grads) {
      gradients[i] = zeros_like(inputs[i]).requires_grad_(options.create_graph);
    } else if (!options.allow_unused) {
      fail<AutogradError>("grad: no output depends on input {}; set allow_unused to accept that", i);
    }
  }
  return gradients;
}

void backward(const std::vector<Tensor>& outputs, const PassOptions& options) {
  const std::vector<Tensor>& inputs = options.inputs;
  const GradMode mode(options.create_graph);
  BackwardPass pass(options.retain_graph.value_or(options.create_graph), inputs.empty() ? nullptr : &inputs);
  pass.seed("backward", outputs, options.grad_tensors);
  pass.begin_watch(inputs);
  std::vector<Tensor> gradients = pass.run();
  // One of them may be the caller's gradient, and that a `grad()` which is added to first.
  for (Tensor& gradient : gradients)
    if (gradient.defined() && !is_exclusive(gradient)) gradient = gradient.clone();
  std::unordered_set<const detail::TensorImpl*> done;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    detail::TensorImpl& input = impl_of(inputs[i]);
    if (!gradients[i].defined() || !done.insert(&input).second) continue;
    std::unique_lock lock(input.mutex);
    add_to_grad(input, std::move(gradients[i]));
    call_accumulation_hooks(inputs[i], std::move(lock));
  }
  pass.end_watch();
}

}  // namespace plait::autograd

void plait::Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  const GradMode mode(options.create_graph);
  autograd::BackwardPass pass(options.retain_graph.value_or(options.create_graph), nullptr);
  pass.seed("backward", *this, gradient);
  pass.begin_watch();
  pass.run();
  pass.end_watch();
}
