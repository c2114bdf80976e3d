#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu::conv {

void PartialSums::add_up() const {
  const DenseLoop add = dense_loop(Op::add, DType::float32, Splat::none);
  const Split parts(size_, divide_up(size_, kSmallElements / 2), kSlack);
  const int workers = workers_for(static_cast<double>(size_ * (slices.count - 1)), kElementsPerWorker);
  parallel_tasks(workers, parts.count, [&](int, int64_t task) {
    const auto [first, size] = parts[task];
    for (int64_t slice = 1; slice < slices.count; ++slice)
      add(of_slice(0) + first, of_slice(0) + first, of_slice(slice) + first, size);
  });
}

}  // namespace plait::cpu::conv
