// Operations with any number of inputs and outputs, and users' own functions.

#include <algorithm>

#include "autograd/record.hpp"
#include "core/fail.hpp"

namespace plait::autograd {
namespace {

class ManyNode final : public Node {
 public:
  ManyNode(const char* name, std::span<const Tensor> outputs, std::function<std::vector<Tensor>(Backward&)> rule)
      : Node(name), rule_(std::move(rule)) {
    for (const Tensor& y : outputs) outputs_.push_back({y.shape(), {y.dtype(), y.device()}});
  }

  void backward(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results) override {
    Backward given{{gradients.begin(), gradients.end()}, {}, wanted};
    for (std::size_t i = 0; i < gradients.size(); ++i)
      if (!gradients[i].defined()) given.gradients[i] = zeros(outputs_[i].shape, outputs_[i].options);
    for (std::size_t i = 0; i < saved_count(); ++i) given.saved.push_back(saved(i, given.gradients[0]));
    std::vector<Tensor> returned = rule_(given);
    if (returned.size() != results.size())
      fail<AutogradError>("backward: {} returned {} gradients for {} arguments", name(), returned.size(),
                          results.size());
    std::move(returned.begin(), returned.end(), results.begin());
  }

 private:
  struct Output {
    Shape shape;
    TensorOptions options;
  };

  std::vector<Output> outputs_;
  std::function<std::vector<Tensor>(Backward&)> rule_;
};

}  // namespace

void record_many(const char* name, std::span<const Tensor> outputs, std::span<const Tensor> inputs,
                 std::span<const Tensor> saved, std::function<std::vector<Tensor>(Backward&)> rule) {
  if (std::none_of(inputs.begin(), inputs.end(), [](const Tensor& x) { return is_recorded(x); })) return;
  const auto node = Ref<Node>::adopt(new ManyNode(name, outputs, std::move(rule)));
  for (const Tensor& input : inputs) node->add_input(input);
  for (const Tensor& value : saved) node->save(value, outputs);
  node->set_outputs(outputs);
}

std::vector<Tensor> Context::call(const char* name, const std::vector<Tensor>& arguments,
                                  const std::function<std::vector<Tensor>(Context&)>& forward, Rule backward) {
  Context context;
  for (const Tensor& argument : arguments) context.needed_.push_back(is_recorded(argument));
  const auto writes_to_recorded_arguments = [&] {
    std::uint64_t writes = 0;
    for (const Tensor& argument : arguments)
      writes += is_recorded(argument) ? array_of(argument).buffer->version.load() : 0;
    return writes;
  };
  const std::uint64_t writes_before = writes_to_recorded_arguments();
  std::vector<Tensor> outputs;
  {
    const NoGrad unrecorded;
    outputs = forward(context);
  }
  if (writes_to_recorded_arguments() != writes_before)
    fail<AutogradError>("{}: forward wrote to an argument that requires a gradient; write to a clone()", name);
  std::vector<Tensor> saved = std::exchange(context.tensors_, {});
  for (Tensor& output : outputs) {
    // The history goes on a new tensor, since `forward` may have returned one that others hold. The storage of an
    // argument or another output is not shared either: a later write through this one would bypass that one's history.
    const auto shares_storage = [&](const Tensor& x) {
      return x.defined() && array_of(x).buffer == array_of(output).buffer;
    };
    const bool is_alias = std::any_of(arguments.begin(), arguments.end(), shares_storage) ||
                          std::any_of(outputs.data(), &output, shares_storage);
    const Tensor fresh = is_alias ? output.detach().clone() : output.detach();
    if (std::none_of(arguments.begin(), arguments.end(), [&](const Tensor& x) { return x.is_same(output); }))
      for (Tensor& value : saved)
        if (value.is_same(output)) value = fresh;
    output = fresh;
  }
  record_many(name, outputs, arguments, saved, [context, backward](Backward& given) {
    Context filled = context;
    filled.tensors_ = std::move(given.saved);
    filled.needed_.assign(given.wanted.begin(), given.wanted.end());
    // `backward` may write to these, and one tensor can be the gradient of several.
    for (Tensor& gradient : given.gradients) gradient = gradient.clone();
    return backward(filled, given.gradients);
  });
  return outputs;
}

}  // namespace plait::autograd
