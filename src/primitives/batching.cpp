#include "array/result_order.hpp"
#include "primitives/common.hpp"
#include "primitives/storage/view.hpp"

namespace plait {

void Batcher::note(In x) {
  const Ref<Batch>& batch = example_of(x).batch;
  if (!batch || batch->dims.back().level <= level_) return;
  level_ = batch->dims.back().level;
  size_ = batch->dims.back().size;
}

Tensor Batcher::leading(In x) const { return x.defined() ? wrap_batched(example_of(x).exposed(level_, size_)) : x; }

Tensor Batcher::aligned(In x, std::size_t rank) const {
  if (!has(x)) return x;
  BatchedArray array = example_of(x).exposed(level_, size_);
  while (array.rank() <= rank) insert_dim("vmap", array.layout, 1);
  return wrap_batched(std::move(array));
}

Tensor Batcher::merged(In x, int64_t dim) const {
  return x.defined() ? leading(x).movedim(0, dim).flatten(dim, dim + 1) : x;
}

Tensor Batcher::unmerged(In y, int64_t length, int64_t dim) const {
  return y.defined() ? y.unflatten(dim, {size_, length}).movedim(dim, 0) : y;
}

Tensor Batcher::result(In y) const {
  BatchedArray examples = example_of(y).hidden(level_);
  const int64_t count = examples.numel();
  if (size_ <= 1 || count <= 1 || y.strides()[0] == count) return wrap_batched(std::move(examples));
  Shape strides = permuted_strides(examples);
  if (!strides.empty()) strides.insert_at(0, count);
  return wrap_batched(example_of(copy_with_strides(y, strides)).hidden(level_));
}

Tensor all_examples(In x) { return wrap(example_of(x).whole()); }

RandomExamples::RandomExamples(const char* operation) {
  for (const VmapLevel* call = VmapLevel::innermost(); call != nullptr; call = call->outer) {
    if (call->randomness == Randomness::error)
      fail<ValueError>(R"({}: a random operation inside vmap needs a randomness of "different" or "same")", operation);
    if (call->randomness == Randomness::different) dims_.insert_at(0, {call->level, call->size, 0});
  }
}

int64_t RandomExamples::count() const {
  int64_t count = 1;
  for (const BatchDim& dim : dims_) count *= dim.size;
  return count;
}

Tensor RandomExamples::places(const Shape& shape, Device device) const {
  return for_each_example(dims_, shape,
                          [&](const Shape& all) { return fusion::positions(Layout::dense(all), device); });
}

}  // namespace plait
