#include <algorithm>
#include <cstring>

#include "backends/cpu/interpreter/reduce.hpp"

namespace plait::cpu {
namespace {

void cast(const Kernels& loops, std::byte* out, DType to, const std::byte* in, DType from, int64_t count) {
  if (from == to) {
    std::memcpy(out, in, count * element_size(to));
    return;
  }
  const DType next = loops.next_conversion(from, to);
  if (next == to) return loops.convert[from][to](out, in, nullptr, count);
  Constant between[kBlock];
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t piece = std::min(kBlock, count - done);
    loops.convert[from][next](between, in + done * element_size(from), nullptr, piece);
    cast(loops, out + done * element_size(to), to, reinterpret_cast<std::byte*>(between), next, piece);
  }
}

}  // namespace

Results::Results(const Plan& plan, int64_t outputs, int64_t chunks)
    : plan_(plan),
      outputs_(outputs),
      chunks_(chunks),
      memory_(chunks > 1 ? Accumulators::bytes(plan, outputs * chunks) : 0),
      kept_(plan, outputs * chunks, memory_.data()) {}

void Results::put(const Accumulators& from, int64_t index, int64_t count, int64_t chunk, int64_t output) const {
  if (chunks_ == 1) return store(from, index, count, output);
  for (std::size_t i = 0; i < plan_.folded.size(); ++i) {
    const Folded source = from.at(i, index);
    const Folded target = kept_.at(i, chunk * outputs_ + output);
    std::memcpy(target.values, source.values, count * element_size(from.dtype(i)));
    if (is_arg(from.kind(i))) std::copy_n(source.places, count, target.places);
  }
}

void Results::finish() const {
  if (chunks_ == 1) return;
  for (int64_t gap = 1; gap < chunks_; gap *= 2)
    for (int64_t chunk = 0; chunk + gap < chunks_; chunk += 2 * gap)
      kept_.merge(chunk * outputs_, (chunk + gap) * outputs_, outputs_);
  store(kept_, 0, outputs_, 0);
}

void Results::store(const Accumulators& from, int64_t index, int64_t count, int64_t output) const {
  for (std::size_t i = 0; i < plan_.folded.size(); ++i) {
    const Reduction& reduction = plan_.program.reductions[i];
    const Folded source = from.at(i, index);
    std::byte* target = static_cast<std::byte*>(reduction.memory) + output * element_size(reduction.dtype);
    if (is_arg(reduction.kind)) {
      std::memcpy(target, source.places, count * sizeof(int64_t));
    } else {
      cast(plan_.loops, target, reduction.dtype, source.values, from.dtype(i), count);
    }
  }
}

}  // namespace plait::cpu
