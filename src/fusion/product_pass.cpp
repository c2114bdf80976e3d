#include "fusion/product_pass.hpp"

#include <algorithm>
#include <optional>

#include "backends/registry.hpp"
#include "fusion/emit.hpp"

namespace plait::fusion {
namespace {

/// The memory of a pending result is there already, or is not needed.
class GivenLaunch final : public ir::Launch {
 public:
  explicit GivenLaunch(void* out) : out_(out) {}
  void* allocate(std::size_t) override { return out_; }

 private:
  void* out_;
};

template <class F>
void for_each_pending_operand(const Pending& work, const F& f) {
  for (const Input& input : work.inputs)
    if (!work.producer && input.array.buffer && input.array.buffer->is_pending()) f(*input.array.buffer);
}

/// Whether the latest walk can run with nothing stored: only one reader holds its root, and nobody else could want a
/// value of it again that is costly.
bool is_disposable(const Nodes& nodes) {
  InlineVector<std::uint32_t, 32> readers;
  readers.resize(nodes.size(), 0);
  readers.back() = 1;
  for (const Buffer* node : nodes)
    for_each_pending_operand(work_of(*node), [&](const Buffer& operand) { ++readers[work_of(operand).place]; });
  InlineVector<bool, 32> needs_product;
  for (const Buffer* node : nodes) {
    const Pending& work = work_of(*node);
    bool needs = work.producer != nullptr;
    for_each_pending_operand(work, [&](const Buffer& operand) { needs |= needs_product[work_of(operand).place]; });
    needs_product.push_back(needs);
    const bool is_costly = needs || (work.computed && !work.is_private_copy);
    if (work.busy_in == graph().era || (is_costly && node->references() > readers[work.place])) return false;
  }
  return true;
}

ir::Request describe(const Buffer& product) {
  const Pending& work = work_of(product);
  InlineVector<const Array*, 3> inputs;
  for (const Input& input : work.inputs) inputs.push_back(&input.array);
  return work.producer->describe(inputs);
}

}  // namespace

ProductUnder product_under(const Nodes& nodes) {
  Nodes products;
  for (Buffer* node : nodes) {
    Buffer *product = work_of(*node).producer ? node : nullptr, *way_to_it = nullptr;
    bool has_several = false;
    for_each_pending_operand(work_of(*node), [&](Buffer& operand) {
      Buffer* const other = products[work_of(operand).place];
      has_several |= product != nullptr && other != nullptr && other != product;
      if (product != nullptr || other == nullptr) return;
      product = other;
      way_to_it = &operand;
    });
    if (has_several) return {.rival = way_to_it};
    products.push_back(product);
  }
  return {products.back()};
}

Buffer* ProductPass::take_feeders() {
  for (const Buffer* fed = product_;; fed = feeders_.back().product) {
    const Array& x = work_of(*fed).inputs[0].array;
    Buffer& root = *x.buffer;
    if (!root.is_pending()) return nullptr;
    if (feeders_.size() == kMostFeeders || !can_inline(x, x.shape())) return &root;
    Nodes nodes = nodes_under(root);
    Buffer* const product = product_under(nodes).product;
    if (product == nullptr ||
        (work_of(*product).producer->kernel.feeds_as & work_of(*fed).producer->kernel.fed_by) == 0 ||
        !lies_as(work_of(*product), x) || !is_disposable(nodes) || !is_within_bounds(exact_cost(nodes), x.numel()))
      return &root;
    Feeder& feeder = feeders_.emplace_back(Feeder{std::move(nodes), product});
    feeder.program.shape = x.shape();
    const Steps steps = emit_nodes(feeder.nodes, feeder.program);
    feeder.input = feeder.program.steps[steps[work_of(*product).place]].args[0];
    feeder.program.outputs.push_back({feeder.program.inputs[feeder.input], steps.back()});
  }
}

void ProductPass::add_feeders_to(Nodes& nodes) const {
  for (const Feeder& feeder : feeders_)
    for (Buffer* node : feeder.nodes) nodes.push_back(node);
}

void ProductPass::note_input(const Program& program, const Steps& steps) {
  input_ = program.steps[steps[work_of(*product_).place]].args[0];
}

// The sums go to the product's own storage if that is stored, and else to the goal's if that lies as they do.
void ProductPass::run(Program& program, std::span<Buffer* const> stored) {
  Access& sums = program.inputs[input_];
  if (const auto own = std::ranges::find(stored, product_); own != stored.end()) {
    sums.memory = product_->memory();
    program.outputs.erase_at(own - stored.begin());
  } else {
    sums.memory = stored[0]->memory();
    if (!same_elements(sums, program.outputs[0].target, program.shape)) sums.memory = nullptr;
  }
  ir::Epilogue epilogue{program, input_};
  const Producer& producer = *work_of(*product_).producer;
  GivenLaunch launch(sums.memory);
  launch.context = producer.kernel.context;
  launch.epilogue = program.outputs.empty() ? nullptr : &epilogue;
  std::array<std::optional<ir::Feeder>, kMostFeeders> feeders;
  for (std::size_t i = feeders_.size(); i-- > 0;) {
    Feeder& feeder = feeders_[i];
    launch.feeder =
        &feeders[i].emplace(ir::Feeder{describe(*feeder.product), {feeder.program, feeder.input}, launch.feeder});
  }
  ++statistics().products;
  statistics().operations += program.steps.size() - program.inputs.size() - program.constants.size();
  backend_for(product_->device(), producer.elements);
  producer.kernel.run(describe(*product_).descriptor, launch);
}

}  // namespace plait::fusion
