#include "primitives/kernels/search.hpp"

#include "ir/descriptors/search.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {

std::optional<Array> mask_places(const Array& mask) { return ask(ir::MaskPlaces{}, {&mask}).result({{}, int64}); }

std::optional<Array> mask_elements(const Array& x, const Array& mask) {
  return ask(ir::MaskElements{}, {&x, &mask}).result({{}, x.dtype()});
}

bool takes_count_values(const Array& x, int64_t most_bins) {
  return static_cast<bool>(ask(ir::CountValues{0, most_bins}, {&x}));
}

std::optional<Array> count_values(const Array& x, int64_t least, int64_t bins) {
  return ask(ir::CountValues{least, bins}, {&x}).result({{bins}, int64});
}

std::optional<Array> repeat_places(const char* operation, const Array& counts) {
  return ask(ir::RepeatPlaces{}, {&counts}).result({{}, int64}, {.operation = operation});
}

bool takes_sort_first(const Array& x, bool descending, int64_t count) {
  return count > 0 && ask(ir::SortFirst{descending, count}, {&x});
}

std::optional<std::array<Array, 2>> sort_first(const Array& x, bool descending, int64_t count) {
  if (count == 0) return {};
  const Shape shape = ending_in(x.shape(), {count});
  return ask(ir::SortFirst{descending, count}, {&x}).results<2>({{{shape, x.dtype()}, {shape, int64}}});
}

bool takes_select_rank(const Array& x, bool descending) {
  return static_cast<bool>(ask(ir::SelectRank{descending, 0}, {&x}));
}

std::optional<Array> select_rank(const Array& x, bool descending, int64_t rank) {
  return ask(ir::SelectRank{descending, rank}, {&x}).result({ending_in(x.shape(), {1}), int64});
}

std::optional<Array> search_sorted(const Array& sequence, const Array& values, DType dtype, bool right) {
  return ask(ir::SearchSorted{dtype, right}, {&sequence, &values}).result({values.shape(), int64});
}

}  // namespace plait::kernels
