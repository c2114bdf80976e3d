#include "primitives/kernels/pool.hpp"

#include "ir/descriptors/pool.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {
namespace {

Shape pooled_shape(const Array& x, const Window& window, bool is_adjoint) {
  const auto size = is_adjoint ? &Slide::input : &Slide::output;
  return ending_in(x.shape(), {window.rows.*size, window.columns.*size});
}

Work pooling_work(const Shape& outputs, const Window& window) {
  return {static_cast<double>(numel(outputs)) * window.taps()};
}

}  // namespace

std::optional<std::array<Array, 2>> window_maxima(const Array& x, const Window& window, bool finds_taps) {
  const Shape shape = pooled_shape(x, window, false);
  return ask(ir::WindowMaxima{window, finds_taps}, {&x})
      .results<2>({{{shape, x.dtype()}, {shape, int32}}}, pooling_work(shape, window));
}

bool takes_maxima_gradient(const Array& y, const Array& taps, const Window& window) {
  return static_cast<bool>(ask(ir::WindowMaximaGradient{window}, {&y, &taps}));
}

std::optional<Array> maxima_gradient(const Array& y, const Array& taps, const Window& window) {
  return ask(ir::WindowMaximaGradient{window}, {&y, &taps})
      .result({pooled_shape(y, window, true), compute_type(y.dtype())});
}

std::optional<Array> window_sums(const Array& x, const Window& window, bool is_adjoint) {
  const Shape shape = pooled_shape(x, window, is_adjoint);
  return ask(ir::WindowSums{window, is_adjoint}, {&x})
      .result({shape, compute_type(x.dtype())}, pooling_work(is_adjoint ? x.shape() : shape, window));
}

bool takes_box_sums(const Array& x, const Boxes& boxes) {
  return boxes.outputs() > 0 && ask(ir::BoxSums{&boxes, false}, {&x});
}

std::optional<Array> box_sums(const Array& x, const Boxes& boxes, bool is_adjoint) {
  const Shape shape = is_adjoint ? ending_in(x.shape(), {boxes.height, boxes.width})
                                 : ending_in(x.shape(), {std::ssize(boxes.rows), std::ssize(boxes.columns)});
  return ask(ir::BoxSums{&boxes, is_adjoint}, {&x}).result({shape, compute_type(x.dtype())});
}

}  // namespace plait::kernels
