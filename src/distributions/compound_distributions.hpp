#pragma once

// The distributions that are made of others.

#include <plait/distributions/distribution.hpp>

namespace plait::distributions {

/// How a base must be changed for its transforms, and the shapes that they then give.
struct TransformedShapes {
  Shape base_batch_shape;
  std::int64_t reinterpreted_batch_ndims = 0;
  Shape batch_shape;
  Shape event_shape;
};
TransformedShapes transformed_shapes(const Shape& batch_shape, const Shape& event_shape, const Transform& chain);

/// For a `base` that has had those changes.
Distribution transformed(const Distribution& base, const Transform& chain, const Shape& batch_shape,
                         const Shape& event_shape, ValidateOption options);

/// The divergence of two Independent or two transformed distributions, from that of their bases. Undefined for others.
Tensor kl_of_bases(const Distribution& p, const Distribution& q);

}  // namespace plait::distributions
