#include "primitives/sequences/alignment.hpp"

#include "ir/descriptors/alignment.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/sequences/twins.hpp"

namespace plait {
namespace {

/// Unlike those of `logsumexp`, its derivatives of every order are zero where all the terms are -infinity.
Tensor log_total(In terms, int64_t dim) {
  const Tensor peak = amax(terms.detach(), dim);
  const Tensor is_empty = peak == -kInfinity;
  const Tensor total = exp(terms - where(is_empty, 0, peak).unsqueeze(dim)).sum(dim);
  return where(is_empty, -kInfinity, peak + log(where(is_empty, 1, total)));
}

/// The twin: the forward recursion, with the derivatives of its parts.
Tensor walked_trellis(const TrellisSizes& sizes, In scores, In labels) {
  const int64_t batch = scores.size(1), width = scores.size(2);
  const auto column = [&](const std::vector<int64_t>& values) {
    return tensor(values, {batch, 1}, {.device = scores.device()});
  };
  const Tensor steps = column(sizes.steps), states = column(sizes.states);
  const Tensor place = coordinates({batch, width}, 1, scores.device());
  const auto shifted = [&](In x, int64_t by, Scalar filler) {
    return cat({x.new_full({batch, by}, filler), x}, 1).narrow(1, 0, width);
  };
  const Tensor may_skip = labels != shifted(labels, 2, -1);
  // Before the first step every path is at the first blank, from which it can reach that or the first class.
  Tensor reached = where(place == 0, scores.new_zeros({}), -kInfinity);
  for (int64_t t = 0; t < scores.size(0); ++t) {
    const Tensor skipped = shifted(reached, 2, -kInfinity);
    const Tensor ways = stack({reached, shifted(reached, 1, -kInfinity), where(may_skip, skipped, -kInfinity)});
    const Tensor is_running = steps > t;
    reached = where(is_running, log_total(ways, 0) + where(is_running, scores.select(0, t), 0), reached);
  }
  return log_total(where((place < states) & (place >= states - 2), reached, -kInfinity), 1);
}

struct Alignment {
  /// The totals, and their derivatives if a kernel gave those.
  using Results = std::array<Tensor, 2>;

  const TrellisSizes& sizes;
  bool gives_shares;

  auto ask(In scores, In labels) const {
    return kernels::ask(ir::Alignment{sizes.steps, sizes.states, gives_shares}, {&array_of(scores), &array_of(labels)});
  }

  std::optional<Results> kernel(In scores, In labels) const {
    return wrap_found(
        ask(scores, labels).results<2>({{{{scores.size(1)}, scores.dtype()}, {scores.shape(), scores.dtype()}}}));
  }

  Results twin(In scores, In labels) const { return {walked_trellis(sizes, scores, labels), Tensor()}; }

  void derive(const Results& y, In scores, In labels) const {
    const auto gradient = [sizes = sizes](In g, In scores, In labels, In shares) {
      if (!is_recorded(scores)) return shares * g.unsqueeze(1);
      const auto formula = [&](std::span<const Tensor> parts) { return walked_trellis(sizes, parts[0], labels); };
      return gradients_of_whole({&scores, 1}, std::array{true}, g, formula)[0];
    };
    record("ctc_loss", y[0], wrt(scores, gradient, scores, labels, y[1]));
  }
};

}  // namespace

Tensor log_of_alignments(const TrellisSizes& sizes, In scores, In labels) {
  const Alignment primitive{sizes, is_recorded(scores)};
  if (is_transformed(std::array{scores, labels}) || !primitive.ask(scores, labels))
    return walked_trellis(sizes, scores, labels);
  return std::move(plait::apply(primitive, scores, labels)[0]);
}

}  // namespace plait
