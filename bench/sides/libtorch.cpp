// These few headers compile far sooner than <torch/torch.h>, and give the same operations.
#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>
#include <torch/headeronly/version.h>

#include <cstdlib>
#include <map>

#include "serve.hpp"

namespace {

using at::Tensor;
using Inputs = const std::vector<Tensor>&;
using Formula = Tensor (*)(Inputs);

Tensor backward(Inputs in) {
  const Tensor& x = in[0];
  (x * in[1] + x).sum().backward();
  return std::move(x.mutable_grad());
}

Tensor view(Inputs in) { return in[0].view({4, 4}); }

const std::map<std::string, Formula> kFormulas = {
    {"add", [](Inputs in) { return in[0] + in[1]; }},
    {"scale", [](Inputs in) { return in[0] * 2.5; }},
    {"view", view},
    {"sum", [](Inputs in) { return in[0].sum(); }},
    {"matmul", [](Inputs in) { return in[0].matmul(in[1]); }},
    {"backward", backward},
};

class Libtorch {
 public:
  Libtorch(const std::string& /*device*/, int threads) { at::set_num_threads(threads); }

  [[nodiscard]] static std::string description() { return "libtorch " TORCH_VERSION; }

  void prepare(const bench::Row& row) {
    const bool needs_gradient = row.work == "backward";
    in_inference_mode_ = !needs_gradient && std::getenv("BENCH_INFERENCE_MODE") != nullptr;
    const c10::InferenceMode mode(in_inference_mode_);
    bench::Noise noise;
    std::vector<Tensor> inputs;
    inputs.reserve(row.shapes.size());
    for (const bench::Sizes& shape : row.shapes) {
      inputs.push_back(at::from_blob(noise.uniform(shape).data(), shape).clone());
    }
    inputs[0].requires_grad_(needs_gradient);
    step_ = [inputs, compute = kFormulas.at(row.work)] { return compute(inputs); };
  }

  void repeat(std::int64_t calls) const {
    const c10::InferenceMode mode(in_inference_mode_);
    for (std::int64_t call = 0; call < calls; ++call) step_();
  }

  [[nodiscard]] bench::Result result() const {
    const Tensor x = step_().to(at::kDouble).contiguous();
    return {x.sizes().vec(), {x.const_data_ptr<double>(), x.const_data_ptr<double>() + x.numel()}};
  }

 private:
  std::function<Tensor()> step_;
  bool in_inference_mode_ = false;
};

}  // namespace

int main(int argc, char** argv) { return bench::serve<Libtorch>(argc, argv); }
