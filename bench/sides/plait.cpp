#include <map>
#include <plait/plait.hpp>

#include "plait_attention.hpp"
#include "plait_served.hpp"
#include "plait_train.hpp"
#include "serve.hpp"

using namespace plait;

namespace {

using Inputs = const std::vector<Tensor>&;
using Formula = Tensor (*)(Inputs);

Tensor backward(Inputs in) {
  const Tensor& x = in[0];
  (x * in[1] + x).sum().backward();
  Tensor gradient = x.grad();
  x.zero_grad();
  return gradient;
}

Tensor gelu(Inputs in) {
  const Tensor& x = in[0];
  return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x)));
}

Tensor polynomial(Inputs in) {
  const Tensor& x = in[0];
  return (((0.5 * x - 1.25) * x + 2) * x - 0.75) * x + 3;
}

Tensor chain_sum(Inputs in) {
  const Tensor d = in[0] - in[1];
  return exp(-0.5 * d * d).sum();
}

const std::map<std::string, Formula> kFormulas = {
    {"add", [](Inputs in) { return in[0] + in[1]; }},
    {"scale", [](Inputs in) { return in[0] * 2.5; }},
    {"view", [](Inputs in) { return in[0].view(4, 4); }},
    {"sum", [](Inputs in) { return in[0].sum(); }},
    {"backward", backward},
    {"gelu", gelu},
    {"polynomial", polynomial},
    {"broadcast", [](Inputs in) { return (in[0] - in[1]) * in[2] + in[3]; }},
    {"chain_sum", chain_sum},
    {"matmul", [](Inputs in) { return matmul(in[0], in[1]); }},
};

class Plait {
 public:
  Plait(Device device, int threads) : device_(device) {
    set_default_device(device);
    set_num_threads(threads);
  }

  [[nodiscard]] std::string description() const { return "plait on " + device_name(device_); }

  void prepare(const bench::Row& row) {
    bench::Noise noise;
    if (row.work.starts_with("attention")) {
      step_ = bench::attention_step(row, noise);
      return;
    }
    if (row.work.starts_with("served_")) {
      step_ = bench::serving_step(row, noise);
      return;
    }
    const auto formula = kFormulas.find(row.work);
    if (formula == kFormulas.end()) {
      step_ = bench::training_step(row.work, row.shapes.at(0), noise);
      return;
    }
    std::vector<Tensor> inputs;
    inputs.reserve(row.shapes.size());
    for (const bench::Sizes& shape : row.shapes) inputs.push_back(tensor(noise.uniform(shape), shape));
    inputs[0].requires_grad_(row.work == "backward");
    step_ = [inputs, compute = formula->second] { return compute(inputs); };
  }

  void repeat(std::int64_t calls) const {
    for (std::int64_t call = 0; call < calls; ++call) eval(step_());
    synchronize(device_);
  }

  [[nodiscard]] bench::Result result() const {
    const Tensor x = step_();
    return {{x.shape().begin(), x.shape().end()}, x.to_vector<double>()};
  }

 private:
  Device device_;
  std::function<Tensor()> step_;
};

}  // namespace

int main(int argc, char** argv) { return bench::serve<Plait>(argc, argv); }
