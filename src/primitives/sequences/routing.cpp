#include "primitives/sequences/routing.hpp"

#include "ir/descriptors/routing.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/selection/pick.hpp"

namespace plait {
namespace {

constexpr const char* kBagOperation = "embedding_bag";

Tensor rows_of(In table, In places) {
  return take(table, along(kBagOperation, {places.size(0), table.size(1)}, 0, places.unsqueeze(1)));
}

kernels::Work routing_work(In table, In from) {
  return {static_cast<double>(from.numel()) * static_cast<double>(table.size(1)), kBagOperation};
}

struct RoutedSums {
  int64_t rows;
  bool averages_gradient;

  std::optional<Tensor> kernel(In table, In from, In to, In factors) const {
    return wrap_found(
        kernels::ask(ir::RoutedSums{}, {&array_of(table), &array_of(from), &array_of(to), array_or_null(factors)})
            .result({{rows, table.size(1)}, table.dtype()}, routing_work(table, from)));
  }

  Tensor twin(In table, In from, In to, In factors) const {
    Tensor terms = widened(rows_of(table, from));
    if (factors.defined()) terms = terms * factors.unsqueeze(1);
    return index_add(terms.new_zeros({rows, table.size(1)}), 0, to, terms);
  }

  void derive(In y, In table, In from, In to, In factors) const {
    // The same routes, taken backwards.
    const auto of_table = [known = table.size(0), averages = averages_gradient](In g, In from, In to, In factors) {
      const Tensor sums = routed_sums(g, to, from, factors, known);
      return averages ? sums / clamp(arrivals(from, known), 1) : sums;
    };
    const auto by_table = [&](In t) { return routed_sums(t, from, to, factors, rows); };
    if (!factors.defined()) {
      const auto unweighted = [of_table](In g, In from, In to) { return of_table(g, from, to, Tensor()); };
      return record(kBagOperation, y, tangents(by_table), wrt(table, unweighted, from, to));
    }
    const auto of_factors = [](In g, In table, In from, In to) {
      return (rows_of(table, from) * rows_of(g, to)).sum(1);
    };
    const auto by_factors = [&](In t) { return routed_sums(table, from, to, t, rows); };
    record(kBagOperation, y, tangents(by_table, by_factors), wrt(table, of_table, from, to, factors),
           wrt(factors, of_factors, table, from, to));
  }
};

struct RoutedWinners {
  int64_t rows;

  std::optional<Tensor> kernel(In table, In from, In to) const {
    return wrap_found(kernels::ask(ir::RoutedWinners{}, {&array_of(table), &array_of(from), &array_of(to)})
                          .result({{rows, table.size(1)}, int64}, routing_work(table, from)));
  }

  /// The routes are written in rising order of their elements, and the last write wins.
  Tensor twin(In table, In from, In to) const {
    const Tensor order = argsort(rows_of(table, from), 0, true).flip(0);
    const auto in_order = [&](In places) { return gather(places.unsqueeze(1).expand(order.shape()), 0, order); };
    return scatter(from.new_full({rows, table.size(1)}, -1), 0, in_order(to), in_order(from));
  }
};

}  // namespace

Tensor routed_sums(In table, In from, In to, In factors, int64_t rows, bool averages_gradient) {
  return plait::apply(RoutedSums{rows, averages_gradient}, table, from, to, factors);
}

Tensor routed_maxima(In table, In from, In to, int64_t rows) {
  const Tensor winners = compute(RoutedWinners{rows}, table, from, to);
  // A table without rows has no routes either.
  if (table.size(0) == 0) return routed_sums(table, from, to, {}, rows);
  return where(winners >= 0, gather(table, 0, clamp(winners, 0)), 0);
}

Tensor arrivals(In places, int64_t rows) {
  return scatter_add(places.new_zeros({rows}), 0, places, places.new_ones({}).expand(places.shape())).unsqueeze(1);
}

}  // namespace plait
