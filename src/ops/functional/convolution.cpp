#include "primitives/images/convolution.hpp"

#include <plait/nn/convolution.hpp>
#include <plait/nn/padding.hpp>

#include "ops/functional/places.hpp"
#include "primitives/images/windows.hpp"

namespace plait::nn::functional {
namespace {

using Slides = InlineVector<Slide, 3>;

void check_filters(const char* name, In x, In weight, In bias, int64_t groups, int64_t count, bool is_transposed) {
  check_alike(name, x, weight);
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
  check_alike(name, x, bias);
  if (bias.shape() != Shape{out})
    fail<ShapeError>("{}: bias {} is not one number for each of {} output channels", name, bias.shape(), out);
}

bool is_untouched(const Slide& s) { return s.kernel == 1 && s.stride == 1 && s.padding == 0 && s.input == s.output; }

/// A convolution over any dimensions of places, as the one of images or volumes that the primitives take.
class Recast {
 public:
  Recast(const char* name, const Slides& slides, int64_t groups, In x)
      : name_(name), given_(slides), has_batch_(x.ndim() == std::ssize(slides) + 2) {
    const auto joined = [](const Slide& a, const Slide& b) { return Slide{a.input * b.input, a.input * b.input}; };
    if (slides.size() == 1) {
      how_ = {{{}, slides[0]}, groups};
    } else if (slides.size() == 2) {
      how_ = {{slides[0], slides[1]}, groups};
    } else if (is_untouched(slides[0]) && is_untouched(slides[1])) {
      how_ = {{joined(slides[0], slides[1]), slides[2]}, groups};
    } else if (is_untouched(slides[1]) && is_untouched(slides[2])) {
      how_ = {{slides[0], joined(slides[1], slides[2])}, groups};
    } else {
      how_ = {{slides[1], slides[2]}, groups, slides[0]};
    }
  }

  Tensor output(In x, In weight, In bias) const {
    check_shape(name_, own_shape({has_batch_ ? x.size(0) : 1, weight.size(0)}, &Slide::output));
    return restored(convolve(images(x, &Slide::input), recast(weight, &Slide::kernel), bias, how_), &Slide::output);
  }

  Tensor input(In y, In weight, In bias) const {
    check_shape(name_, own_shape({has_batch_ ? y.size(0) : 1, weight.size(1) * how_.groups}, &Slide::input));
    return restored(convolve_transposed(images(y, &Slide::output), recast(weight, &Slide::kernel), bias, how_),
                    &Slide::input);
  }

  Tensor weight(In x, In y) const {
    return standalone(
        with_own_places(correlate(images(x, &Slide::input), images(y, &Slide::output), how_), &Slide::kernel));
  }

  /// The `leading` sizes, followed by this size of each slide that was given.
  Shape own_shape(Shape leading, int64_t Slide::*size) const {
    for (const Slide& slide : given_) leading.push_back(slide.*size);
    return leading;
  }

 private:
  bool keeps_rank() const { return given_.size() == (how_.depth ? 3 : 2); }

  Tensor recast(In x, int64_t Slide::*size) const {
    return keeps_rank() ? x : x.reshape(how_.shape({x.size(0), x.size(1)}, size));
  }
  Tensor images(In x, int64_t Slide::*size) const { return recast(has_batch_ ? x : x.unsqueeze(0), size); }

  Tensor with_own_places(Tensor y, int64_t Slide::*size) const {
    return keeps_rank() ? std::move(y) : y.reshape(own_shape({y.size(0), y.size(1)}, size));
  }
  Tensor restored(Tensor y, int64_t Slide::*size) const {
    y = with_own_places(std::move(y), size);
    return standalone(has_batch_ ? std::move(y) : y.squeeze(0));
  }

