#pragma once

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

/// The tensors that a transform hands to its function in place of the caller's. Each is no view, so that it can have a
/// batch or a tangent of its own, but shares its original's storage. While this lives, a recorded write to one is also
/// a write to the original, and the reverse.
class StandIns {
 public:
  using Conversion = std::function<Tensor(const Tensor&)>;
  /// Given the stand-in and a new value of its original.
  using Renewal = std::function<Tensor(const Tensor&, const Tensor&)>;

  StandIns();
  StandIns(const StandIns&) = delete;
  StandIns& operator=(const StandIns&) = delete;
  ~StandIns();

  /// Returns `stand_in`. `to_original` gives a new value of it the form of `original`, and `from_original` does the
  /// reverse.
  Tensor add(Tensor stand_in, const Tensor& original, Conversion to_original, Renewal from_original);

  /// This thread's stand-ins for `root` and its views, except `writer`, each with what it is to hold if `root` holds
  /// `value`.
  static std::vector<std::pair<Tensor, Tensor>> affected(const Tensor& root, const Tensor& value, const Tensor* writer);
  /// Whether one of this thread's stand-ins stands for `x`.
  static bool is_original(const Tensor& x);

  /// The original of `y`, or of the tensor that it is a view of. Undefined if that is none of these.
  Tensor original_under(const Tensor& y) const;

 private:
  struct Entry {
    Tensor tensor;
    Renewal from_original;
  };

  std::vector<Entry> entries_;
  /// Those of the thread that made this. Python may end a dual level in any order, and on another thread.
  std::shared_ptr<std::vector<const StandIns*>> living_;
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
