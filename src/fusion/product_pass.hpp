#pragma once

#include <span>

#include "fusion/emit_nodes.hpp"

namespace plait::fusion {

struct ProductUnder {
  /// Null if there is none.
  Buffer* product = nullptr;
  /// If there are several: a node over just one, which has to be evaluated first.
  Buffer* rival = nullptr;
};

/// Of the latest walk. Needs the graph's lock.
ProductUnder product_under(const Nodes& nodes);

/// The part of a Pass that runs a product's kernel, with the Program as its epilogue. All but `run` need the graph's
/// lock.
class ProductPass {
 public:
  explicit ProductPass(Buffer& product) : product_(&product) {}

  /// Takes in the work that is pending under the product, or returns a node of it that has to be evaluated first.
  Buffer* take_feeders();
  bool has_feeders() const { return !feeders_.empty(); }
  void add_feeders_to(Nodes& nodes) const;
  void note_input(const Program& program, const Steps& steps);

  /// The first outputs of `program` are those of `stored`, which starts with the goal.
  void run(Program& program, std::span<Buffer* const> stored);

 private:
  /// The chain that gives the first input of the product before it.
  struct Feeder {
    Nodes nodes;
    Buffer* product = nullptr;
    Program program = {};
    std::uint8_t input = 0;
  };

  Buffer* product_;
  std::uint8_t input_ = 0;
  InlineVector<Feeder, kMostFeeders> feeders_;
};

}  // namespace plait::fusion
