#pragma once

#include <mutex>
#include <optional>

#include "fusion/graph.hpp"
#include "fusion/product_pass.hpp"

namespace plait::fusion {

/// One Program that computes an array, with all that is pending under it, for some purpose: to store it, to reduce it
/// or to write it elsewhere. The owner adds that purpose to `program` and calls `run`.
///
/// A pass that stores may take in one product. The rest of it is then the epilogue of that product's kernel.
///
/// It holds the graph's lock from construction until `run`, if the source is pending. Whatever cannot be part of the
/// pass is evaluated first.
class Pass {
 public:
  enum class Purpose : std::uint8_t {
    /// The source is a whole storage, to be filled.
    store,
    /// As `store`, but the pass stays empty if it would have to wait for another. Its thread may be within one.
    try_to_store,
    /// The caller keeps its reference to the source.
    read,
    /// The caller is about to drop its reference to the source.
    consume
  };

  using Targets = std::span<const Array* const>;

  /// `source` broadcasts to `shape`. If the pass is to overwrite filled arrays, `targets` names them, and no pending
  /// work that anyone can reach reads their storages afterwards.
  Pass(const Array& source, const Shape& shape, Purpose purpose, Targets targets = {});

  /// Does nothing if `program` has nothing to store.
  void run();

  Program program;
  /// The step that yields the source.
  std::uint8_t value = 0;

 private:
  /// What has to be evaluated before the pass can be planned.
  struct Obstacle {
    Ref<Buffer> node = {};
    bool takes_any_order = false;
  };

  /// Sets `nodes_`, `stored_` and `product_`, unless there is an obstacle.
  Obstacle plan(const Array& source, Purpose purpose, Targets targets);
  Obstacle plan_product(Purpose purpose);
  void choose_stored(Purpose purpose, Targets targets);
  void emit();
  void finish(bool succeeded) noexcept;

  Device device_;
  std::unique_lock<std::mutex> lock_;
  Nodes nodes_;
  /// The first outputs of `program`.
  InlineVector<Buffer*, 8> stored_;
  std::optional<ProductPass> product_;
  /// Whether this counts among the graph's `overwriting_passes` while it runs.
  bool overwrites_ = false;
};

/// Returns whether `buffer` is now filled. It never waits for a pass, and so may be called within one.
bool evaluate_unless_busy(Buffer& buffer);

/// As `evaluate`, but `node` may be left a pending copy of a filled storage in the private order.
void evaluate_in_any_order(Buffer& node);

/// Evaluates all pending work that reads `buffer`. Takes the graph's lock.
void settle_readers(Buffer& buffer);

/// Readies `buffer` for a kernel that writes to it outside a Pass. The caller then calls `count_write`.
inline void begin_write(Buffer& buffer) {
  check_writable(buffer);
  evaluate(buffer);
  if (buffer.readers != nullptr) settle_readers(buffer);
}

}  // namespace plait::fusion
