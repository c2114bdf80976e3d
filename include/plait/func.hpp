#pragma once

// Function transforms, as in `torch.func`. They nest in any order.

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::func {

/// What the transforms work on underneath: a function from some tensors to some others.
using FlatFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

struct VmapOptions {
  /// The dimension of each argument that is mapped over, or one for all. With `std::nullopt` all examples share it.
  std::vector<std::optional<std::int64_t>> in_dims = {0};
  /// Where each result has its examples, or one place for all. With `std::nullopt` it must not depend on the example.
  std::vector<std::optional<std::int64_t>> out_dims = {0};
  /// What a random operation does: `"error"`, or it draws the `"same"` or `"different"` numbers for each example.
  std::string_view randomness = "error";
  /// Takes at most this many examples at a time, to save memory.
  std::optional<std::int64_t> chunk_size = {};
};

/// The results of a function and their derivatives along one direction.
struct Pushforward {
  std::vector<Tensor> outputs;
  /// Undefined where an output does not depend on the primals.
  std::vector<Tensor> tangents;
};

/// The results of a function, and the map from their gradients to those of its arguments.
class PLAIT_API Pullback {
 public:
  /// Calls `f`, and records it whatever the grad mode. It must not write to `primals`, which are floating.
  Pullback(const FlatFunction& f, const std::vector<Tensor>& primals);

  /// What `f` returned.
  [[nodiscard]] const std::vector<Tensor>& outputs() const noexcept { return outputs_; }

  /// A gradient for each primal, given one for each output; an undefined one is zero. Without `retain_graph` it frees
  /// what was saved as it goes, and cannot be called again.
  [[nodiscard]] std::vector<Tensor> operator()(const std::vector<Tensor>& cotangents, bool retain_graph = true) const;

 private:
  std::vector<Tensor> inputs_, recorded_, outputs_;
  /// Whether something outside the transform may differentiate its results.
  bool is_nested_ = false;
};

namespace flat {

/// Calls `f` once, on tensors that each stand for all the examples.
[[nodiscard]] PLAIT_API std::vector<Tensor> vmap(const FlatFunction& f, const std::vector<Tensor>& arguments,
                                                 const VmapOptions& options = {});

/// Calls `f` once, in forward mode. An undefined tangent leaves its primal out of the derivative.
[[nodiscard]] PLAIT_API Pushforward jvp(const FlatFunction& f, const std::vector<Tensor>& primals,
                                        const std::vector<Tensor>& tangents);

}  // namespace flat

}  // namespace plait::func
