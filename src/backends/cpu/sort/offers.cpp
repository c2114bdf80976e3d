#include "backends/cpu/offers.hpp"
#include "backends/cpu/sort/select.hpp"
#include "backends/cpu/sort/sort_first.hpp"

namespace plait::cpu {
namespace {

Sort rows_of(const ir::Operand& x, bool descending, void* values, void* indices) {
  return {x.numel() / x.size(-1), x.size(-1), descending, {x.data(), x.dtype, 0, {}}, values, indices};
}

}  // namespace

ir::Kernel offer_sort_first(const ir::SortFirst& asked) {
  // Keeping a shortlist is quicker than sorting while few elements get onto it.
  constexpr int64_t kLeastRatio = 16;
  if (asked.count > asked.x.size(-1) / kLeastRatio) return {};
  return make_kernel(asked, {kRowMajor}, [](const ir::SortFirst& p, ir::Launch& launch) {
    sort_first(rows_of(p.x, p.descending, launch.make(0), launch.make(1)), p.count);
  });
}

ir::Kernel offer_select_rank(const ir::SelectRank& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::SelectRank& p, ir::Launch& launch) {
    select_place(rows_of(p.x, p.descending, nullptr, launch.make()), p.rank);
  });
}

}  // namespace plait::cpu
