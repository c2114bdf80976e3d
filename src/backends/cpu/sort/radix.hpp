#pragma once

#include <cstdint>

namespace plait::cpu {

/// A stable sort of words by some of their bits, a digit at a time from the lowest.
class RadixSort {
 public:
  static constexpr int kWidestDigit = 11;
  static constexpr std::int64_t kMostDigits = 1 << kWidestDigit;

  /// The widest digit that pays for its table when there are `length` words.
  static int digit_width(std::int64_t length);

  /// The words are shared among `parts` threads, and `counts` has room for kMostDigits for each.
  RadixSort(int parts, std::int64_t* counts) : parts_(parts), counts_(counts) {}

  /// Sorts by the `bits` bits from bit `low` up. Returns whichever array holds the result.
  std::uint64_t* operator()(std::uint64_t* words, std::uint64_t* spare, std::int64_t length, int low, int bits) const;

 private:
  int parts_;
  std::int64_t* counts_;
};

}  // namespace plait::cpu
