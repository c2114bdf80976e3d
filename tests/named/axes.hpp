#pragma once

#include <plait/named.hpp>

namespace plait::test {

PLAIT_AXIS(Row, 2);
PLAIT_AXIS(Col, 4);
PLAIT_AXIS(Side, 2);
PLAIT_AXIS(Lane, 2);
PLAIT_AXIS(Batch);
PLAIT_AXIS(Pick);

using Maybe = std::optional<float>;
using Floats = std::vector<float>;
using Maybes = std::vector<Maybe>;
using Matrix = Named<float, Row, Col>;
using Places = Named<std::int32_t, Batch>;

inline Matrix one_to_eight() { return Matrix::from_buffer({1, 2, 3, 4, 5, 6, 7, 8}); }

}  // namespace plait::test
