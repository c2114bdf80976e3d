#include "distributed/buckets.hpp"

#include "distributed/collectives.hpp"
#include "primitives/storage/write.hpp"

namespace plait::distributed {

Buckets::Buckets(Group& group, int model, const std::vector<Tensor>& parameters, double most_bytes)
    : group_(group), model_(model) {
  constexpr double kMostFirstBytes = 1 << 20;
  for (std::size_t place = parameters.size(); place-- > 0;) {
    const Tensor& parameter = parameters[place];
    if (!parameter.requires_grad()) continue;
    const DType dtype = working_type(parameter.dtype());
    const double most = buckets_.size() == 1 ? std::min(most_bytes, kMostFirstBytes) : most_bytes;
    if (buckets_.empty() || buckets_.back().dtype != dtype || buckets_.back().elements * element_size(dtype) >= most)
      buckets_.emplace_back().dtype = dtype;
    Bucket& bucket = buckets_.back();
    bucket.parameters.push_back(parameter);
    bucket.elements += parameter.numel();
    bucket.contents += fmt::format("{} {} {};", place, to_string(parameter.dtype()), to_string(parameter.shape()));
    bucket.awaited += awaited_.emplace(&impl_of(parameter), buckets_.size() - 1).second;
  }
}

void Buckets::stop_awaiting(const detail::TensorImpl* leaf) {
  if (const auto entry = awaited_.extract(leaf)) --buckets_[entry.mapped()].awaited;
}

void Buckets::finish(const detail::TensorImpl* leaf) {
  stop_awaiting(leaf);
  while (sent_ < buckets_.size() && buckets_[sent_].awaited == 0) send_next();
}

void Buckets::send_all() {
  while (sent_ < buckets_.size()) send_next();
  Group::finish(last_);
}

void Buckets::send_next() {
  const NoGrad guard;
  Bucket& bucket = buckets_[sent_++];
  const int64_t count = std::ssize(bucket.parameters);
  bucket.flat = empty({bucket.elements + count}, {bucket.dtype, Device()});
  std::vector<float> is_used;
  int64_t start = 0;
  for (const Tensor& parameter : bucket.parameters) {
    const Tensor part = bucket.flat.narrow(0, start, parameter.numel()).view(parameter.shape());
    const Tensor gradient = parameter.grad();
    gradient.defined() ? part.copy_(gradient) : part.zero_();
    is_used.push_back(gradient.defined() ? 1 : 0);
    start += parameter.numel();
  }
  bucket.flat.narrow(0, start, count).copy_(tensor(is_used, {.device = Device()}));

  const std::shared_ptr<void> memory = expose(bucket.flat);
  const auto transfer = [data = memory.get(), count = bucket.flat.numel(), dtype = bucket.dtype](Transport& transport,
                                                                                                 Patience patience) {
    transport.all_reduce(data, count, dtype, ReduceOp::SUM, patience);
  };
  const std::string description =
      fmt::format("bucket {} of {} of the gradients of model {} ({} parameters, {} {} elements, digest {:016x})", sent_,
                  buckets_.size(), model_, count, bucket.elements, to_string(bucket.dtype), digest(bucket.contents));
  last_ = group_.start({kDataParallel, description, transfer, {memory}, last_});
}

void Buckets::deliver() const {
  const NoGrad guard;
  for (const Bucket& bucket : buckets_) {
    const auto users = bucket.flat.narrow(0, bucket.elements, std::ssize(bucket.parameters)).to_vector<float>();
    int64_t start = 0;
    for (std::size_t i = 0; i < users.size(); start += bucket.parameters[i++].numel()) {
      if (users[i] == 0) continue;
      const Tensor& parameter = bucket.parameters[i];
      Tensor mean = bucket.flat.narrow(0, start, parameter.numel()).view(parameter.shape()) / group_.size();
      const Tensor gradient = parameter.grad();
      if (gradient.defined() && !gradient.requires_grad() && !array_of(gradient).layout.may_overlap_itself()) {
        write(kDataParallel, gradient, std::move(mean));
      } else {
        parameter.set_grad(mean.to(parameter));
      }
    }
  }
}

}  // namespace plait::distributed
