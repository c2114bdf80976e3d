#include "ops/functional/places.hpp"

#include <algorithm>

namespace plait::nn::functional {

Shape sizes_of(const char* operation, const char* what, const Dims& given, int64_t count, int64_t least) {
  if (given.size() != 1 && std::ssize(given) != count)
    fail<ValueError>("{}: {} must be one number, or one for each of {} dimensions, not {}", operation, what, count,
                     given);
  if (std::any_of(given.begin(), given.end(), [least](int64_t size) { return size < least || size > INT32_MAX; }))
    fail<ValueError>("{}: {} must be between {} and {}, not {}", operation, what, least, INT32_MAX, given);
  Shape sizes(given.begin(), given.end());
  sizes.resize(count, given[0]);
  return sizes;
}

void check_places(const char* operation, In x, int64_t count) {
  const char* const places = count == 1 ? "length" : count == 2 ? "height, width" : "depth, height, width";
  if (x.ndim() != count + 1 && x.ndim() != count + 2)
    fail<DimensionError>("{}: input {} is neither [batch, channels, {}] nor [channels, {}]", operation, x.shape(),
                         places, places);
  if (std::find(x.shape().end() - count, x.shape().end(), 0) != x.shape().end())
    fail<ShapeError>("{}: input {} has no places; only the batch may be empty", operation, x.shape());
}

}  // namespace plait::nn::functional
