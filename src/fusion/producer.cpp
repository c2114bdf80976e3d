#include "fusion/producer.hpp"

#include <optional>

#include "fusion/graph.hpp"
#include "fusion/pass.hpp"
#include "runtime/long_work.hpp"

namespace plait::fusion {
namespace {

Shape channels_last_strides(const Shape& shape) {
  Shape strides = dense_strides(shape);
  for (std::size_t d = 2; d < shape.size(); ++d) strides[d] *= shape[1];
  strides[1] = 1;
  return strides;
}

/// Where the elements of `view`, which lies on a row-major storage of `shape`, are once its channels lie last. Nothing
/// if one of its dimensions runs on from places into channels, or from channels into images.
std::optional<Layout> with_channels_last(Layout view, const Shape& shape) {
  const int64_t channels = shape[1], image = numel(shape) / shape[0], places = image / channels;
  int64_t place = view.offset % places, channel = view.offset % image / places;
  view.offset = view.offset / image * image + place * channels + channel;
  for (std::size_t d = 0; d < view.rank(); ++d) {
    int64_t& stride = view.strides[d];
    const int64_t steps = view.shape[d] - 1;
    if (steps == 0 || stride % image == 0) continue;
    if (steps < 0 || stride < 0) return {};
    if (stride % places == 0) {
      stride /= places;
      channel += steps * stride;
    } else {
      place += steps * stride;
      stride *= channels;
    }
  }
  if (place >= places || channel >= channels) return {};
  return view;
}

std::unique_ptr<Pending> private_copy_of(const Array& hidden) {
  std::unique_ptr<Pending> work = new_work({Op::cast, hidden.dtype(), hidden.dtype()}, hidden.shape());
  work->inputs.emplace_back(hidden);
  work->flat = false;
  work->is_private_copy = work->prefers_channels_last = true;
  return work;
}

/// The shape in which `node` is pending, if it is best stored in the private order.
std::optional<Shape> private_shape(const Buffer& node) {
  if (!node.is_pending()) return {};
  const Pending& work = work_of(node);
  if (!work.prefers_channels_last || !work.strides.empty() || work.flat) return {};
  return work.shape;
}

/// Makes `node` a private copy, unless it is one, and returns the storage that it copies. Null if another thread has
/// filled it.
Ref<Buffer> hide(Buffer& node, const Shape& shape) {
  const Array hidden{Buffer::unfilled(node.dtype(), numel(shape), node.device()),
                     Layout(shape, channels_last_strides(shape), 0)};
  std::unique_ptr<Pending> copy = private_copy_of(hidden);
  detail::announce_long_work();
  std::unique_lock lock(graph().mutex);
  graph().pass_ended.wait(lock, [&] { return !node.is_pending() || work_of(node).busy_in != graph().era; });
  if (private_shape(node) != shape) return {};
  Pending& work = work_of(node);
  if (work.is_private_copy) return work.inputs[0].array.buffer;
  work.strides = hidden.layout.strides;
  copy->float_mode = work.float_mode;
  copy->event = work.event;
  copy->has_product = work.has_product;
  copy->cost = {.steps = 2, .inputs = 1, .bytes = static_cast<int64_t>(node.bytes())};
  assign(*hidden.buffer, work);
  attach(node, std::move(copy), &work);
  return hidden.buffer;
}

}  // namespace

Array produce(std::unique_ptr<Producer> producer, std::span<const Array* const> inputs, const ir::Result& planned) {
  std::unique_ptr<Pending> work = new_work({Op::load, planned.dtype, planned.dtype}, planned.shape);
  work->strides = planned.strides;
  work->feeds_as = producer->kernel.feeds_as;
  work->producer = std::move(producer);
  work->has_product = true;
  for (const Array* input : inputs) work->inputs.emplace_back(*input);
  return defer(std::move(work), inputs[0]->device());
}

Array in_private_order(const Array& x) {
  if (x.layout.is_contiguous()) return {x.buffer, x.shape()};
  if (!may_defer(x.numel(), x.device())) return cast(x, x.dtype());
  return defer(private_copy_of(x), x.device());
}

bool prefers_private_order(const Array& x) {
  if (!x.buffer->is_pending()) return false;
  const std::lock_guard lock(graph().mutex);
  return private_shape(*x.buffer) == x.shape() && x.is_whole();
}

Array in_any_order(const Array& x, std::uint8_t fed_by) {
  Buffer& node = *x.buffer;
  if (!node.is_pending() || x.reinterprets()) return x;
  std::unique_lock lock(graph().mutex);
  const std::optional<Shape> shape = private_shape(node);
  Ref<Buffer> hidden = shape && work_of(node).is_private_copy ? work_of(node).inputs[0].array.buffer : Ref<Buffer>();
  const bool is_fed = shape == x.shape() && x.is_whole() && (work_of(node).feeds_as & fed_by) != 0;
  lock.unlock();
  std::optional<Layout> layout = shape ? with_channels_last(x.layout, *shape) : std::nullopt;
  if (layout && !hidden) hidden = hide(node, *shape);
  if (!layout || !hidden) return x;
  if (!is_fed) evaluate(*hidden);
  return {std::move(hidden), std::move(*layout)};
}

void evaluate_in_any_order(Buffer& node) {
  std::unique_lock lock(graph().mutex);
  const std::optional<Shape> shape = private_shape(node);
  lock.unlock();
  const Ref<Buffer> hidden = shape ? hide(node, *shape) : Ref<Buffer>();
  evaluate(hidden ? *hidden : node);
}

void settle_products(const Array& x) {
  if (!x.buffer->is_pending()) return;
  std::unique_lock lock(graph().mutex);
  const bool has_product = x.buffer->is_pending() && work_of(*x.buffer).has_product;
  lock.unlock();
  if (has_product) evaluate(*x.buffer);
}

}  // namespace plait::fusion
