#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu {
namespace {

static_assert(std::endian::native == std::endian::little);

/// For each byte, the places of its set bits, padded with the first, and how many there are.
struct SetBits {
  std::array<std::array<std::uint32_t, 8>, 256> places{};
  std::array<std::uint8_t, 256> count{};

  constexpr SetBits() {
    for (unsigned byte = 1; byte < 256; ++byte) {
      places[byte].fill(std::countr_zero(byte));
      for (unsigned bit = 0; bit < 8; ++bit)
        if ((byte >> bit & 1) != 0) places[byte][count[byte]++] = bit;
    }
  }
};
constexpr SetBits kSetBits;

/// A bit for each of eight bytes, set if it is not 0.
std::uint64_t bits_of(const std::uint8_t* bytes) {
  constexpr std::uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
  std::uint64_t word;
  std::memcpy(&word, bytes, sizeof(word));
  const std::uint64_t tops = (((word & kLow) + kLow) | word) & ~kLow;
  return tops * 0x0002040810204081 >> 56;
}

int64_t count_chosen(const std::uint8_t* bytes, int64_t size) {
  // Counts that fit in a byte vectorise without widening.
  constexpr int64_t kBlock = 240;
  int64_t total = 0, i = 0;
  for (; i + kBlock <= size; i += kBlock) {
    std::uint8_t count = 0;
    for (int64_t j = 0; j < kBlock; ++j) count += bytes[i + j] != 0 ? 1 : 0;
    total += count;
  }
  for (; i < size; ++i) total += bytes[i] != 0 ? 1 : 0;
  return total;
}

/// Fills `[out, last)` with `source(i)` for the chosen places from `i` to `end`. It stays within both ranges even if
/// someone has written to the mask since it was counted.
template <class T, class Source>
void pack_part(const std::uint8_t* bytes, int64_t i, int64_t end, T* __restrict out, const T* last, Source source) {
  if (const bool is_sparse = (last - out) * 16 < end - i; is_sparse) {
    for (; i + 64 <= end; i += 64) {
      std::uint64_t bits = 0;
      for (int j = 0; j < 64; j += 8) bits |= bits_of(bytes + i + j) << j;
      for (; bits != 0 && out < last; bits &= bits - 1) *out++ = source(i + std::countr_zero(bits));
    }
  }
  // Writing eight, and keeping only those that are chosen, leaves no branch to mispredict.
  for (; i + 8 <= end && last - out >= 8; i += 8) {
    const std::uint64_t bits = bits_of(bytes + i);
    for (int j = 0; j < 8; ++j) out[j] = source(i + kSetBits.places[bits][j]);
    out += kSetBits.count[bits];
  }
  for (; i < end && out < last; ++i) {
    *out = source(i);
    out += bytes[i] != 0 ? 1 : 0;
  }
}

/// Sets `out[i]`, from `i` to `end`, to the next of `[source, last)` if it is chosen and else to `x[i]`. Like
/// `pack_part`, it stays within the ranges whatever the mask now holds.
template <class T>
void spread_part(const std::uint8_t* bytes, int64_t i, int64_t end, const T* x, T* __restrict out, const T* source,
                 const T* last) {
  // Eight are written, last first, and the surplus goes where the first then does. So no branch is mispredicted.
  for (; i + 8 <= end && last - source >= 8; i += 8) {
    const std::uint64_t bits = bits_of(bytes + i);
    std::memcpy(out + i, x + i, 8 * sizeof(T));
    if (bits == 0) continue;
    for (int j = 7; j >= 0; --j) out[i + kSetBits.places[bits][j]] = source[j];
    source += kSetBits.count[bits];
  }
  for (; i < end && source < last; ++i) out[i] = bytes[i] != 0 ? *source++ : x[i];
  std::memcpy(out + i, x + i, (end - i) * sizeof(T));
}

/// A dense mask, whose chosen places have been counted. Any byte but 0 chooses its place.
class Mask {
 public:
  explicit Mask(const ir::Operand& mask)
      : bytes_(mask.data<std::uint8_t>()),
        size_(mask.numel()),
        workers_(workers_for(size_, 2 * kSmallElements)),
        parts_(workers_ == 1 ? 1 : std::min(4 * workers_, kMostParts)) {
    chosen_before_[0] = 0;
    parallel_ranges(workers_, parts_, [&](int, int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part)
        chosen_before_[part + 1] = count_chosen(bytes_ + start_of(part), start_of(part + 1) - start_of(part));
    });
    std::partial_sum(chosen_before_, chosen_before_ + parts_ + 1, chosen_before_);
  }

  /// Makes the result, of `source(i)` for each chosen place.
  template <class T, class Source>
  void pack(ir::Launch& launch, Source source) const {
    launch.results[0].shape = {chosen_before_[parts_]};
    T* const out = launch.make<T>();
    parallel_ranges(workers_, parts_, [&](int, int64_t begin, int64_t end) {
      if (chosen_before_[begin] < chosen_before_[end])
        pack_part(bytes_, start_of(begin), start_of(end), out + chosen_before_[begin], out + chosen_before_[end],
                  source);
    });
  }

  /// Makes the result, of `x` with the first of `source` at the chosen places, unless that has too few.
  template <class T>
  bool spread(ir::Launch& launch, const ir::Operand& x, const ir::Operand& source) const {
    if (chosen_before_[parts_] > source.numel()) return false;
    T* const out = launch.make<T>();
    const T* const values = source.data<const T>();
    parallel_ranges(workers_, parts_, [&](int, int64_t begin, int64_t end) {
      spread_part(bytes_, start_of(begin), start_of(end), x.data<const T>(), out, values + chosen_before_[begin],
                  values + chosen_before_[end]);
    });
    return true;
  }

 private:
  static constexpr int kMostParts = 64;

  int64_t start_of(int64_t part) const { return size_ * part / parts_; }

  const std::uint8_t* bytes_;
  int64_t size_;
  int workers_, parts_;
  int64_t chosen_before_[kMostParts + 1];
};

}  // namespace

ir::Kernel offer_mask_places(const ir::MaskPlaces& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::MaskPlaces& p, ir::Launch& launch) {
    Mask(p.mask).pack<int64_t>(launch, [](int64_t i) { return i; });
  });
}

ir::Kernel offer_mask_elements(const ir::MaskElements& asked) {
  return make_kernel(asked, {kRowMajor, kRowMajor}, [](const ir::MaskElements& p, ir::Launch& launch) {
    visit_bits(p.x.dtype, [&]<class Bits>(Bits) {
      Mask(p.mask).pack<Bits>(launch, [elements = p.x.data<const Bits>()](int64_t i) { return elements[i]; });
    });
  });
}

ir::Kernel offer_mask_spread(const ir::MaskSpread& asked) {
  return make_kernel(asked, {kRowMajor, kRowMajor, kRowMajor}, [](const ir::MaskSpread& p, ir::Launch& launch) {
    return visit_bits(p.x.dtype, [&]<class Bits>(Bits) { return Mask(p.mask).spread<Bits>(launch, p.x, p.source); });
  });
}

}  // namespace plait::cpu
