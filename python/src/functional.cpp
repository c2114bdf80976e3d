#include "define.hpp"

namespace plait::python {

void bind_functional(Operations& operations) {
  operations.function(
      "scaled_dot_product_attention",
      "`softmax(query @ key.mT * scale) @ value`. A query that may see no key gives zeros.",
      +[](In query, In key, In value, Maybe<Tensor> mask, Number dropout, bool is_causal, Maybe<Number> scale) {
        return nn::functional::scaled_dot_product_attention(query, key, value,
                                                            {mask.value_or(Tensor()), dropout, is_causal, scale});
      },
      "query"_a, "key"_a, "value"_a, "attn_mask"_a = nb::none(), "dropout_p"_a = 0.0, "is_causal"_a = false,
      nb::kw_only(), "scale"_a = nb::none());
}

}  // namespace plait::python
