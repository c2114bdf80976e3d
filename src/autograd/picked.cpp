#include "autograd/picked.hpp"

#include "autograd/record.hpp"

namespace plait::autograd {
namespace {

class PickedNode final : public Node {
 public:
  PickedNode(const char* name, AddRule&& add) : Node(name), add_(std::move(add)) {}

  void backward(std::span<const Tensor> gradients, std::span<const bool>, std::span<Tensor> results) override {
    results[0] = gradients[0].new_zeros(inputs()[0].shape);
    add_gradient(gradients[0], results[0]);
  }

  bool adds_to_part() const override { return true; }

  void add_gradient(const Tensor& gradient, const Tensor& total) override {
    std::vector<Tensor> values;
    for (std::size_t i = 0; i < saved_count(); ++i) values.push_back(saved(i, gradient));
    add_(total, gradient, values);
  }

 private:
  AddRule add_;
};

}  // namespace

void record_picked(const char* name, const Tensor& picked, const Tensor& table, std::span<const Tensor> saved,
                   AddRule add) {
  if (!is_recorded(table)) return;
  const auto node = Ref<Node>::adopt(new PickedNode(name, std::move(add)));
  node->add_input(table);
  for (const Tensor& value : saved) node->save(value, {});
  node->set_outputs({&picked, 1});
}

}  // namespace plait::autograd
