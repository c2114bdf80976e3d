#pragma once

#include <algorithm>
#include <utility>

#include "ir/program.hpp"

namespace plait {

/// Makes dimension `order[d]` of `program` its `d`th. The results of its reductions then lie in that order too.
/// `order` may leave out dimensions of size 1, which are dropped.
template <class Order>
void permute_dimensions(Program& program, const Order& order) {
  const auto permute = [&](Shape& sizes) {
    int64_t permuted[max_rank];
    for (std::size_t d = 0; d < order.size(); ++d) permuted[d] = sizes[order[d]];
    sizes.resize(order.size());
    std::copy_n(permuted, order.size(), sizes.begin());
  };
  permute(program.shape);
  for (Access& input : program.inputs) permute(input.strides);
  for (Output& output : program.outputs) permute(output.target.strides);
  const DimSet reduced = std::exchange(program.reduced, 0);
  for (std::size_t d = 0; d < order.size(); ++d) program.reduced |= contains(reduced, order[d]) ? dim_bit(d) : 0;
}

}  // namespace plait
