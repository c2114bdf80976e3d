// A convolution ties together an input, a weight and an output. Three bilinear maps each give one of them from the
// other two, and the gradients of each map are the other two maps.

#include <algorithm>

#include "nn/windows.hpp"
#include "primitives/kernels/convolution.hpp"

namespace plait::nn::functional {
namespace {

struct Filtering {
  Window window;
  int64_t groups;
};

// Images are `[batch, channels, rows, columns]` here, and `bias` may be undefined.
Tensor convolve(In x, In weight, In bias, const Filtering& how);
Tensor convolve_transposed(In y, In weight, In bias, const Filtering& how);
Tensor correlate(In x, In y, const Filtering& how);

/// `x` with dimension `dim` split into the groups and the channels of each.
Tensor by_group(In x, int64_t dim, int64_t groups) { return x.unflatten(dim, {groups, x.size(dim) / groups}); }

Tensor with_bias(In images, In bias) { return bias.defined() ? images + bias.unsqueeze(1).unsqueeze(2) : images; }

Tensor bias_gradient(In g) { return g.sum({0, 2, 3}); }

// The three maps, of operands that are whole and in the dtype to work in.

Tensor whole_output(In x, In weight, In bias, const Filtering& how) {
  const auto is_whole = [](const Slide& s) {
    return s.output == 1 && s.padding == 0 && s.kernel == s.input && s.extent() == s.input;
  };
  const bool prefers_linear = x.device().is_cpu() && x.dtype() == float32 && x.numel() > 0 && weight.numel() > 0;
  if (prefers_linear && how.groups == 1 && is_whole(how.window.rows) && is_whole(how.window.columns))
    return linear(x.flatten(1), weight.flatten(1), bias).view({x.size(0), weight.size(0), 1, 1});
  if (auto y = kernels::convolve(array_of(x), array_of(weight), array_or_null(bias), how.window, how.groups))
    return wrap(std::move(*y));
  const Tensor patches = by_group(windows_of(x, how.window), 1, how.groups).flatten(5).flatten(2, 4).contiguous();
  const Tensor y = matmul(by_group(weight.flatten(1), 0, how.groups), patches);
  return with_bias(y.view(output_shape({x.size(0), weight.size(0), 0, 0}, how.window)), bias);
}

Tensor whole_input(In y, In weight, In bias, const Filtering& how) {
  if (auto x = kernels::convolve_transposed(array_of(y), array_of(weight), array_or_null(bias), how.window, how.groups))
    return wrap(std::move(*x));
  const Tensor filters = by_group(weight, 0, how.groups);
  const Tensor patches = matmul(widened(filters).flatten(2).mT(), by_group(widened(y).flatten(2), 1, how.groups));
  const Shape shape = windows_shape({y.size(0), weight.size(1) * how.groups, 0, 0}, how.window);
  return with_bias(overlap_add(patches.view(shape), how.window), bias).to(y.dtype());
}

Tensor whole_weight(In x, In y, const Filtering& how) {
  if (auto weight = kernels::correlate(array_of(x), array_of(y), how.window, how.groups))
    return wrap(std::move(*weight));
  // The batch joins the places, so that one product sums over both.
  const Tensor patches = windows_of(x, how.window).movedim(0, 3).contiguous().flatten(3).flatten(0, 2);
  const Tensor outputs = y.transpose(0, 1).flatten(1);
  return matmul(by_group(outputs, 0, how.groups), by_group(patches, 0, how.groups).mT())
      .view({y.size(1), x.size(1) / how.groups, how.window.rows.kernel, how.window.columns.kernel});
}

// The same, a slab of the images at a time. A result that is made whole is left in the dtype that it was worked in.

/// The CPU rounds half precision once. A GPU keeps its fast product.
Tensor operand(In x) { return x.defined() && x.device().is_cpu() ? widened(x) : x; }

/// The slabs of the inputs or the outputs, whichever have `shape`. `given` is the images that are read.
Slabs slabs_of(const Shape& shape, std::initializer_list<const Tensor*> given, int64_t in, int64_t out,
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
  const Slabs slabs = slabs_of(shape, {&x}, x.size(1), shape[1], how.window);
  if (slabs.is_single()) return whole_output(operand(x), filters, biases, how);
  return assemble(slabs, {shape, x.dtype(), x.device()}, [&](const Slab& slab) {
    const Region region = region_of_outputs(slab, how.window);
    return whole_output(operand(region.inputs.of(x)), filters, biases, {region.window, how.groups});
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
  const Slabs slabs = slabs_of(shape, {&y}, shape[1], y.size(1), how.window);
  if (slabs.is_single()) return whole_input(operand(y), filters, biases, how);
  return assemble(slabs, {shape, y.dtype(), y.device()}, [&](const Slab& slab) {
    const Region region = region_of_inputs(slab, how.window);
    return whole_input(operand(region.outputs.of(y)), filters, biases, {region.window, how.groups});
  });
}

Tensor weight_by_places(In x, In y, const Filtering& how) {
  const Slabs slabs = slabs_of(y.shape(), {&x, &y}, x.size(1), y.size(1), how.window);
  if (slabs.is_single()) return whole_weight(operand(x), operand(y), how);
  Tensor total;
  for (int64_t i = 0; i < slabs.count(); ++i) {
    const Region region = region_of_outputs(slabs[i], how.window);
    const Tensor piece =
        whole_weight(operand(region.inputs.of(x)), operand(region.outputs.of(y)), {region.window, how.groups});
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
  const Shape shape{y.size(1), x.size(1) / how.groups, how.window.rows.kernel, how.window.columns.kernel};
  return by_channels({shape, x.dtype(), x.device()}, 0, numel(shape), how,
                     [&](const auto& cut) { return weight_by_places(x, cut(y, 1), how); });
}

Tensor convolve(In x, In weight, In bias, const Filtering& how) {
  Tensor y = find_output(x, weight, bias, how);
  const auto for_input = [how](In g, In weight) { return convolve_transposed(g, weight, {}, how); };
  const auto for_weight = [how](In g, In x) { return correlate(x, g, how); };
  record("convolution", y, wrt(x, for_input, weight), wrt(weight, for_weight, x), wrt(bias, bias_gradient));
  return y;
}

Tensor convolve_transposed(In y, In weight, In bias, const Filtering& how) {
  Tensor x = find_input(y, weight, bias, how);
  const auto for_output = [how](In g, In weight) { return convolve(g, weight, {}, how); };
  const auto for_weight = [how](In g, In y) { return correlate(g, y, how); };
  record("conv_transpose", x, wrt(y, for_output, weight), wrt(weight, for_weight, y), wrt(bias, bias_gradient));
  return x;
}

Tensor correlate(In x, In y, const Filtering& how) {
  Tensor weight = find_weight(x, y, how);
  const auto for_input = [how](In g, In y) { return convolve_transposed(y, g, {}, how); };
  const auto for_output = [how](In g, In x) { return convolve(x, g, {}, how); };
  record("correlation", weight, wrt(x, for_input, y), wrt(y, for_output, x));
  return weight;
}

void check_filters(const char* name, In x, In weight, In bias, int64_t groups, int64_t count, bool is_transposed) {
  check_same_dtype(name, x, weight);
  check_same_device(name, x, weight);
  check_not_bool(name, x.dtype());
  check_places(name, x, count);
  const char* const layout = is_transposed ? "[in, out / groups, kernel...]" : "[out, in / groups, kernel...]";
  if (weight.ndim() != count + 2)
    fail<DimensionError>("{}: weight {} is not {} with {} dimensions", name, weight.shape(), layout, count + 2);
  sizes_of(name, "the kernel's size", std::vector(weight.shape().begin() + 2, weight.shape().end()), count, 1);
  if (groups < 1) fail<ValueError>("{}: groups must be positive, not {}", name, groups);
  if (weight.size(0) < groups || weight.size(0) % groups != 0)
    fail<ShapeError>("{}: weight {} is {}, and its first size cannot be split into {} groups", name, weight.shape(),
                     layout, groups);
  const int64_t in = is_transposed ? weight.size(0) : weight.size(1) * groups;
  const int64_t out = is_transposed ? weight.size(1) * groups : weight.size(0);
  if (x.size(-count - 1) != in)
    fail<ShapeError>("{}: input {} has {} channels, but weight {} is {} and with groups={} takes {}", name, x.shape(),
                     x.size(-count - 1), weight.shape(), layout, groups, in);
  // PyTorch's result would have no channels either, whatever the weight and the bias have.
  if (in == 0) fail<ShapeError>("{}: input {} has no channels; only the batch may be empty", name, x.shape());
  if (!bias.defined()) return;
  check_same_dtype(name, x, bias);
  check_same_device(name, x, bias);
  if (bias.shape() != Shape{out})
    fail<ShapeError>("{}: bias {} is not one number for each of {} output channels", name, bias.shape(), out);
}

/// Calls `map` on operands that have `count` dimensions of places, and that may lack the batch.
Tensor as_images(decltype(convolve)& map, In x, In weight, In bias, const Filtering& how, int64_t count) {
  // Half precision is rounded once, also where a bias follows a GPU's product.
  const DType working = !x.device().is_cpu() && bias.defined() ? working_type(x.dtype()) : x.dtype();
  const auto image = [&](In given) { return (count == 1 ? given.unsqueeze(-2) : given).to(working); };
  const bool has_batch = x.ndim() == count + 2;
  Tensor y = map(image(has_batch ? x : x.unsqueeze(0)), image(weight), bias.defined() ? bias.to(working) : bias, how);
  if (count == 1) y = y.squeeze(-2);
  return standalone((has_batch ? y : y.squeeze(0)).to(x.dtype()));
}

Tensor convolution(const char* name, In x, In weight, const ConvOptions& options, int64_t count) {
  if (is_autocasting()) return autocast(kLower, convolution, name, x, weight, options, count);
  check_filters(name, x, weight, options.bias, options.groups, count, false);
  const Shape stride = sizes_of(name, "stride", options.stride, count, 1);
  const Shape padding = sizes_of(name, "padding", options.padding.sizes(), count, 0);
  const Shape dilation = sizes_of(name, "dilation", options.dilation, count, 1);
  const std::string_view mode = options.padding_mode;
  if (mode != "zeros" && mode != "reflect" && mode != "replicate" && mode != "circular")
    fail<ValueError>(R"({}: padding_mode must be "zeros", "reflect", "replicate" or "circular", not "{}")", name, mode);

  Window window;
  Shape widths;
  for (int64_t d = count - 1; d >= 0; --d) {
    Slide& slide = d == count - 1 ? window.columns : window.rows;
    slide = {x.size(d - count), 0, weight.size(d - count), stride[d], dilation[d], padding[d]};
    int64_t added = 2 * padding[d];
    if (options.padding.is_same()) {
      if (stride[d] != 1) fail<ValueError>(R"({}: padding "same" needs stride 1, not {})", name, stride);
      added = slide.extent() - 1;
      slide.padding = added / 2;
    }
    if (slide.input + added < slide.extent())
      fail<ShapeError>("{}: the kernel of weight {} spans {} places, but input {} has {} with its padding", name,
                       weight.shape(), slide.extent(), x.shape(), slide.input + added);
    slide.output = (slide.input + added - slide.extent()) / slide.stride + 1;
    if (mode == "zeros") continue;
    widths.push_back(slide.padding);
    widths.push_back(added - slide.padding);
    slide.input += added;
    slide.padding = 0;
  }
  check_shape(name, output_shape({x.ndim() == count + 2 ? x.size(0) : 1, weight.size(0), 0, 0}, window));
  return as_images(convolve, mode == "zeros" ? x : pad(x, widths, {.mode = mode}), weight, options.bias,
                   {window, options.groups}, count);
}

}  // namespace

Padding::Padding(std::string_view name) : is_same_(name == "same") {
  if (name != "same" && name != "valid")
    fail<ValueError>(R"(convolution: padding must be a size, "valid" or "same", not "{}")", name);
}

Tensor conv1d(In x, In weight, const ConvOptions& options) { return convolution("conv1d", x, weight, options, 1); }
Tensor conv2d(In x, In weight, const ConvOptions& options) { return convolution("conv2d", x, weight, options, 2); }

Tensor conv_transpose2d(In x, In weight, const ConvTransposeOptions& options) {
  if (is_autocasting()) return autocast(kLower, conv_transpose2d, x, weight, options);
  constexpr const char* kName = "conv_transpose2d";
  check_filters(kName, x, weight, options.bias, options.groups, 2, true);
  const Shape stride = sizes_of(kName, "stride", options.stride, 2, 1);
  const Shape padding = sizes_of(kName, "padding", options.padding, 2, 0);
  const Shape extra = sizes_of(kName, "output_padding", options.output_padding, 2, 0);
  const Shape dilation = sizes_of(kName, "dilation", options.dilation, 2, 1);
  const auto slide_of = [&](int64_t d) {
    if (extra[d] >= std::max(stride[d], dilation[d]))
      fail<ValueError>("{}: output_padding {} must be less than stride {} or dilation {}", kName, extra, stride,
                       dilation);
    check_shape(kName, {x.size(d - 2), stride[d]});
    Slide slide{0, x.size(d - 2), weight.size(d - 2), stride[d], dilation[d], padding[d]};
    slide.input = slide.span() - 2 * padding[d] + extra[d];
    if (slide.input < 1)
      fail<ShapeError>("{}: padding {} leaves nothing of the result for input {} and weight {}", kName, padding,
                       x.shape(), weight.shape());
    return slide;
  };
  const Window window{slide_of(0), slide_of(1)};
  check_shape(kName, input_shape({x.ndim() == 4 ? x.size(0) : 1, weight.size(1) * options.groups, 0, 0}, window));
  return as_images(convolve_transposed, x, weight, options.bias, {window, options.groups}, 2);
}

}  // namespace plait::nn::functional
