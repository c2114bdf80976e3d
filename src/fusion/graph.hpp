#pragma once

// The graph of pending work. Every pending operand of a node runs in the same pass as that node: any other is
// evaluated when the node is made. Unless said otherwise, these functions need the graph's lock. A Buffer must not be
// released under it, since destroying one takes it.

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "fusion/fusion.hpp"
#include "fusion/producer.hpp"
#include "runtime/blocks.hpp"
#include "runtime/float_mode.hpp"

namespace plait::fusion {

/// An operand of pending work: an array, or if that has no buffer a number. It is also a link in the array's list of
/// readers.
struct Input {
  explicit Input(Scalar number) noexcept : number(number) {}
  explicit Input(const Array& array) : array(array) {}

  Array array;
  Scalar number;
  Buffer* reader = nullptr;
  Input* previous = nullptr;
  Input* next = nullptr;
};

/// What running a node and all that is pending under it takes.
struct Cost {
  int64_t steps = 0;
  int64_t inputs = 0;
  /// Of the filled storages that it keeps alive.
  int64_t bytes = 0;
};

/// How to compute a Buffer, densely in `shape`. A `constant` has its value, and a `position` its layout, in a single
/// Input without a buffer. A `load` is the result of a Producer, whose inputs are filled, but for a first one that
/// is left to a feeder.
struct Pending : InBlock {
  Formula formula;
  Shape shape;
  /// Of the stored result; empty if they are row-major.
  Shape strides;
  InlineVector<Input, 3> inputs;
  std::unique_ptr<Producer> producer;
  /// That of the call that made it, in which it is computed.
  FloatMode float_mode = FloatMode::current();
  /// No less than the true cost when the node was made.
  Cost cost;
  /// Whether each element depends only on operands' elements at its own row-major place, so that any shape will do.
  bool flat = true;
  /// Whether a pass has computed this without storing it.
  bool computed = false;
  /// Whether a product was pending under it when it was made.
  bool has_product = false;
  /// That of that product's kernel, unless it has too many `feeders` behind it to be one itself.
  std::uint8_t feeds_as = 0, feeders = 0;
  /// Whether it is the row-major copy of a storage in the private order, and whether it is best computed in that order.
  bool is_private_copy = false, prefers_channels_last = false;
  /// Equals the graph's `era` while a pass is using this node.
  std::uint64_t busy_in = 0;
  /// Scratch for `nodes_under`.
  std::uint64_t walk = 0;
  std::size_t place = 0;
  /// The buffer that this computes, and its neighbours in the Backlog.
  Buffer* node = nullptr;
  Pending* older = nullptr;
  Pending* newer = nullptr;
  /// Scratch for a survey: its share of the bytes that only pending work keeps alive.
  int64_t pinned = 0;
  /// The operation that a profile charges for it.
  std::uint64_t event = 0;

  Layout layout() const { return strides.empty() ? Layout::dense(shape) : Layout(shape, strides, 0); }
};

using ir::kMostFeeders;

/// What a pending node itself takes.
inline constexpr int64_t kNodeBytes = sizeof(Buffer) + sizeof(Pending);

/// All the pending work for one type of device. Its counts may be used without the lock.
struct Backlog {
  Pending* oldest = nullptr;
  Pending* newest = nullptr;
  std::atomic<int64_t> count = 0;
  /// The count at the last survey, and the bytes that have been taken since.
  std::atomic<int64_t> surveyed = 0;
  std::atomic<int64_t> growth = 0;
};

struct Graph {
  std::mutex mutex;
  /// Signalled when a pass ends.
  std::condition_variable pass_ended;
  /// Advances in a forked child, where the passes of other threads will never end.
  std::uint64_t era = 1;
  std::uint64_t walks = 0;
  /// CPU passes that are storing a node while they overwrite what it may read. A child could not do one again, so
  /// a fork waits for them, and none starts meanwhile.
  int overwriting_passes = 0;
  int waiting_forks = 0;
  std::array<Backlog, 4> backlogs;
};

/// Needs no lock.
Graph& graph();
inline Backlog& backlog_of(DeviceType type) { return graph().backlogs[static_cast<std::size_t>(type)]; }

inline Pending& work_of(const Buffer& node) { return *node.pending.load(std::memory_order_relaxed); }

// These two need the lock to be free.
std::unique_ptr<Pending> new_work(const Formula& formula, const Shape& shape);
/// The result of `work`, which is left pending if it is within the bounds.
Array defer(std::unique_ptr<Pending> work, Device device);

/// Makes `node` pending. In the Backlog it follows `older`, or if that is null all the others.
void attach(Buffer& node, std::unique_ptr<Pending> work, Pending* older = nullptr);
/// Hands `work`, which is attached and not busy, to another `node`. The one that had it must be given other work.
void assign(Buffer& node, Pending& work);
/// Exchanges the work and the readers of two pending nodes, neither of them busy. The caller holds both.
void exchange_work(Buffer& a, Buffer& b);
/// Makes `node` no longer pending. The work holds references, so destroy it after unlocking.
std::unique_ptr<Pending> retire(Buffer& node);

using Nodes = InlineVector<Buffer*, 32>;

/// `root` and the pending buffers under it, each after its operands, and each knowing its `place` in the list. What is
/// under a Producer is left out.
Nodes nodes_under(Buffer& root);

/// The cost of one node, with each filled operand counted as if nothing else read it.
Cost own_cost(const Pending& work);
/// The cost of `nodes` together.
Cost exact_cost(const Nodes& nodes);

/// Whether a node of this cost may be left pending. Needs no lock.
bool is_within_bounds(const Cost& cost, int64_t count);

/// `strides` without those of dimensions of size 1. Needs no lock.
Shape used_strides(const Shape& shape, const Shape& strides);

/// Whether a pass of this thread over `shape` can compute the pending `x` as it goes.
bool can_inline(const Array& x, const Shape& shape);

/// Whether `layout`, broadcast to `count` elements, is one element or all of them in order. Needs no lock.
inline bool is_flat(const Layout& layout, int64_t count) {
  const int64_t own = layout.numel();
  return own == 1 || (own == count && layout.is_contiguous());
}

}  // namespace plait::fusion
