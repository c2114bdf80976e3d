#include "ir/backend.hpp"

#include "ir/kernel.hpp"

namespace plait {

ir::Kernel Backend::kernel_for(const ir::Request& /*request*/) { return {}; }

}  // namespace plait
