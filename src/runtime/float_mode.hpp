#pragma once

#include <cfenv>
#include <cstdint>

namespace plait {

/// What a thread can set that changes floating-point results: the direction of rounding, and whether subnormals are
/// flushed to zero. It belongs to the caller, so work that moves to another thread, or to a later time, takes it along.
class FloatMode {
 public:
  static FloatMode current() noexcept { return FloatMode(read() & kBits); }

  /// Makes this the calling thread's mode.
  void apply() const noexcept {
    if (const std::uint64_t state = read(); (state & kBits) != bits_) write((state & ~kBits) | bits_);
  }

  /// This, but rounding to nearest.
  FloatMode to_nearest() const noexcept { return FloatMode(bits_ & ~kRounding); }

  friend bool operator==(FloatMode, FloatMode) = default;

 private:
  explicit FloatMode(std::uint64_t bits) : bits_(bits) {}

#if defined(__x86_64__)
  // MXCSR, and above it the control word of the x87, in which libm computes with long double.
  static constexpr std::uint64_t kRounding = 0x0c00'0000'6000;
  static constexpr std::uint64_t kBits = kRounding | 0x8040;
  static std::uint64_t read() noexcept {
    std::uint32_t vector = 0;
    std::uint16_t x87 = 0;
    asm volatile("stmxcsr %0; fnstcw %1" : "=m"(vector), "=m"(x87));
    return std::uint64_t{x87} << 32 | vector;
  }
  static void write(std::uint64_t state) noexcept {
    const auto vector = static_cast<std::uint32_t>(state);
    const auto x87 = static_cast<std::uint16_t>(state >> 32);
    asm volatile("ldmxcsr %0; fldcw %1" : : "m"(vector), "m"(x87) : "memory");
  }
#elif defined(__aarch64__)
  // Of FPCR: RMode, and then FZ and FZ16.
  static constexpr std::uint64_t kRounding = 0x00c0'0000;
  static constexpr std::uint64_t kBits = kRounding | 0x0108'0000;
  static std::uint64_t read() noexcept {
    std::uint64_t state = 0;
    asm volatile("mrs %0, fpcr" : "=r"(state));
    return state;
  }
  static void write(std::uint64_t state) noexcept { asm volatile("msr fpcr, %0" : : "r"(state) : "memory"); }
#else
  static constexpr std::uint64_t kRounding = ~std::uint64_t{0};
  static constexpr std::uint64_t kBits = kRounding;
  static std::uint64_t read() noexcept { return std::fegetround() ^ FE_TONEAREST; }
  static void write(std::uint64_t state) noexcept { std::fesetround(static_cast<int>(state) ^ FE_TONEAREST); }
#endif

  std::uint64_t bits_;
};

/// Sets the calling thread's mode while it lives.
class InFloatMode {
 public:
  explicit InFloatMode(FloatMode mode) noexcept { mode.apply(); }
  InFloatMode(const InFloatMode&) = delete;
  InFloatMode& operator=(const InFloatMode&) = delete;
  ~InFloatMode() { before_.apply(); }

 private:
  FloatMode before_ = FloatMode::current();
};

}  // namespace plait
