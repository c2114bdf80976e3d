#include <plait/detail/trees.hpp>

#include "core/fail.hpp"
#include "core/names.hpp"

namespace plait::detail {

void check_same_names(const char* operation, const std::vector<std::string_view>& given,
                      const std::vector<std::string_view>& wanted) {
  if (given.size() != wanted.size())
    fail<ValueError>("{}: is given {} tensors where {} are needed", operation, given.size(), wanted.size());
  for (std::size_t i = 0; i < given.size(); ++i)
    if (given[i] != wanted[i])
      fail<ValueError>(R"({}: is given the name "{}" where "{}" is needed)", operation, given[i], wanted[i]);
}

void refuse_leaf(const char* operation, const char* place, const std::type_info* leaf) {
  if (leaf != nullptr)
    fail<TypeError>("{}: there is a {} in {}; use tensors, alone or in a tuple, a vector or a TensorDict", operation,
                    class_name(*leaf), place);
}

func::VmapOptions with_dim_per_tensor(func::VmapOptions options, const std::vector<std::size_t>& tensor_counts,
                                      const std::vector<const std::type_info*>& opaque_leaves) {
  auto dims = std::exchange(options.in_dims, {});
  if (dims.size() == 1) dims.resize(tensor_counts.size(), dims[0]);
  if (dims.size() != tensor_counts.size())
    fail<ValueError>("vmap: in_dims has {} entries for {} arguments", dims.size(), tensor_counts.size());
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i]) refuse_leaf("vmap", "an argument whose in_dims is not {}", opaque_leaves[i]);
    options.in_dims.insert(options.in_dims.end(), tensor_counts[i], dims[i]);
  }
  return options;
}

}  // namespace plait::detail
