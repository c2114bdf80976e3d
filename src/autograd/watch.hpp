#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <plait/autograd.hpp>

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

/// All that a backward pass may come to.
struct Reach {
  /// Those of its nodes.
  std::unordered_set<const Watcher*> tags;
  /// Each with the order of the earliest node that uses it.
  std::unordered_map<const detail::TensorImpl*, std::uint64_t> leaves;
  /// If there are any, the pass adds to their gradients alone.
  std::span<const Tensor> inputs;
};

Reach reach_from(const std::vector<Edge>& roots);

/// Follows the backward passes that add to `grad()`, on any thread.
class Watcher : public std::enable_shared_from_this<Watcher> {
 public:
  virtual ~Watcher() = default;

  /// Returns whether to follow the pass. If so, the other three are called on its thread.
  virtual bool begin(const Reach& reach) = 0;
  /// The pass will add no more to this leaf's gradient. It need not say so of any.
  virtual void finish(const detail::TensorImpl* leaf) = 0;
  /// The pass has succeeded.
  virtual void end() = 0;
  /// Called last, also if something has thrown.
  virtual void leave() noexcept = 0;
};

/// For as long as it lives.
void add_watcher(const std::shared_ptr<Watcher>& watcher);

/// The watchers of one pass.
class Watch {
 public:
  /// Whether there may be any, without which a pass makes no Watch.
  static bool is_needed();

  Watch() = default;
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  void begin(const std::vector<Edge>& roots, std::span<const Tensor> inputs);
  /// Makes `take_leaf_after` work though nobody watches, from a pass that has come as far as `roots`.
  void order_leaves(const std::vector<Edge>& roots);
  /// A leaf that no node of this order or earlier uses, and that has not been taken; else null.
  const detail::TensorImpl* take_leaf_after(std::uint64_t order);
  void finish(const detail::TensorImpl* leaf) const;
  void end() const;

 private:
  void keep_leaves(const Reach& reach);

  /// The latest to be added is the first.
  std::vector<std::shared_ptr<Watcher>> followers_;
  /// With the order of the earliest node that uses each, rising.
  std::vector<std::pair<std::uint64_t, const detail::TensorImpl*>> leaves_;
};

}  // namespace plait::autograd
