#include "backends/cpu/sort/radix.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cpu/partition.hpp"

namespace plait::cpu {
namespace {

struct Digit {
  int shift;
  std::uint64_t mask;

  std::uint64_t operator()(std::uint64_t word) const { return word >> shift & mask; }
};

// Both loops load a batch before they store any of it, since a load may have to wait for earlier stores' addresses.
constexpr int64_t kBatch = 4;

void count_digits(const std::uint64_t* words, int64_t length, Digit digit, int64_t* counts) {
  std::fill_n(counts, digit.mask + 1, 0);
  int64_t i = 0;
  for (; i + kBatch <= length; i += kBatch) {
    std::uint64_t digits[kBatch];
    for (int64_t j = 0; j < kBatch; ++j) digits[j] = digit(words[i + j]);
    for (const std::uint64_t value : digits) ++counts[value];
  }
  for (; i < length; ++i) ++counts[digit(words[i])];
}

void distribute(const std::uint64_t* words, int64_t length, Digit digit, int64_t* next, std::uint64_t* out) {
  int64_t i = 0;
  for (; i + kBatch <= length; i += kBatch) {
    std::uint64_t batch[kBatch];
    int64_t places[kBatch];
    for (int64_t j = 0; j < kBatch; ++j) batch[j] = words[i + j];
    for (int64_t j = 0; j < kBatch; ++j) places[j] = next[digit(batch[j])]++;
    for (int64_t j = 0; j < kBatch; ++j) out[places[j]] = batch[j];
  }
  for (; i < length; ++i) out[next[digit(words[i])]++] = words[i];
}

/// Turns each part's counts into the places where its words of each digit start.
void count_to_places(int64_t* counts, int parts, int64_t digits) {
  int64_t total = 0;
  if (parts == 1) {
    for (int64_t value = 0; value < digits; ++value) total += std::exchange(counts[value], total);
    return;
  }
  for (int64_t value = 0; value < digits; ++value)
    for (int part = 0; part < parts; ++part)
      total += std::exchange(counts[part * RadixSort::kMostDigits + value], total);
}

}  // namespace

int RadixSort::digit_width(int64_t length) {
  return std::clamp<int>(std::bit_width(static_cast<std::uint64_t>(length)), 6, kWidestDigit);
}

std::uint64_t* RadixSort::operator()(std::uint64_t* words, std::uint64_t* spare, int64_t length, int low,
                                     int bits) const {
  for (int64_t passes = divide_up(bits, digit_width(length)); passes > 0; --passes) {
    const int width = static_cast<int>(divide_up(bits, passes));
    const Digit digit{low, (std::uint64_t{1} << width) - 1};
    parallel_parts(parts_, length, [&](int part, int64_t begin, int64_t end) {
      count_digits(words + begin, end - begin, digit, counts_ + part * kMostDigits);
    });
    count_to_places(counts_, parts_, int64_t{1} << width);
    parallel_parts(parts_, length, [&](int part, int64_t begin, int64_t end) {
      distribute(words + begin, end - begin, digit, counts_ + part * kMostDigits, spare);
    });
    std::swap(words, spare);
    low += width;
    bits -= width;
  }
  return words;
}

}  // namespace plait::cpu
