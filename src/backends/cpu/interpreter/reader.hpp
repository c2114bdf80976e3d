#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/interpreter/evaluator.hpp"
#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu {

/// The input of a Plan that does nothing but fold it, as it lies in memory; else null.
const Access* plain_input(const Plan& plan);

/// The widest row that a Reader takes, among places that stay within one run of `length`.
int64_t widest_read(const Plan& plan, int64_t length);

/// One thread's way to the elements that a Plan folds: where they lie if they can be, and else through an Evaluator.
class Reader {
 public:
  struct Rows {
    int64_t count, pitch;
  };

  /// `scratch` has the Plan's `scratch_bytes`.
  Reader(const Plan& plan, std::byte* scratch);

  /// As `Evaluator::narrow`.
  void narrow(int64_t first, int64_t width) { evaluator_.narrow(first, width); }

  /// Reaches the first, and up to `rows`, of the rows of `width` places that begin at `start` and every `step` after.
  Rows read(int64_t start, int64_t width, int64_t rows = 1, int64_t step = 0);

  /// The first of the elements last read that reduction number `i` folds.
  const void* folded(std::size_t i) const { return in_place_ != nullptr ? in_place_ : evaluator_.folded(i); }

 private:
  const Plan& plan_;
  Evaluator evaluator_;
  const Access* input_;  // null unless it is plain, and contiguous along the last dimension
  const void* in_place_ = nullptr;
};

/// As `share_work`, over all the elements of `plan`.
template <class F>
void share_folding(const Plan& plan, int64_t units, const F& f) {
  // Folding what lies in memory takes only the time to read it.
  const Access* input = plain_input(plan);
  const bool only_reads = input != nullptr && input->strides.back() == 1 && !is_half(input->dtype);
  const int64_t words = only_reads ? plan.elements / 4 * static_cast<int64_t>(element_size(input->dtype)) : 0;
  share_work(units, only_reads ? words : plan.elements, only_reads ? 2 : plan.cost, f);
}

}  // namespace plait::cpu
