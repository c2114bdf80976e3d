#include "autograd/tangent.hpp"

#include <algorithm>
#include <mutex>

#include "autograd/batching.hpp"
#include "autograd/record.hpp"
#include "core/fail.hpp"

namespace plait::autograd {

struct Tangent::Registry {
  const Level level = new_level();
  SpinLock mutex;
  Tangent* first = nullptr;
};

namespace {

void add_tangent(const Tensor& x, const std::shared_ptr<Tangent::Registry>& registry, Tensor value) {
  Ref<Tangent>& tangents = impl_of(x).tangents;
  tangents = Ref<Tangent>::adopt(new Tangent(registry, std::move(value), tangents));
}

void copy_without_history(const Ref<Tangent>& tangents, const Tensor& x) {
  if (!tangents) return;
  copy_without_history(tangents->lower, x);
  if (tangents->value.defined()) add_tangent(x, tangents->registry, without_history(tangents->value));
}

/// The Jacobian of an elementwise operation is diagonal, so its gradient rule gives its tangent too.
Tensor elementwise_tangent(Node& node, const Tensor& output, std::span<const Tensor> tangents) {
  InlineVector<bool, 4> wanted;
  wanted.resize(tangents.size(), false);
  Gradients terms;
  terms.resize(tangents.size());
  Tensor total;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (!tangents[i].defined()) continue;
    const Tensor given = tangents[i].to(output);
    wanted[i] = true;
    node.backward({&given, 1}, wanted, terms);
    wanted[i] = false;
    add_term(total, terms[i]);
  }
  return total;
}

/// Whether one of `tangents`, or a tangent of one, requires a gradient.
bool have_history(const Ref<Tangent>& tangents) {
  if (!tangents) return false;
  const Tensor& value = tangents->value;
  return (value.defined() && (value.requires_grad() || have_history(current(value).tangents))) ||
         have_history(tangents->lower);
}

/// A gradient rule is linear in the gradient, and the transpose of that map is the tangent rule. Reverse mode finds it.
void transpose_gradient_rule(Node& node, std::span<const Tensor> outputs, std::span<const Tensor> tangents,
                             std::span<Tensor> results) {
  GradOptions options{.allow_unused = true};
  options.create_graph = node.has_history() || (is_grad_enabled() && std::ranges::any_of(node.inputs(), have_history,
                                                                                         &Node::Input::tangents));
  const EnableGrad guard;
  InlineVector<bool, 4> wanted;
  for (const Tensor& tangent : tangents) wanted.push_back(tangent.defined());
  // Not leaves, so that the pass can tell by their order that nothing older leads to them.
  std::vector<Tensor> probes, targets;
  for (const Tensor& y : outputs) {
    const bool has_gradient = y.defined() && y.is_floating_point();
    probes.push_back(has_gradient ? y.new_ones({}, {.requires_grad = true}).expand(y.shape()) : Tensor());
    if (has_gradient) targets.push_back(probes.back());
  }
  std::vector<Tensor> gradients(tangents.size()), starts;
  node.backward(probes, wanted, gradients);
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (!wanted[i] || !requires_grad(gradients[i])) continue;
    options.grad_outputs.push_back(tangents[i].expand(gradients[i].shape()));
    starts.push_back(std::move(gradients[i]));
  }
  std::vector<Tensor> found = grad(starts, targets, options);
  for (std::size_t i = 0, next = 0; i < outputs.size(); ++i)
    if (probes[i].defined()) results[i] = std::move(found[next++]);
}

}  // namespace

Tangent::Tangent(std::shared_ptr<Registry> own, Tensor value, Ref<Tangent> lower)
    : registry(std::move(own)), level(registry->level), value(std::move(value)), lower(std::move(lower)) {
  const std::lock_guard lock(registry->mutex);
  next_ = std::exchange(registry->first, this);
  pointed_from_ = &registry->first;
  if (next_ != nullptr) next_->pointed_from_ = &next_;
}

Tangent::~Tangent() {
  const std::lock_guard lock(registry->mutex);
  if (pointed_from_ == nullptr) return;
  *pointed_from_ = next_;
  if (next_ != nullptr) next_->pointed_from_ = pointed_from_;
}

