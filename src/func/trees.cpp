#include <plait/detail/trees.hpp>

#include "core/fail.hpp"

namespace plait::detail {

void check_same_names(const char* operation, const std::vector<std::string_view>& given,
                      const std::vector<std::string_view>& wanted) {
  if (given.size() != wanted.size())
    fail<ValueError>("{}: is given {} tensors where {} are needed", operation, given.size(), wanted.size());
  for (std::size_t i = 0; i < given.size(); ++i)
    if (given[i] != wanted[i])
      fail<ValueError>(R"({}: is given the name "{}" where "{}" is needed)", operation, given[i], wanted[i]);
}

func::VmapOptions with_dim_per_tensor(func::VmapOptions options, const std::vector<std::size_t>& tensor_counts) {
  if (options.in_dims.size() == 1) return options;
  const auto dims = std::exchange(options.in_dims, {});
  if (dims.size() != tensor_counts.size())
    fail<ValueError>("vmap: in_dims has {} entries for {} arguments", dims.size(), tensor_counts.size());
  for (std::size_t i = 0; i < dims.size(); ++i)
    options.in_dims.insert(options.in_dims.end(), tensor_counts[i], dims[i]);
  return options;
}

}  // namespace plait::detail
