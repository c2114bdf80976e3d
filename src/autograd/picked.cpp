// The gradients of lookups.

#include "autograd/batching.hpp"
#include "autograd/record.hpp"

namespace plait::autograd {
namespace {

class PickedNode final : public Node {
 public:
  PickedNode(const char* name, AddRule&& add) : Node(name), add_(std::move(add)) {}

  void backward(std::span<const Tensor> gradients, std::span<const bool>, std::span<Tensor> results) override {
    const Tensor& g = gradients[0];
    // Zeros for each example that keeps a gradient of its own. The others add into the same ones.
    BatchedArray room{Array(example_of(g))};
    const auto widen = [&](const Tensor& x) {
      for (const BatchDim& dim : dims_in(example_of(x).batch))
        if (!SummedLevels::has(dim.level) || find_level(inputs()[0].batch, dim.level) || is_recorded(g))
          room = room.exposed(dim.level, dim.size).hidden(dim.level);
    };
    widen(g);
    for (std::size_t i = 0; i < saved_count(); ++i) widen(saved(i, g));
    results[0] = wrap_batched(std::move(room)).new_zeros(inputs()[0].shape);
    add_gradient(g, results[0]);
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
                   AddRule add, const TangentRule& tangent) {
  if (!is_recorded(table)) return;
  const auto node = Ref<Node>::adopt(new PickedNode(name, std::move(add)));
  node->add_input(table);
  for (const Tensor& value : saved) node->save(value, {});
  node->set_outputs({&picked, 1}, tangent);
}

}  // namespace plait::autograd
