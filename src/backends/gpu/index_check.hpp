#pragma once

#include <string>
#include <vector>

#include "backends/gpu/launcher.hpp"
#include "kernel/backend.hpp"

namespace plait::gpu {

/// Follows the indices of a Selection inside a kernel. The first that is out of range is recorded on the device, and
/// reported when the host next waits anyway, so that selecting never has to.
class IndexCheck {
 public:
  explicit IndexCheck(Launcher& launcher);

  /// The dimensions of `selection`, with room for `operands` strides.
  static Axes axes(const Selection& selection, std::size_t operands);
  /// Whether `axes`, with the lookups as more of them, need 64-bit indices.
  static bool is_wide(const Selection& selection, const Axes& axes);

  // The operands that `axes` fills in. Those of the lookups follow.
  static constexpr std::size_t kValues = 0;
  static constexpr std::size_t kTable = 1;
  static constexpr std::size_t kLookups = 2;

  /// Defines VALUES and TABLE, and FOLLOW(position, STEP), which moves `position` by the indices at `at[o] + STEP(o)`
  /// and says whether they were all in range.
  static std::string functions(std::size_t lookups);
  void bind(Arguments& arguments, const Selection& selection);

  /// Throws IndexError, once, if an index has been out of range. May wait for the device.
  void report();

 private:
  struct Record {
    int64_t operation = 0;  // one more than its place in `operations_`
    int64_t index = 0;
    int64_t extent = 0;
  };

  void clear();

  Launcher& launcher_;
  Scratch record_;
  std::vector<std::string> operations_;
  bool unchecked_ = false;
};

}  // namespace plait::gpu
