#pragma once

// What anomaly mode knows of calls, and of the storages that hold a NaN.

#include <memory>
#include <optional>
#include <string>

#include "array/array.hpp"
#include "runtime/call_site.hpp"

namespace plait::fusion {

/// The call at which a NaN was first seen.
struct NanSource {
  std::string name;
  /// May be null.
  std::shared_ptr<const CallSite> site;
  std::uint64_t order;
  /// If the call did not make it: the one among its tensors that had it already.
  std::optional<std::size_t> input = {};
};

/// One call of an operation.
struct Call {
  std::string name;
  /// May be null.
  std::shared_ptr<const CallSite> site;
  /// Greater than that of every call that began earlier.
  std::uint64_t order;
  /// Whether it is all that the program called, so that the nodes which share it are the parts of one operation.
  bool is_whole = false;
  /// If this computed a gradient, the call that it is the gradient of.
  std::shared_ptr<const Call> cause = {};
  /// Null unless a result has a NaN.
  std::shared_ptr<const NanSource> nan = {};
};

std::shared_ptr<Call> new_call(std::string_view name, std::shared_ptr<const CallSite> site);

/// Whether anomaly mode, if it is on, looks for NaN.
bool checks_for_nan() noexcept;
void set_anomaly_mode(bool on, bool check_nan);

/// Computes `x`. To be called within an Observation.
bool has_nan(const Array& x);

/// That of the storage of `x`, or null if none is known.
std::shared_ptr<const NanSource> nan_source_of(const Array& x);
void set_nan_source(const Array& x, std::shared_ptr<const NanSource> source);

}  // namespace plait::fusion
