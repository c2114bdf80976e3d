#include "backends/gpu/region.hpp"

#include <algorithm>
#include <cstdlib>

namespace plait::gpu {

Region::Region(const Access& access, const Shape& shape) : run_(static_cast<int64_t>(element_size(access.dtype))) {
  const int64_t element = run_;
  begin_ = access.offset * element;
  end_ = begin_ + element;
  InlineVector<Repeat, 8> dimensions;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    const int64_t stride = access.strides[d] * element;
    (stride < 0 ? begin_ : end_) += stride * (shape[d] - 1);
    dimensions.push_back({shape[d], std::abs(stride)});
  }
  std::ranges::sort(dimensions, {}, &Repeat::stride);
  for (const Repeat& dimension : dimensions) add(dimension);
}

void Region::add(Repeat repeat) {
  if (repeat.stride <= run_) {
    run_ += repeat.stride * (repeat.count - 1);
  } else if (!repeats_.empty() && repeat.stride == repeats_.back().stride * repeats_.back().count) {
    repeats_.back().count *= repeat.count;
  } else {
    repeats_.push_back(repeat);
  }
}

int64_t Region::width(int64_t period) const {
  int64_t width = run_;
  for (const auto& [count, stride] : repeats_) width += stride % period * (count - 1);
  return width;
}

bool Region::may_meet(const Region& other) const {
  if (end_ <= other.begin_ || other.end_ <= begin_) return false;
  const auto keeps_apart = [&](const Repeat& repeat) {
    const int64_t period = repeat.stride;
    const int64_t shift = ((other.begin_ - begin_) % period + period) % period;
    return shift >= width(period) && shift + other.width(period) <= period;
  };
  return std::ranges::none_of(repeats_, keeps_apart) && std::ranges::none_of(other.repeats_, keeps_apart);
}

bool Region::covers(const Region& other) const {
  if (other.begin_ < begin_ || other.end_ > end_) return false;
  if (is_dense() || std::ranges::equal(repeats_, other.repeats_)) return true;
  if (repeats_.size() > 1) return false;
  const int64_t period = repeats_[0].stride;
  return (other.begin_ - begin_) % period + other.width(period) <= run_;
}

std::optional<Region> Region::joined(const Region& other) const {
  const bool are_neighbours = begin_ + run_ == other.begin_ || other.begin_ + other.run_ == begin_;
  if (!are_neighbours || !std::ranges::equal(repeats_, other.repeats_)) return std::nullopt;
  Region both(std::min(begin_, other.begin_), std::max(end_, other.end_));
  both.run_ = run_ + other.run_;
  for (const Repeat& repeat : repeats_) both.add(repeat);
  return both;
}

}  // namespace plait::gpu
