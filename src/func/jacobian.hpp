#pragma once

// A Jacobian is a linear map applied to each vector of a basis. Here a block is undefined where the map gave nothing.

#include <plait/func/flat.hpp>

namespace plait::func {

/// The rows, `chunk_size` at a time. `pull` takes a gradient for each of `outputs`, and gives one for each input.
JacobianBlocks reverse_blocks(const FlatFunction& pull, const std::vector<Tensor>& outputs,
                              std::optional<std::int64_t> chunk_size);

/// What the function returned, and its Jacobian.
struct ForwardBlocks {
  std::vector<Tensor> outputs;
  JacobianBlocks blocks;
};

/// The columns, with a call of `f` for each chunk. Of `options`, it follows the randomness and the chunk size.
ForwardBlocks forward_blocks(const FlatFunction& f, const std::vector<Tensor>& inputs, const VmapOptions& options,
                             FlatAux aux = nullptr);

/// `flat::jvp`, with an undefined tangent for an output that has none.
Pushforward push_forward(const FlatFunction& f, const std::vector<Tensor>& primals, const std::vector<Tensor>& tangents,
                         FlatAux aux);

/// The dimensions of `output`, and then those of `input`.
Shape block_shape(const Tensor& output, const Tensor& input);

}  // namespace plait::func
