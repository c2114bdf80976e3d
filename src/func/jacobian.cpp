#include "func/jacobian.hpp"

#include <algorithm>

#include "primitives/common.hpp"

namespace plait::func {
namespace {

/// Vectors `first` to `first + count` of the standard basis for all the elements of `tensors`, in a part for each.
std::vector<Tensor> basis(const std::vector<Tensor>& tensors, int64_t first, int64_t count) {
  std::vector<Tensor> parts;
  for (In x : tensors) {
    const Tensor part = zeros({count, x.numel()}, {x.dtype(), x.device()});
    part.diagonal(first).fill_(1);
    first -= x.numel();
    Shape shape = x.shape();
    shape.insert_at(0, count);
    parts.push_back(part.view(shape));
  }
  return parts;
}

/// The results of `map` for each vector of that basis, along a new dimension 0. A chunk of one does without `vmap`.
std::vector<Tensor> images(const FlatFunction& map, const std::vector<Tensor>& tensors, const VmapOptions& options,
                           bool needs_vmap) {
  int64_t total = 0;
  for (In x : tensors) total += x.numel();
  // With no elements, a vector of nothing still finds the shapes of the results.
  total = std::max<int64_t>(total, 1);
  const int64_t chunk = std::min(options.chunk_size.value_or(total), total);
  const auto images_from = [&](int64_t first) {
    std::vector<Tensor> parts = basis(tensors, first, std::min(chunk, total - first));
    if (chunk > 1 || needs_vmap) return flat::vmap(map, parts, {.randomness = options.randomness});
    for (Tensor& part : parts) part = part.squeeze(0);
    parts = map(parts);
    for (Tensor& part : parts)
      if (part.defined()) part = part.unsqueeze(0);
    return parts;
  };
  std::vector<Tensor> results = images_from(0);
  if (chunk == total) return results;

  std::vector<std::vector<Tensor>> pieces(results.size());
  for (int64_t first = 0; first < total; first += chunk) {
    const std::vector<Tensor> parts = first == 0 ? results : images_from(first);
    if (parts.size() != pieces.size())
      fail<ValueError>("jacobian: the function gave {} results and then {}", pieces.size(), parts.size());
    for (std::size_t k = 0; k < parts.size(); ++k) {
      pieces[k].push_back(parts[k]);
      if (!parts[k].defined()) continue;
      eval(parts[k]);  // a pending one would keep its chunk's temporaries
      results[k] = parts[k];
    }
  }
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!results[k].defined()) continue;
    // A Function's rule may give a derivative for some vectors and none for others.
    Shape shape = results[k].shape();
    for (int64_t piece = 0; piece < std::ssize(pieces[k]); ++piece) {
      shape[0] = std::min(chunk, total - piece * chunk);
      if (!pieces[k][piece].defined()) pieces[k][piece] = results[k].new_zeros(shape);
    }
    results[k] = cat(std::exchange(pieces[k], {}));
  }
  return results;
}

/// Dimension `dim` of `images`, which is its first or its last, in a piece shaped like each of `tensors`.
std::vector<Tensor> split_like(In images, const std::vector<Tensor>& tensors, int64_t dim) {
  if (!images.defined()) return std::vector<Tensor>(tensors.size());
  std::vector<Tensor> pieces;
  int64_t first = 0;
  for (In x : tensors) {
    const Tensor piece = x.numel() == images.size(dim) ? images : images.narrow(dim, first, x.numel());
    pieces.push_back(x.ndim() == 0 ? piece.squeeze(dim) : x.ndim() == 1 ? piece : piece.unflatten(dim, x.shape()));
    first += x.numel();
  }
  return pieces;
}

void check_some(const char* operation, const char* what, const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail<ValueError>("{}: there is no tensor among the {}", operation, what);
}

}  // namespace

Shape block_shape(In output, In input) {
  Shape shape = output.shape();
  for (const int64_t size : input.shape()) shape.push_back(size);
  return shape;
}

JacobianBlocks reverse_blocks(const FlatFunction& pull, const std::vector<Tensor>& outputs,
                              std::optional<int64_t> chunk_size) {
  JacobianBlocks blocks(outputs.size());
  for (In rows : images(pull, outputs, {.chunk_size = chunk_size}, false)) {
    const std::vector<Tensor> pieces = split_like(rows, outputs, 0);
    for (std::size_t i = 0; i < outputs.size(); ++i) blocks[i].push_back(pieces[i]);
  }
  return blocks;
}

ForwardBlocks forward_blocks(const FlatFunction& f, const std::vector<Tensor>& inputs, const VmapOptions& options,
                             FlatAux aux) {
  ForwardBlocks found;
  const auto push = [&](const std::vector<Tensor>& tangents) {
    Pushforward pushed = push_forward(f, inputs, tangents, aux);
    found.outputs = std::move(pushed.outputs);
    if (aux != nullptr) pushed.tangents.insert(pushed.tangents.end(), aux->begin(), aux->end());
    return std::move(pushed.tangents);
  };
  const std::vector<Tensor> columns = images(push, inputs, options, options.chunk_size != 1);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    In all = columns[i];
    if (i < found.outputs.size()) {
      found.blocks.push_back(split_like(all.defined() ? all.movedim(0, -1) : all, inputs, -1));
    } else if (all.defined()) {
      (*aux)[i - found.outputs.size()] = all.select(0, 0);
    }
  }
  return found;
}

JacobianBlocks flat::jacrev(const FlatFunction& f, const std::vector<Tensor>& primals, const JacrevOptions& options,
                            FlatAux aux) {
  if (options.chunk_size.value_or(1) < 1)
    fail<ValueError>("jacrev: chunk_size must be positive, not {}", *options.chunk_size);
  check_some("jacrev", "arguments to differentiate by", primals);
  const Pullback pullback(f, primals, aux);
  check_some("jacrev", "function's results", pullback.outputs());
  const auto pull = [&](const std::vector<Tensor>& rows) { return pullback(rows, options.chunk_size.has_value()); };
  return reverse_blocks(pull, pullback.outputs(), options.chunk_size);
}

JacobianBlocks flat::jacfwd(const FlatFunction& f, const std::vector<Tensor>& primals, const JacfwdOptions& options,
                            FlatAux aux) {
  check_some("jacfwd", "arguments to differentiate by", primals);
  ForwardBlocks found = forward_blocks(f, primals, {.randomness = options.randomness}, aux);
  check_some("jacfwd", "function's results", found.outputs);
  for (std::size_t i = 0; i < found.outputs.size(); ++i) {
    In y = found.outputs[i];
    // Not `new_zeros`, since `y` may be a batch of the `vmap` that has ended.
    for (std::size_t j = 0; j < primals.size(); ++j)
      if (!found.blocks[i][j].defined())
        found.blocks[i][j] = zeros(block_shape(y, primals[j]), {y.dtype(), y.device()});
  }
  return std::move(found.blocks);
}

}  // namespace plait::func
