#pragma once

// The transforms on lists of tensors, for when their number is not known until run time.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::func {

/// A function from some tensors to some others.
using FlatFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;
/// Null, or where a function leaves further results that are not differentiated. The transform hands them back there.
using FlatAux = std::vector<Tensor>*;
/// Block `[i][j]` is the derivative of output `i` by input `j`, and has the output's dimensions and then the input's.
using JacobianBlocks = std::vector<std::vector<Tensor>>;

struct VmapOptions {
  /// The dimension of each argument that is mapped over, or one for all. With `std::nullopt` all examples share it.
  std::vector<std::optional<std::int64_t>> in_dims = {0};
  /// Where each result has its examples, or one place for all. With `std::nullopt` it must not depend on the example.
  std::vector<std::optional<std::int64_t>> out_dims = {0};
  /// What a random operation does: `"error"`, or it draws the `"same"` or `"different"` numbers for each example.
  std::string randomness = "error";
  /// Takes at most this many examples at a time, to save memory.
  std::optional<std::int64_t> chunk_size = {};
};

struct JvpOptions {
  /// Throws AutogradError, instead of giving zeros, where an output does not depend on the primals.
  bool strict = false;
};

struct JacrevOptions {
  /// Computes at most this many rows at a time, to save memory. With 1 it does without `vmap`.
  std::optional<std::int64_t> chunk_size = {};
};

struct JacfwdOptions {
  /// As for `vmap`, whose examples here are the columns.
  std::string randomness = "error";
};

/// The results of a function and their derivatives along one direction.
struct Pushforward {
  std::vector<Tensor> outputs;
  std::vector<Tensor> tangents;
};

/// The number that a function returned, and its gradient for each argument.
struct GradientsAndValue {
  std::vector<Tensor> gradients;
  Tensor value;
};

/// The results of a function, and the map from their gradients to those of its arguments.
class PLAIT_API Pullback {
 public:
  /// Calls `f`, and records it whatever the grad mode. It must not write to `primals`, which are floating.
  Pullback(const FlatFunction& f, const std::vector<Tensor>& primals, FlatAux aux = nullptr);

  /// What `f` returned.
  [[nodiscard]] const std::vector<Tensor>& outputs() const noexcept { return outputs_; }

  /// A gradient for each primal, given one for each output; an undefined one is zero. Without `retain_graph` it frees
  /// what was saved as it goes, and may fail if it is called again. Under NoGrad the gradients have no history.
  [[nodiscard]] std::vector<Tensor> operator()(const std::vector<Tensor>& cotangents, bool retain_graph = true) const;

 private:
  std::vector<Tensor> inputs_, recorded_, outputs_;
  /// Whether something outside the transform may differentiate its results.
  bool is_nested_ = false;
};

namespace flat {

/// Calls `f` once, on tensors that each stand for all the examples. An undefined tensor passes through, either way.
[[nodiscard]] PLAIT_API std::vector<Tensor> vmap(const FlatFunction& f, const std::vector<Tensor>& arguments,
                                                 const VmapOptions& options = {});

/// Calls `f` once, in forward mode. An undefined tangent leaves its primal out of the derivative.
[[nodiscard]] PLAIT_API Pushforward jvp(const FlatFunction& f, const std::vector<Tensor>& primals,
                                        const std::vector<Tensor>& tangents, const JvpOptions& options = {},
                                        FlatAux aux = nullptr);

/// Differentiates `f`, which returns one tensor of no dimensions, in reverse mode.
[[nodiscard]] PLAIT_API GradientsAndValue grad_and_value(const FlatFunction& f, const std::vector<Tensor>& primals,
                                                         FlatAux aux = nullptr);

/// The Jacobian of `f`, by one backward pass for all of its rows.
[[nodiscard]] PLAIT_API JacobianBlocks jacrev(const FlatFunction& f, const std::vector<Tensor>& primals,
                                              const JacrevOptions& options = {}, FlatAux aux = nullptr);

/// The Jacobian of `f`, by one call in forward mode for all of its columns.
[[nodiscard]] PLAIT_API JacobianBlocks jacfwd(const FlatFunction& f, const std::vector<Tensor>& primals,
                                              const JacfwdOptions& options = {}, FlatAux aux = nullptr);

}  // namespace flat

}  // namespace plait::func
