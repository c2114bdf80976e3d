#include "backends/cpu/offers.hpp"
#include "backends/cpu/attention/attention.hpp"

namespace plait::cpu {
namespace {

Attention::Matrices heads_of(const ir::Operand& x, const Shape& batch, int64_t rows, int64_t columns) {
  if (!x) return {};
  Shape shape = batch;
  shape.push_back(rows);
  shape.push_back(columns);
  if (x.rank() < 3) return {x.access(shape)};
  shape[batch.size() - 1] = x.size(-3);
  return {x.access(shape), batch.back() / x.size(-3)};
}

/// Makes each run of heads, of one row each, into the rows of one head.
void stack_rows(Attention::Matrices& x, int64_t run) {
  if (x.access.memory == nullptr) return;
  int64_t* const head = x.access.strides.end() - 3;
  head[1] = x.run == 1 ? head[0] : 0;
  head[0] = head[1] * run;
  x.run = 1;
}

template <class Descriptor>
Attention problem_of(const Descriptor& a) {
  const auto& [batch, scale, is_causal] = a.scoring;
  const int64_t queries = a.query.size(-2), keys = a.key.size(-2), width = a.key.size(-1),
                value_width = a.value.size(-1);
  Attention p{batch,
              queries,
              keys,
              width,
              value_width,
              heads_of(a.query, batch, queries, width),
              heads_of(a.key, batch, keys, width),
              heads_of(a.value, batch, keys, value_width),
              heads_of(a.mask, batch, queries, keys),
              scale,
              is_causal};
  // Decoding is bound by reading the keys and values, so heads that share them are taken together.
  if (const int64_t run = p.key.run; run > 1 && p.value.run == run && queries == 1 && !is_causal) {
    stack_rows(p.query, run);
    stack_rows(p.mask, run);
    p.batch.back() /= run;
    p.queries = run;
    p.key.run = p.value.run = 1;
  }
  return p;
}

}  // namespace

ir::Kernel offer_attention(const ir::Attention& asked) {
  return make_kernel(asked, {}, [](const ir::Attention& a, ir::Launch& launch) {
    return attend(problem_of(a), launch.make(), a.keeps_normalizers ? launch.make(1) : nullptr);
  });
}

ir::Kernel offer_attention_gradient(const ir::AttentionGradient& asked) {
  const ir::Needs needs{kAsItLies, kAsItLies, kAsItLies, kAsItLies, kAsItLies, kRowMajor};
  return make_kernel(asked, needs, [](const ir::AttentionGradient& a, ir::Launch& launch) {
    const Attention p = problem_of(a);
    const int64_t queries = a.query.size(-2);
    const auto by_query = [&](const ir::Operand& x) {
      Attention::Matrices rows = heads_of(x, a.scoring.batch, queries, p.value_width);
      if (p.queries != queries) stack_rows(rows, p.queries);
      return rows;
    };
    for (ir::Result& by_key : launch.results.subspan(1))
      std::copy(p.batch.begin(), p.batch.end(), by_key.shape.begin());
    return attend_backward(p, by_query(a.out), a.normalizers.data(), by_query(a.gradient),
                           {launch.make(0), launch.make(1), launch.make(2)});
  });
}

}  // namespace plait::cpu
