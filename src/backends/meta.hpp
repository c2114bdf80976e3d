#pragma once

#include "ir/backend.hpp"

namespace plait {

/// Takes no memory and runs nothing. Shapes and dtypes are worked out above a backend, so they come out as on any.
Backend& meta_backend();

}  // namespace plait
