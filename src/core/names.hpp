#pragma once

#include <string>
#include <typeinfo>

namespace plait::detail {

/// Without its namespaces and template arguments.
std::string class_name(const std::type_info& type);

}  // namespace plait::detail
