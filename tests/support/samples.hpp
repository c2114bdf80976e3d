#pragma once

// Seeded inputs, and the ways of laying them out in memory.

#include <random>

#include "support/values.hpp"

namespace plait::test {

using Rng = std::mt19937_64;

/// The numbers that an input is drawn from. For an integer dtype the range is rounded outwards and cut to fit.
struct Domain {
  enum class Pick : std::uint8_t {
    any,
    whole,    ///< whole numbers in a floating dtype too, so that there are ties and zeros
    divisor,  ///< no integer 0
    factor,   ///< integers are odd and small whatever the range, so that a long product does not wrap to 0
    edges,    ///< the dtype's kEdgeCount extreme and special numbers in turn, whatever the range
    divisor_edges,
  };
  double low = -4;
  double high = 4;
  Pick pick = Pick::any;
};

inline constexpr int64_t kEdgeCount = 16;
inline constexpr Domain kEdges{.pick = Domain::Pick::edges};
inline constexpr Domain kTies{-3, 3, Domain::Pick::whole};

Values draw(Rng& rng, DType dtype, const Shape& shape, Domain domain = {});

enum class Layout : std::uint8_t { dense, transposed, sliced, reversed, broadcast };
inline constexpr Layout kLayouts[] = {Layout::dense, Layout::transposed, Layout::sliced, Layout::reversed,
                                      Layout::broadcast};
const char* name(Layout layout);

/// Makes every place along the first dimension equal, which is what Layout::broadcast can hold.
void repeat_first_row(Values& values);

/// A tensor of `values`, made without any view operation. The gaps of a sliced one hold a number that stands out.
Tensor lay_out(const Values& values, Layout layout);

/// Every element of `x`'s storage, as a vector.
Tensor whole_storage(const Tensor& x);

}  // namespace plait::test