[[gnu::noinline]] void Tangent::release() noexcept {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

const Tangent* first_visible(const Ref<Tangent>& tangents) {
  const Tangent* tangent = tangents.get();
  while (tangent != nullptr && (tangent->level >= detail::modes.tangents_below || !tangent->value.defined()))
    tangent = tangent->lower.get();
  return tangent != nullptr && tangent->level >= detail::modes.tangents_from ? tangent : nullptr;
}

Tensor tangent_at(const Ref<Tangent>& tangents, Level level) {
  for (const Tangent* tangent = tangents.get(); tangent != nullptr; tangent = tangent->lower.get())
    if (tangent->level == level) return tangent->value;
  return {};
}

namespace {

const std::shared_ptr<const int>& mark_of_thread() {
  thread_local const auto mark = std::make_shared<const int>();
  return mark;
}

}  // namespace

bool ForwardLevel::is_any_open() { return mark_of_thread().use_count() > 1; }

ForwardLevel::ForwardLevel()
    : registry_(std::make_shared<Tangent::Registry>()), before_(detail::modes), thread_mark_(mark_of_thread()) {
  // Inside the `forward` of a Function, the outer levels stay hidden and this one is seen.
  if (before_.tangents_below == UINT64_MAX) return;
  if (before_.tangents_below != 0) fail<AutogradError>("jvp: cannot be called from the jvp rule of a Function");
  detail::modes.tangents_from = registry_->level;
  detail::modes.tangents_below = UINT64_MAX;
}

ForwardLevel::~ForwardLevel() {
  detail::modes.tangents_from = before_.tangents_from;
  detail::modes.tangents_below = before_.tangents_below;
  for (;;) {
    Tensor value;  // freed after the lock, since it may hold other tangents
    const std::lock_guard lock(registry_->mutex);
    Tangent* tangent = registry_->first;
    if (tangent == nullptr) return;
    registry_->first = tangent->next_;
    if (tangent->next_ != nullptr) tangent->next_->pointed_from_ = &registry_->first;
    tangent->pointed_from_ = nullptr;
    std::swap(value, tangent->value);
  }
}

void ForwardLevel::attach(const Tensor& x, Tensor tangent) const { add_tangent(x, registry_, std::move(tangent)); }

Tensor ForwardLevel::tangent_of(const Tensor& x) const { return tangent_at(current(x).tangents, registry_->level); }

bool ForwardLevel::is_visible() const {
  return registry_->level >= detail::modes.tangents_from && registry_->level < detail::modes.tangents_below;
}

Modes ForwardLevel::modes_below() const {
  Modes modes = detail::modes;
  modes.tangents_below = registry_->level;
  return modes;
}

Tensor without_history(const Tensor& x) {
  Tensor y = x.detach();
  copy_without_history(current(x).tangents, y);
  return y;
}

void add_term(Tensor& total, const Tensor& term) {
  if (term.defined()) total = total.defined() ? total.add(term) : term;
}

void Node::push_tangents(std::span<const Tensor> outputs, const TangentRule& rule) {
  InlineVector<const Tangent*, 2> levels;
  for (const Input& input : inputs_)
    for (const Tangent* tangent = first_visible(input.tangents); tangent; tangent = first_visible(tangent->lower))
      if (std::ranges::count(levels, tangent->level, &Tangent::level) == 0) levels.push_back(tangent);
  // From the lowest up, so that each rule finds the outputs with the tangents that it may see.
  std::ranges::sort(levels, {}, &Tangent::level);
  for (const Tensor& y : outputs)
    if (y.defined()) impl_of(y).tangents = {};
  const SummedLevels outside_any_pass;
  for (const Tangent* level : levels) {
    const WithModes modes(
        {.grad = detail::modes.grad, .tangents_from = detail::modes.tangents_from, .tangents_below = level->level});
    Gradients given, results;
    for (const Input& input : inputs_) given.push_back(tangent_at(input.tangents, level->level));
    results.resize(outputs.size());
    if (rule.compute != nullptr) {
      rule.compute(rule.context, given, results);
    } else if (rule.is_elementwise) {
      results[0] = elementwise_tangent(*this, outputs[0], given);
    } else {
      transpose_gradient_rule(*this, outputs, given, results);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& y = outputs[i];
      if (!results[i].defined() || !y.defined() || !y.is_floating_point()) continue;
      if (!broadcasts_to(results[i].shape(), y.shape()))
        fail<AutogradError>("jvp: {} gave a tangent of shape {} for an output of shape {}", name_, results[i].shape(),
                            y.shape());
      const Tensor converted = results[i].to(y);
      add_tangent(y, level->registry, converted.shape() == y.shape() ? converted : converted.expand(y.shape()));
    }
    for (Saved& saved : saved_)
      if (saved.kind == Saved::Kind::output) saved.tangents = impl_of(outputs[saved.edge.output]).tangents;
  }
  for (Input& input : inputs_) input.tangents = {};
}

}  // namespace plait::autograd