  const char* name_;
  Slides given_;
  bool has_batch_;
  Filtering how_{};
};

/// The slides over `x`, and the places that padding adds along each.
std::pair<Slides, Shape> slides_over(const char* name, In x, In weight, const ConvOptions& options, int64_t count) {
  check_filters(name, x, weight, options.bias, options.groups, count, false);
  const Shape stride = sizes_of(name, "stride", options.stride, count, 1);
  const Shape padding = sizes_of(name, "padding", options.padding.sizes(), count, 0);
  const Shape dilation = sizes_of(name, "dilation", options.dilation, count, 1);
  Slides slides;
  Shape additions;
  for (int64_t d = 0; d < count; ++d) {
    Slide slide{x.size(d - count), 0, weight.size(d - count), stride[d], dilation[d], padding[d]};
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
    slides.push_back(slide);
    additions.push_back(added);
  }
  return {slides, additions};
}

Tensor convolution(const char* name, In x, In weight, const ConvOptions& options, int64_t count) {
  if (is_autocasting()) return autocast(kLower, convolution, name, x, weight, options, count);
  auto [slides, added] = slides_over(name, x, weight, options, count);
  const std::string_view mode = options.padding_mode;
  if (mode == "zeros") return Recast(name, slides, options.groups, x).output(x, weight, options.bias);
  if (mode != "reflect" && mode != "replicate" && mode != "circular")
    fail<ValueError>(R"({}: padding_mode must be "zeros", "reflect", "replicate" or "circular", not "{}")", name, mode);
  Shape widths;
  for (int64_t d = count - 1; d >= 0; --d) {
    widths.push_back(slides[d].padding);
    widths.push_back(added[d] - slides[d].padding);
    slides[d].input += added[d];
    slides[d].padding = 0;
  }
  const Tensor padded = pad(x, widths, {.mode = mode});
  return Recast(name, slides, options.groups, x).output(padded, weight, options.bias);
}

Tensor transposed_convolution(const char* name, In x, In weight, const ConvTransposeOptions& options, int64_t count) {
  if (is_autocasting()) return autocast(kLower, transposed_convolution, name, x, weight, options, count);
  check_filters(name, x, weight, options.bias, options.groups, count, true);
  const Shape stride = sizes_of(name, "stride", options.stride, count, 1);
  const Shape padding = sizes_of(name, "padding", options.padding, count, 0);
  const Shape extra = sizes_of(name, "output_padding", options.output_padding, count, 0);
  const Shape dilation = sizes_of(name, "dilation", options.dilation, count, 1);
  Slides slides;
  for (int64_t d = 0; d < count; ++d) {
    if (extra[d] >= std::max(stride[d], dilation[d]))
      fail<ValueError>("{}: output_padding {} must be less than stride {} or dilation {}", name, extra, stride,
                       dilation);
    check_shape(name, {x.size(d - count), stride[d]});
    Slide slide{0, x.size(d - count), weight.size(d - count), stride[d], dilation[d], padding[d]};
    slide.input = slide.span() - 2 * padding[d] + extra[d];
    if (slide.input < 1)
      fail<ShapeError>("{}: padding {} leaves nothing of the result for input {} and weight {}", name, padding,
                       x.shape(), weight.shape());
    slides.push_back(slide);
  }
  return Recast(name, slides, options.groups, x).input(x, weight, options.bias);
}

/// Stands for a tensor of which only the shape is known, and takes no memory.
Tensor placeholder(const char* name, const Shape& shape, In like) {
  check_shape(name, shape);
  return like.new_empty({}).expand(shape);
}

/// The convolution of `x` by `weight`, whose result must be like `y`.
Recast leading_to(const char* name, In y, In x, In weight, const ConvGradientOptions& options) {
  const int64_t count = weight.ndim() - 2;
  if (count < 1 || count > 3)
    fail<DimensionError>("{}: weight {} must have 3, 4 or 5 dimensions", name, weight.shape());
  const ConvOptions forward{{}, options.stride, options.padding, options.dilation, options.groups};
  Recast recast(name, slides_over(name, x, weight, forward, count).first, options.groups, x);
  const Shape expected = recast.own_shape(
      x.ndim() == count + 2 ? Shape{x.size(0), weight.size(0)} : Shape{weight.size(0)}, &Slide::output);
  check_alike(name, x, y);
  if (y.shape() != expected)
    fail<ShapeError>("{}: for input {} and weight {}, grad_output must have shape {}, not {}", name, x.shape(),
                     weight.shape(), expected, y.shape());
  return recast;
}

}  // namespace

Padding::Padding(std::string_view name) : is_same_(name == "same") {
  if (name != "same" && name != "valid")
    fail<ValueError>(R"(convolution: padding must be a size, "valid" or "same", not "{}")", name);
}

Tensor conv1d(In x, In weight, const ConvOptions& options) { return convolution("conv1d", x, weight, options, 1); }
Tensor conv2d(In x, In weight, const ConvOptions& options) { return convolution("conv2d", x, weight, options, 2); }
Tensor conv3d(In x, In weight, const ConvOptions& options) { return convolution("conv3d", x, weight, options, 3); }

Tensor conv_transpose1d(In x, In weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose1d", x, weight, options, 1);
}

Tensor conv_transpose2d(In x, In weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose2d", x, weight, options, 2);
}

Tensor conv_transpose3d(In x, In weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose3d", x, weight, options, 3);
}

Tensor conv_tbc(In x, In weight, In bias, int64_t pad) {
  check_rank("conv_tbc", "input", x, 3);
  check_rank("conv_tbc", "weight", weight, 3);
  const Tensor y = convolution("conv_tbc", x.permute({1, 2, 0}), weight.permute({2, 1, 0}), {bias, 1, pad}, 1);
  return standalone(y.permute({2, 0, 1}).contiguous());
}

Tensor conv_input_gradient(const Shape& input_size, In weight, In grad_output, const ConvGradientOptions& options) {
  constexpr const char* kName = "conv_input_gradient";
  const NoAutocast no_autocast;
  return leading_to(kName, grad_output, placeholder(kName, input_size, weight), weight, options)
      .input(grad_output, weight, {});
}

Tensor conv_weight_gradient(In x, const Shape& weight_size, In grad_output, const ConvGradientOptions& options) {
  constexpr const char* kName = "conv_weight_gradient";
  const NoAutocast no_autocast;
  return leading_to(kName, grad_output, x, placeholder(kName, weight_size, x), options).weight(x, grad_output);
}

}  // namespace plait::nn::functional
