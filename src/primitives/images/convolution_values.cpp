#include "primitives/images/convolution_values.hpp"

#include <algorithm>

#include "ir/descriptors/convolution.hpp"
#include "primitives/arithmetic/product.hpp"
#include "primitives/images/windows.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/support/inference.hpp"

namespace plait {
namespace {

kernels::Work filtering_work(In images, const Shape& weight, const Window& window) {
  return {static_cast<double>(images.size(0)) * window.outputs() * numel(weight) / kernels::kMultiplicationsPerElement};
}

bool covers_input(const Window& window) {
  const auto is_whole = [](const Slide& s) {
    return s.output == 1 && s.padding == 0 && s.kernel == s.input && s.extent() == s.input;
  };
  return is_whole(window.rows) && is_whole(window.columns);
}

/// A single window of the whole input is a linear layer, where that is quicker.
std::optional<Tensor> output_of_one_place(In x, In weight, In bias) {
  if (!x.device().is_cpu() || x.dtype() != float32 || x.numel() == 0 || weight.numel() == 0) return {};
  const Tensor y = unrecorded([&] { return affine_map(x.flatten(1), weight.flatten(1), bias); });
  return wrap(array_of(y).with_layout(Layout::dense({x.size(0), weight.size(0), 1, 1})));
}

// The three maps, of operands that are whole and in the dtype to work in.

struct WholeOutput : Filtering {
  Shape shape_for(In x, In weight) const { return output_shape({x.size(0), weight.size(0), 0, 0}, window); }

  std::optional<Tensor> kernel(In x, In weight, In bias) const {
    if (groups == 1 && covers_input(window))
      if (std::optional<Tensor> y = output_of_one_place(x, weight, bias)) return y;
    return wrap_found(
        kernels::ask(ir::Convolution{window, groups}, {&array_of(x), &array_of(weight), array_or_null(bias)})
            .result({shape_for(x, weight), x.dtype()}, filtering_work(x, weight.shape(), window)));
  }

  Tensor twin(In x, In weight, In bias) const {
    const Tensor patches = by_group(windows_of(x, window), 1, groups).flatten(5).flatten(2, 4).contiguous();
    return with_bias(matmul(by_group(weight.flatten(1), 0, groups), patches).view(shape_for(x, weight)), bias);
  }
};

struct WholeInput : Filtering {
  Shape shape_for(In y, In weight) const { return input_shape({y.size(0), weight.size(1) * groups, 0, 0}, window); }

  std::optional<Tensor> kernel(In y, In weight, In bias) const {
    return wrap_found(
        kernels::ask(ir::TransposedConvolution{window, groups}, {&array_of(y), &array_of(weight), array_or_null(bias)})
            .result({shape_for(y, weight), y.dtype()}, filtering_work(y, weight.shape(), window)));
  }

  Tensor twin(In y, In weight, In bias) const {
    const Tensor filters = by_group(weight, 0, groups);
    const Tensor patches = matmul(widened(filters).flatten(2).mT(), by_group(widened(y).flatten(2), 1, groups));
    return with_bias(overlap_add(patches.view(windows_shape(shape_for(y, weight), window)), window), bias)
        .to(y.dtype());
  }
};

struct WholeWeight : Filtering {
  std::optional<Tensor> kernel(In x, In y) const {
    const Shape shape = weight_shape(x, y, *this);
    return wrap_found(kernels::ask(ir::Correlation{window, groups}, {&array_of(x), &array_of(y)})
                          .result({shape, x.dtype()}, filtering_work(x, shape, window)));
  }

