#pragma once

#include <future>
#include <unordered_map>
#include <vector>

#include "distributed/group.hpp"

namespace plait::distributed {

/// One averaging of a model's gradients. Parameters are cut into buckets from the last to the first, which is about the
/// order in which their gradients come, and every rank sends the buckets in that order.
class Buckets {
 public:
  /// Every parameter that requires a gradient is awaited at first. `model` tells this model from others.
  Buckets(Group& group, int model, const std::vector<Tensor>& parameters, double most_bytes);

  /// Says that a parameter's gradient will not change again, and sends the buckets that are then complete. Any other
  /// leaf is ignored.
  void finish(const detail::TensorImpl* leaf);
  /// As `finish`, but sends nothing.
  void stop_awaiting(const detail::TensorImpl* leaf);
  /// Sends the buckets that are left, and waits for all. Throws DistributedError.
  void send_all();
  /// After `send_all`, replaces each gradient by its mean.
  void deliver() const;

 private:
  struct Bucket {
    std::vector<Tensor> parameters;
    DType dtype;
    int64_t elements = 0;
    int64_t awaited = 0;
    /// The places and shapes of its parameters, which the ranks have to agree on.
    std::string contents;
    /// The gradients, and then for each whether it had one.
    Tensor flat;
  };

  void send_next();

  Group& group_;
  int model_;
  std::vector<Bucket> buckets_;
  std::unordered_map<const detail::TensorImpl*, std::size_t> awaited_;  // and their buckets
  std::size_t sent_ = 0;
  std::shared_future<void> last_;
};

inline constexpr const char* kDataParallel = "DistributedDataParallel";

}  // namespace plait::distributed
