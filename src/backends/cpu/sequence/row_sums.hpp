#pragma once

#include <cstdint>

namespace plait::cpu {

/// Rows of a row-major table, each with a factor unless those are null.
template <class T>
struct ChosenRows {
  const T* table;
  int64_t width;
  const int64_t* places;
  const T* factors;
  int64_t count;
};

/// Adds those of `rows` from `begin` up to `end` to `sums`, in order. It looks ahead to the later ones.
template <class T>
using AddRows = void (*)(const ChosenRows<T>& rows, int64_t begin, int64_t end, T* sums);

template <class T>
AddRows<T> add_rows_loop();
template <>
AddRows<float> add_rows_loop();
template <>
AddRows<double> add_rows_loop();

}  // namespace plait::cpu
