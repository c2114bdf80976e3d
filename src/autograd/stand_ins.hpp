#pragma once

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

/// The tensors that a transform hands to its function in place of the caller's. Each is no view, so that it can have a
/// batch or a tangent of its own, but shares its original's storage. While this lives, a recorded write to one is also
/// a write to the original.
class StandIns {
 public:
  StandIns() = default;
  StandIns(const StandIns&) = delete;
  StandIns& operator=(const StandIns&) = delete;
  ~StandIns();

  /// Returns `stand_in`. `to_original` gives a new value of it the form of `original`.
  Tensor add(Tensor stand_in, const Tensor& original, std::function<Tensor(const Tensor&)> to_original);

  /// The original of `y`, or of the tensor that it is a view of. Undefined if that is none of these.
  Tensor original_under(const Tensor& y) const;

 private:
  std::vector<Tensor> tensors_;
};

/// `x`, or if it is a view its base.
const Tensor& root_of(const Tensor& x);

/// Makes the new tensor `y`, which lies on the storage of `other`, a view of that. It keeps its history until the next
/// write to either.
Tensor as_view_of(Tensor y, const Tensor& other, bool is_untracked);

/// A new leaf with the elements and the tangents of `x`.
Tensor leaf_like(const Tensor& x);

/// `detach`, with a history and tangents that lead to `x`.
Tensor recorded_alias(const char* operation, const Tensor& x);

}  // namespace plait::autograd
