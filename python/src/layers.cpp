// What the Python layers take from the C++ ones: their starting tensors, and what they compute beyond one function.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <plait/nn/layers.hpp>
#include <plait/nn/multihead_attention.hpp>
#include <plait/ops/statistics.hpp>

#include "autograd/record.hpp"
#include "define.hpp"
#include "nn/shared.hpp"
#include "ops/functional/normalization.hpp"

#define PLAIT_PLACEMENT Maybe<Device> device, Maybe<DType> dtype

namespace plait::python {
namespace {

using TensorsByName = nb::typed<nb::dict, std::string, Tensor>;

TensorsByName tensors_of(const nn::Module& layer) {
  nb::dict tensors;
  for (const auto& [name, tensor] : layer.state_dict()) tensors[name.c_str()] = tensor;
  return tensors;
}

Tensor or_undefined(Maybe<Tensor> x) { return x.value_or(Tensor()); }

void bind_starting_tensors(nb::module_& module) {
  module.def("linear", [](Dim in, Dim out, bool bias, PLAIT_PLACEMENT) {
    return tensors_of(nn::Linear(in, out, {bias, dtype, device}));
  });
  module.def("bilinear", [](Dim in1, Dim in2, Dim out, bool bias, PLAIT_PLACEMENT) {
    return tensors_of(nn::Bilinear(in1, in2, out, {bias, dtype, device}));
  });
  module.def("embedding", [](Dim count, Dim width, Maybe<std::int64_t> padding, PLAIT_PLACEMENT) {
    return tensors_of(nn::Embedding(count, width, {.padding_idx = padding, .dtype = dtype, .device = device}));
  });
  module.def("convolution",
             [](int places, Dim in, Dim out, const Dims& kernel, Dim groups, bool bias, PLAIT_PLACEMENT) {
               const nn::ConvOptions options{.groups = groups, .bias = bias, .dtype = dtype, .device = device};
               if (places == 1) return tensors_of(nn::Conv1d(in, out, kernel, options));
               return places == 2 ? tensors_of(nn::Conv2d(in, out, kernel, options))
                                  : tensors_of(nn::Conv3d(in, out, kernel, options));
             });
  module.def("transposed_convolution",
             [](int places, Dim in, Dim out, const Dims& kernel, Dim groups, bool bias, PLAIT_PLACEMENT) {
               const nn::ConvTransposeOptions options{.groups = groups, .bias = bias, .dtype = dtype, .device = device};
               if (places == 1) return tensors_of(nn::ConvTranspose1d(in, out, kernel, options));
               return places == 2 ? tensors_of(nn::ConvTranspose2d(in, out, kernel, options))
                                  : tensors_of(nn::ConvTranspose3d(in, out, kernel, options));
             });
  module.def("layer_norm", [](const Dims& shape, bool affine, bool bias, PLAIT_PLACEMENT) {
    return tensors_of(
        nn::LayerNorm(shape, {.elementwise_affine = affine, .bias = bias, .dtype = dtype, .device = device}));
  });
  module.def("rms_norm", [](const Dims& shape, bool affine, PLAIT_PLACEMENT) {
    return tensors_of(nn::RMSNorm(shape, {{}, affine, dtype, device}));
  });
  module.def("group_norm", [](Dim groups, Dim channels, bool affine, bool bias, PLAIT_PLACEMENT) {
    return tensors_of(
        nn::GroupNorm(groups, channels, {.affine = affine, .bias = bias, .dtype = dtype, .device = device}));
  });
  module.def("batch_norm", [](Dim features, bool affine, bool tracks, bool bias, PLAIT_PLACEMENT) {
    return tensors_of(nn::BatchNorm1d(
        features, {.affine = affine, .track_running_stats = tracks, .bias = bias, .dtype = dtype, .device = device}));
  });
  module.def("attention", [](Dim width, Dim heads, bool bias, bool add_bias_kv, Dim kdim, Dim vdim, PLAIT_PLACEMENT) {
    return tensors_of(nn::MultiheadAttention(
        width, heads,
        {.bias = bias, .add_bias_kv = add_bias_kv, .kdim = kdim, .vdim = vdim, .dtype = dtype, .device = device}));
  });
}

/// Each gives the result, the mean and the variance.
void bind_measuring_norms(nb::module_& module) {
  using namespace nn::functional;
  const nb::call_guard<MayReleaseGil> guard;
  const auto optional = nb::arg().none();
  static constexpr auto given = [](Maybe<Tensor> x) { return x.value_or(Tensor()); };
  static constexpr auto with_moments = [](auto norm, const auto&... arguments) {
    Moments moments;
    const Tensor y = norm(arguments..., &moments);
    return std::tuple(y, moments.mean, moments.variance);
  };
  module.def(
      "layer_norm_and_moments",
      [](In x, const Shape& shape, Maybe<Tensor> weight, Maybe<Tensor> bias, double eps) {
        return with_moments(measuring_layer_norm, x, shape, NormOptions{given(weight), given(bias), eps});
      },
      nb::arg(), nb::arg(), optional, optional, nb::arg(), guard);
  module.def(
      "group_norm_and_moments",
      [](In x, Dim groups, Maybe<Tensor> weight, Maybe<Tensor> bias, double eps) {
        auto found = with_moments(measuring_group_norm, x, groups, NormOptions{given(weight), given(bias), eps});
        if (autograd::is_recorded(x)) {  // PyTorch differentiates this norm's moments as well
          auto& [y, mean, variance] = found;
          const Tensor sets = x.to(mean.dtype()).unflatten(1, {groups, x.size(1) / groups}).flatten(2);
          std::tie(variance, mean) = var_mean(sets, 2, {.correction = 0});
        }
        return found;
      },
      nb::arg(), nb::arg(), optional, optional, nb::arg(), guard);
  module.def(
      "batch_norm_and_moments",
      [](In x, Maybe<Tensor> mean, Maybe<Tensor> variance, Maybe<Tensor> weight, Maybe<Tensor> bias, double momentum,
         double eps) {
        return with_moments(measuring_batch_norm, x, given(mean), given(variance),
                            BatchNormOptions{given(weight), given(bias), true, momentum, eps});
      },
      nb::arg(), optional, optional, optional, optional, nb::arg(), nb::arg(), guard);
}

}  // namespace

void bind_modules(Operations& operations) {
  nb::module_ module = operations.submodule("layers", "plait._core.layers").module();
  bind_starting_tensors(module);
  bind_measuring_norms(module);
  module.def("check_batch_norm_input", &nn::check_batch_norm_input);
  module.def("output_padding_for", [](In x, const Dims& size, const Shape& kernel, const Dims& stride,
                                      const Dims& padding, const Dims& dilation) {
    const Dims extra =
        nn::output_padding_for(x, size, kernel, {.stride = stride, .padding = padding, .dilation = dilation});
    return std::vector(extra.begin(), extra.end());
  });
  const nb::call_guard<MayReleaseGil> guard;
  module.def(
      "conv_input_gradient",
      [](const Shape& size, In weight, In g, const Dims& stride, const Dims& padding, const Dims& dilation,
         Dim groups) {
        return nn::functional::conv_input_gradient(size, weight, g, {stride, padding, dilation, groups});
      },
      guard);
  module.def(
      "conv_weight_gradient",
      [](In x, const Shape& size, In g, const Dims& stride, const Dims& padding, const Dims& dilation, Dim groups) {
        return nn::functional::conv_weight_gradient(x, size, g, {stride, padding, dilation, groups});
      },
      guard);
  module.def(
      "tracked_batch_norm",
      [](In x, Maybe<Tensor> weight, Maybe<Tensor> bias, Maybe<Tensor> mean, Maybe<Tensor> variance,
         Maybe<Tensor> count, bool training, Maybe<double> momentum, double eps, bool joins_ranks) {
        return nn::tracked_batch_norm(x, or_undefined(weight), or_undefined(bias), or_undefined(mean),
                                      or_undefined(variance), or_undefined(count), training, momentum, eps,
                                      joins_ranks);
      },
      guard);
  module.def(
      "attend",
      [](const Tensors& w, Dim heads, double dropout, bool add_zero_attn, bool batch_first, In query, In key, In value,
         Maybe<Tensor> key_padding_mask, bool need_weights, Maybe<Tensor> attn_mask, bool average, bool is_causal) {
        const auto [output, weights] = nn::functional::multi_head_attention_forward(
            query, key, value,
            {w.at(0), w.at(1), w.at(2), w.at(3), w.at(4), w.at(5), w.at(6), w.at(7), w.at(8), heads, dropout,
             add_zero_attn, batch_first},
            {or_undefined(key_padding_mask), need_weights, or_undefined(attn_mask), average, is_causal});
        return std::pair(output, weights);
      },
      guard);
}

}  // namespace plait::python
