#include "array/batch.hpp"

#include <algorithm>

namespace plait {
namespace {

void push_front(Layout& layout, int64_t size, int64_t stride) {
  layout.shape.insert_at(0, size);
  layout.strides.insert_at(0, stride);
  check_shape("vmap", layout.shape);
}

}  // namespace

Level new_level() noexcept {
  static std::atomic<Level> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

[[gnu::noinline]] void Batch::release() noexcept {
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

const BatchDim* find_level(const Ref<Batch>& batch, Level level) {
  for (const BatchDim& dim : dims_in(batch))
    if (dim.level == level) return &dim;
  return nullptr;
}

bool covers(const Ref<Batch>& batch, const Ref<Batch>& other) {
  return std::ranges::all_of(dims_in(other), [&](const BatchDim& dim) { return find_level(batch, dim.level); });
}

BatchedArray BatchedArray::exposed(Level level, int64_t otherwise) const {
  BatchedArray result = *this;
  const BatchDim* own = find_level(batch, level);
  push_front(result.layout, own != nullptr ? own->size : otherwise, own != nullptr ? own->stride : 0);
  if (own == nullptr) return result;
  result.batch = Ref<Batch>::adopt(batch->dims.size() > 1 ? new Batch : nullptr);
  for (const BatchDim& dim : batch->dims)
    if (&dim != own) result.batch->dims.push_back(dim);
  return result;
}

BatchedArray BatchedArray::hidden(Level level) const {
  BatchedArray result(Array(*this), Ref<Batch>::adopt(new Batch));
  InlineVector<BatchDim, 2>& dims = result.batch->dims;
  if (batch) dims = batch->dims;
  const auto place = std::ranges::count_if(dims, [&](const BatchDim& dim) { return dim.level < level; });
  dims.insert_at(place, {level, layout.shape[0], layout.strides[0]});
  result.layout.shape.erase_at(0);
  result.layout.strides.erase_at(0);
  return result;
}

Array BatchedArray::whole() const {
  Array result = *this;
  for (std::size_t i = dims_in(batch).size(); i-- > 0;)
    push_front(result.layout, batch->dims[i].size, batch->dims[i].stride);
  return result;
}

}  // namespace plait