  Tensor twin(In x, In y) const {
    // The batch joins the places, so that one product sums over both.
    const Tensor patches = windows_of(x, window).movedim(0, 3).contiguous().flatten(3).flatten(0, 2);
    const Tensor outputs = y.transpose(0, 1).flatten(1);
    return matmul(by_group(outputs, 0, groups), by_group(patches, 0, groups).mT()).view(weight_shape(x, y, *this));
  }
};

// The same, a slab of the images at a time. A result that is made whole is left in the dtype that it was worked in.

/// The slabs of the inputs or the outputs, whichever have `shape`. `given` is the images that are read.
Slabs filtering_slabs(const Shape& shape, std::initializer_list<const Tensor*> given, int64_t in, int64_t out,
                      const Window& window) {
  const Tensor& x = **given.begin();
  const double batch = static_cast<double>(shape[0]) * static_cast<double>(element_size(working_type(x.dtype())));
  const double inputs = batch * static_cast<double>(in) * static_cast<double>(window.inputs());
  const double places = batch * static_cast<double>(window.outputs());
  double bytes = 2 * inputs + places * static_cast<double>(out);
  if (working_type(x.dtype()) != float32) bytes += places * static_cast<double>(in * window.taps());
  // The kernels write float32 straight into the result, so only a large copy of an operand is worth avoiding.
  if (x.dtype() == float32 &&
      std::ranges::none_of(given, [](const Tensor* images) { return is_costly_to_copy(*images); }))
    bytes = 0;
  return {shape, {0, 2, 3}, bytes, x.device()};
}

/// `operand(weight)`, dense for all the slabs that read it.
Tensor shared_weight(In weight) { return operand(weight.contiguous()); }

Tensor output_by_places(In x, In weight, In bias, const Filtering& how) {
  const Shape shape = output_shape({x.size(0), weight.size(0), 0, 0}, how.window);
  const Tensor filters = shared_weight(weight), biases = operand(bias);
  const Slabs slabs = filtering_slabs(shape, {&x}, x.size(1), shape[1], how.window);
  if (slabs.is_single()) return compute(WholeOutput{how}, operand(x), filters, biases);
  return assemble(slabs, {shape, x.dtype(), x.device()}, [&](const Slab& slab) {
    const Region region = region_of_outputs(slab, how.window);
    return compute(WholeOutput{{region.window, how.groups}}, operand(region.inputs.of(x)), filters, biases);
  });
}

Tensor input_by_places(In y, In weight, In bias, const Filtering& how) {
  const Tensor grouped = by_group(weight, 0, how.groups);
  // Into very few channels, patches of the input are far smaller than those of the output.
  const bool is_stem = grouped.size(2) < 8 && grouped.size(1) > 4 * grouped.size(2);
  // Otherwise most taps of the mirrored windows would lie in padding.
  const bool keeps_size = 2 * how.window.outputs() > how.window.inputs();
  if (how.window.has_unit_stride() && keeps_size && !is_stem) {
    const Tensor mirrored = grouped.transpose(1, 2).flip({3, 4}).contiguous().flatten(0, 1);
    return output_by_places(y, mirrored, bias, {how.window.reversed(), how.groups});
  }
  const Shape shape = input_shape({y.size(0), weight.size(1) * how.groups, 0, 0}, how.window);
  const Tensor filters = shared_weight(weight), biases = operand(bias);
  const Slabs slabs = filtering_slabs(shape, {&y}, shape[1], y.size(1), how.window);
  if (slabs.is_single()) return compute(WholeInput{how}, operand(y), filters, biases);
  return assemble(slabs, {shape, y.dtype(), y.device()}, [&](const Slab& slab) {
    const Region region = region_of_inputs(slab, how.window);
    return compute(WholeInput{{region.window, how.groups}}, operand(region.outputs.of(y)), filters, biases);
  });
}

Tensor weight_by_places(In x, In y, const Filtering& how) {
  const Slabs slabs = filtering_slabs(y.shape(), {&x, &y}, x.size(1), y.size(1), how.window);
  if (slabs.is_single()) return compute(WholeWeight{how}, operand(x), operand(y));
  Tensor total;
  for (int64_t i = 0; i < slabs.count(); ++i) {
    const Region region = region_of_outputs(slabs[i], how.window);
    const Tensor piece =
        compute(WholeWeight{{region.window, how.groups}}, operand(region.inputs.of(x)), operand(region.outputs.of(y)));
    total = i == 0 ? piece : total.add_(piece);
  }
  return total;
}

// The same, a few channels of the result at a time if the copies that are made of the weight would be large.

/// The result has them along `dim`. `piece(cut)` gives some, where `cut(x, along)` is the same channels of an operand.
template <class Piece>
Tensor by_channels(const Blueprint& result, int64_t dim, int64_t weights, const Filtering& how, const Piece& piece) {
  const double bytes = static_cast<double>(weights) * static_cast<double>(element_size(working_type(result.dtype)));
  const bool is_large = how.groups == 1 && (is_half(result.dtype) || bytes > 2 * Slabs::kMostWhole);
  if (!is_large) return unrecorded([&] { return piece([](In x, int64_t) { return x; }).to(result.dtype); });
  return assemble({result.shape, dim, bytes, result.device}, result, [&](const Slab& slab) {
    return piece([&](In x, int64_t along) {
      return x.defined() && slab.cuts(dim) ? x.narrow(along, slab.first[dim], slab.sizes[dim]) : x;
    });
  });
}

}  // namespace

std::optional<Tensor> find_output_by_pixels(In x, In weight, In bias, const Filtering& how) {
  if (how.groups == 1 && covers_input(how.window)) return output_of_one_place(x, weight, bias);
  const auto ask = [&](const Array& images) {
    return kernels::ask(ir::PixelConvolution{how.window, how.groups, is_inference(x, weight, bias)},
                        {&images, &array_of(weight), array_or_null(bias)});
  };
  const auto offer = ask(array_of(x));
  if (!offer) return {};
  const Shape shape = output_shape({x.size(0), weight.size(0), 0, 0}, how.window);
  ir::Result planned{shape, x.dtype()};
  if (how.window.outputs() > 1) planned.strides = {how.window.outputs() * shape[1], 1, shape[3] * shape[1], shape[1]};
  const kernels::Work work{filtering_work(x, weight.shape(), how.window).elements, "convolution"};
  const Array images = fusion::in_any_order(array_of(x), offer.fed_by());
  const bool is_private = images.buffer != array_of(x).buffer;
  return wrap(fusion::in_private_order(
      kernels::granted(work.operation, ask(images).pending_result(std::move(planned), work, is_private))));
}

Tensor find_output(In x, In weight, In bias, const Filtering& how) {
  const Blueprint y{output_shape({x.size(0), weight.size(0), 0, 0}, how.window), x.dtype(), x.device()};
  return by_channels(y, 1, weight.numel(), how,
                     [&](const auto& cut) { return output_by_places(x, cut(weight, 0), cut(bias, 0), how); });
}

Tensor find_input(In y, In weight, In bias, const Filtering& how) {
  const Blueprint x{input_shape({y.size(0), weight.size(1) * how.groups, 0, 0}, how.window), y.dtype(), y.device()};
  return by_channels(x, 1, weight.numel(), how,
                     [&](const auto& cut) { return input_by_places(y, cut(weight, 1), cut(bias, 0), how); });
}

Tensor find_weight(In x, In y, const Filtering& how) {
  const Shape shape = weight_shape(x, y, how);
  return by_channels({shape, x.dtype(), x.device()}, 0, numel(shape), how,
                     [&](const auto& cut) { return weight_by_places(x, cut(y, 1), how); });
}

}  // namespace plait
