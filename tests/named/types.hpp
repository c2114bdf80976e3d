#pragma once

// The type of each kind of result. Both compilers of the misuse test read this too.

#include "named/axes.hpp"

namespace plait::test::types {

extern Matrix x;
extern Named<float, Col / 2, pad(Row, 4), Col % 2> split;
extern Named<float, Batch, Col> batch;
extern Named<Maybe, Side, Row> sparse;
extern Named<std::int64_t, Pick / 2, Row, Pick % 2> places;
bool is_large(float value);
std::optional<int> choose(float a, Maybe b);

#define EXPECT_TYPE(expression, ...) static_assert(std::is_same_v<decltype(expression), __VA_ARGS__>)

EXPECT_TYPE(split + batch, Named<float, Col / 2, pad(Row, 4), Col % 2, Batch>);
EXPECT_TYPE(batch* split, Named<float, Batch, Col, pad(Row, 4)>);
EXPECT_TYPE(x.view() - sparse, Named<Maybe, Row, Col, Side>);
EXPECT_TYPE(2 / x, Matrix);
EXPECT_TYPE(x += 1, Matrix&);
EXPECT_TYPE(softmax<Col>(split), decltype(split));
EXPECT_TYPE(nn::functional::gelu(split), decltype(split));
EXPECT_TYPE(x < sparse, Named<std::optional<bool>, Row, Col, Side>);
EXPECT_TYPE(lerp(x, batch, 0.5), Named<float, Row, Col, Batch>);
EXPECT_TYPE(float_power(places, 0.5), Named<double, Pick / 2, Row, Pick % 2>);
EXPECT_TYPE(where(batch > 0, 0, x), Named<float, Row, Col, Batch>);
EXPECT_TYPE(where(x > 0, 1.f, 0), Matrix);
EXPECT_TYPE((rename<Col, Batch>(split)), Named<float, Batch / 2, pad(Row, 4), Batch % 2>);
EXPECT_TYPE((nn::NamedLinear<Col, Side * Lane>()(split)), Named<float, pad(Row, 4), Side, Lane>);
EXPECT_TYPE((nn::NamedEmbedding<Side, Col, double>()(places)), Named<double, Pick / 2, Row, Pick % 2, Col>);
EXPECT_TYPE(nn::NamedRMSNorm<Col>({.eps = 0.1})(split), decltype(split));
EXPECT_TYPE(cast<int>(sparse), Named<std::optional<int>, Side, Row>);
EXPECT_TYPE(map(x, is_large), Named<bool, Row, Col>);
EXPECT_TYPE(zip_with(x, sparse, choose), Named<std::optional<int>, Row, Col, Side>);
EXPECT_TYPE(sum<Row>(split), Named<float, Col / 2, Col % 2>);
EXPECT_TYPE((max<Col, Row>(split)), Named<float>);
EXPECT_TYPE(sum<Pick>(places), Named<std::int64_t, Row>);
EXPECT_TYPE(sum_to<pad(Col, 3)>(x), Named<float, pad(Col, 3)>);
EXPECT_TYPE(contract<>(batch, x), Named<float, Col, Batch, Row>);
EXPECT_TYPE(contract<Row>(split, sparse), Named<Maybe, Col / 2, Col % 2, Side>);
EXPECT_TYPE((contract_to<Row, Batch>(batch, x)), Named<float, Row, Batch>);
EXPECT_TYPE((transpose<Col / 2 / 2, Col % 4 / 2, Row, Col % 4 % 2>(x)),
            Named<float, Col / 4, Col / 2 % 2, Row, Col % 2>);
EXPECT_TYPE((tile<Row, Lane>(split, 0)), NamedView<const float, Col / 2, Lane, Col % 2>);
EXPECT_TYPE((tile<Col, Lane>(x.view(), 0)), NamedView<const float, Row, Lane>);
EXPECT_TYPE((tile<Col, Lane>(x.view_mut(), 0)), NamedView<float, Row, Lane>);
EXPECT_TYPE(gather<Col>(split, places), Named<float, Pick / 2, Pick % 2, pad(Row, 4)>);
EXPECT_TYPE(sparse.defined(), Named<bool, Side, Row>);
EXPECT_TYPE(x.data(), std::span<float>);
EXPECT_TYPE(std::as_const(x).data(), std::span<const float>);

#undef EXPECT_TYPE

static_assert(decltype(split)::rank == 2 && Named<float>::rank == 0);
static_assert(decltype(split)::axis_names == std::array<std::string_view, 2>{"Col", "Row"});
static_assert(Named<float, Col / 2 % 2, Col % 2>::rank == 1);
static_assert(std::is_convertible_v<NamedView<float, Row>, NamedView<const float, Row>>);
static_assert(!std::is_convertible_v<NamedView<const float, Row>, NamedView<float, Row>>);
static_assert(!std::is_convertible_v<Tensor, Matrix> && !std::is_convertible_v<Matrix, Named<float, Col, Row>>);

}  // namespace plait::test::types
