#pragma once

#include "ir/backend.hpp"

namespace plait::cpu {

/// Never destroyed, so that tensors with static lifetime can be freed at exit.
Backend& backend();

}  // namespace plait::cpu
