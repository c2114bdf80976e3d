#pragma once

#include <cstdint>

#include "backends/cpu/selection/runs.hpp"

namespace plait::cpu {

/// Float32 stand-ins for a stretch of a half-precision table's memory, into which a scatter combines its values, so
/// that each element is rounded once. Whatever part of a RunRow lies outside the stretch is passed over.
class WideWindow {
 public:
  /// The stretch is the `count` elements from `first`, and `wide` has room for as many. Indices lead from
  /// `picks.first` to `picks.last` elements.
  WideWindow(DType dtype, void* first, int64_t count, float* wide, Layout::Reach picks);

  void load_all() const;
  void store_all() const;
  /// For only the elements that `row` picks.
  void load(const RunRow& row) const;
  void store(const RunRow& row) const;

  void combine(const RunRow& row, Move move) const;

 private:
  template <class Dense, class Scattered>
  void visit(RunRow row, const Dense& dense, const Scattered& scattered) const;

  using Convert = void (*)(void* out, const void* in, const void* unused, std::size_t count);

  Convert widen_, narrow_;
  std::uint16_t* table_;
  int64_t count_;
  float* wide_;
  Layout::Reach picks_;
};

}  // namespace plait::cpu
