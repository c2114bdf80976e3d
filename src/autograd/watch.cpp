#include "autograd/watch.hpp"

#include <algorithm>
#include <limits>
#include <mutex>

namespace plait::autograd {
namespace {

struct Watchers {
  std::mutex mutex;
  std::vector<std::weak_ptr<Watcher>> all;
};

Watchers& watchers() {
  static auto* const instance = new Watchers;
  return *instance;
}

std::atomic<bool> has_watchers = false;

std::vector<std::shared_ptr<Watcher>> living_watchers() {
  std::vector<std::shared_ptr<Watcher>> living;
  const std::lock_guard lock(watchers().mutex);
  std::erase_if(watchers().all, [](const std::weak_ptr<Watcher>& watcher) { return watcher.expired(); });
  for (const std::weak_ptr<Watcher>& watcher : watchers().all)
    if (auto held = watcher.lock()) living.insert(living.begin(), std::move(held));
  has_watchers = !living.empty();
  return living;
}

}  // namespace

Reach reach_from(const std::vector<Edge>& roots) {
  Reach reach;
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> unvisited;
  const auto follow = [&](const Edge& edge, std::uint64_t user) {
    if (edge.node && seen.insert(edge.node.get()).second) unvisited.push_back(edge.node.get());
    if (edge.node || !edge) return;
    std::uint64_t& earliest = reach.leaves.try_emplace(&impl_of(edge.leaf), user).first->second;
    earliest = std::min(earliest, user);
  };
  for (const Edge& root : roots) follow(root, std::numeric_limits<std::uint64_t>::max());
  while (!unvisited.empty()) {
    const Node* node = unvisited.back();
    unvisited.pop_back();
    reach.tags.insert(node->tag());
    for (const Node::Input& input : node->inputs()) follow(input.edge, node->order());
  }
  return reach;
}

void add_watcher(const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard lock(watchers().mutex);
  watchers().all.push_back(watcher);
  has_watchers = true;
}

bool Watch::is_needed() { return has_watchers.load(std::memory_order_relaxed); }

Watch::~Watch() {
  for (const std::shared_ptr<Watcher>& follower : followers_) follower->leave();
}

void Watch::begin(const std::vector<Edge>& roots, std::span<const Tensor> inputs) {
  Reach reach = reach_from(roots);
  reach.inputs = inputs;
  const std::vector<std::shared_ptr<Watcher>> living = living_watchers();
  followers_.reserve(living.size());
  for (const std::shared_ptr<Watcher>& watcher : living)
    if (watcher->begin(reach)) followers_.push_back(watcher);
  if (!followers_.empty()) keep_leaves(reach);
}

void Watch::order_leaves(const std::vector<Edge>& roots) {
  if (followers_.empty()) keep_leaves(reach_from(roots));
}

void Watch::keep_leaves(const Reach& reach) {
  for (const auto& [leaf, order] : reach.leaves) leaves_.emplace_back(order, leaf);
  std::sort(leaves_.begin(), leaves_.end());
}

const detail::TensorImpl* Watch::take_leaf_after(std::uint64_t order) {
  if (leaves_.empty() || leaves_.back().first <= order) return nullptr;
  const detail::TensorImpl* leaf = leaves_.back().second;
  leaves_.pop_back();
  return leaf;
}

// Only one hears of the leaves. Several would act in an order that depends on the graph, which ranks need not share.
void Watch::finish(const detail::TensorImpl* leaf) const {
  if (!followers_.empty()) followers_.front()->finish(leaf);
}

void Watch::end() const {
  for (const std::shared_ptr<Watcher>& follower : followers_) follower->end();
}

}  // namespace plait::autograd
