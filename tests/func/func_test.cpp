// The transforms as C++ offers them. tests/python holds their mathematics against NumPy at greater length.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using autograd::Context;
using func::WithAux;
using In = const Tensor&;

Tensor floats(std::initializer_list<NestedList> values) { return tensor(values, {float32, test_device()}); }

Tensor cubes(In x) { return (x * x * x).sum(); }

TEST(Transforms, VmapTakesADimensionForEachArgument) {
  const Tensor m = floats({{1, 2}, {3, 4}}), w = floats({1, 10});
  const auto product = [](In row, In weight) { return dot(row, weight); };
  expect_elements(func::vmap(product, {.in_dims = {0, {}}})(m, w), {21, 43});
  expect_elements(func::vmap(product, {.in_dims = {1, {}}, .chunk_size = 1})(m, w), {31, 42});
  EXPECT_ERROR(ValueError, func::vmap(product, {.in_dims = {0, 0, 0}})(m, w), "3 entries for 2");

  const auto of_trees = [](const TensorDict& named, int scale, const std::vector<Tensor>& shared) {
    return std::tuple(named["a"][0], sort(named["b"] * scale), shared[0] + shared[1], scale);
  };
  const auto [first, sorted, sum, scale] = func::vmap(of_trees, {.in_dims = {0, {}, {}}, .out_dims = {0, 1, 0, {}}})(
      TensorDict{{"a", m}, {"b", m}}, -1, std::vector{w, w});
  expect_elements(first, {1, 3});
  expect_elements(sorted.values, {-2, -4, -1, -3});
  expect_elements(sorted.indices, {1, 0, 1, 0});
  expect_elements(sum, {2, 20});
  EXPECT_EQ(scale, -1);
}

TEST(Transforms, GradientsFollowTheirArguments) {
  const Tensor x = floats({1, 2}), w = floats({3, 4});
  expect_elements(func::grad(cubes)(x), {3, 12});
  expect_elements(func::vmap(func::grad(func::grad(cubes)))(x), {6, 12});

  const auto f = [](In x, double scale, const std::pair<Tensor, Tensor>& pair) {
    return WithAux{(x * pair.first).sum() * scale, x + pair.second};
  };
  const auto [gradients, result] = func::grad_and_value<2, 0>(f)(x, 2., std::pair(w, w));
  expect_elements(std::get<0>(gradients).first, {2, 4});
  expect_elements(std::get<0>(gradients).second, {0, 0});
  expect_elements(std::get<1>(gradients), {6, 8});
  expect_elements(result.output, {22});
  EXPECT_FALSE(result.aux.requires_grad());
  const auto [each, aux] = func::vmap(func::grad(f))(x, 2., std::pair(w, w));
  expect_elements(each, {6, 8});
  expect_elements(aux, {4, 6});
}

TEST(Transforms, ProductsWithTheJacobian) {
  const Tensor x = floats({1, 2}), w = floats({3, 4});
  const auto f = [](In x, In w) { return TensorDict{{"product", x * w}, {"sum", x.sum()}}; };
  const auto [outputs, tangents] = func::jvp(f, {x, w}, {w, x});
  expect_elements(outputs["product"], {3, 8});
  expect_elements(tangents["product"], {10, 20});
  expect_elements(tangents["sum"], {7});

  const auto [value, pull] = func::vjp(f, x, w);
  const auto [by_x, by_w] = pull(value);
  expect_elements(by_x, {12, 35});
  expect_elements(by_w, {3, 16});
  EXPECT_ERROR(ValueError, pull({{"sum", x}, {"product", x}}), "vjp", "sum");
}

TEST(Transforms, JacobiansHaveTheTreesOfOutputsAndInputs) {
  const Tensor x = floats({1, 2}), s = floats({3}).squeeze();
  const auto f = [](In x, In s) { return WithAux{TensorDict{{"scaled", x * s}, {"square", s * s}}, x * 2}; };
  for (const auto& [blocks, aux] : {func::jacrev<0, 1>(f)(x, s), func::jacfwd<0, 1>(f)(x, s)}) {
    expect_elements(std::get<0>(blocks.at("scaled")), {3, 0, 0, 3});
    expect_elements(std::get<1>(blocks.at("scaled")), {1, 2});
    expect_elements(std::get<0>(blocks.at("square")), {0, 0});
    expect_elements(std::get<1>(blocks.at("square")), {6});
    expect_elements(aux, {2, 4});
  }
  expect_elements(func::hessian(cubes)(x), {6, 0, 0, 12});
}

TEST(Transforms, ArraysAndOptionalsAreBranches) {
  const Tensor x = floats({3, 4});
  const auto f = [](const std::array<Tensor, 2>& pair, const std::optional<Tensor>& scale) {
    return scale ? pair[0] * pair[1] * *scale : pair[0];
  };
  const auto [by_pair, by_scale] = func::vmap(func::grad<0, 1>(f))(std::array{x, x + 1}, std::optional(x * 2));
  expect_elements(by_pair[0], {24, 40});
  expect_elements(by_pair[1], {18, 32});
  expect_elements(by_scale.value_or(x), {12, 20});
  expect_elements(func::vmap(f)(std::array{x, x}, std::optional<Tensor>()), {3, 4});
}

TEST(Transforms, NoOtherLeafPassesForItsDerivativeOrABatch) {
  struct Hidden {
    Tensor w;
  };
  const Tensor x = floats({3, 4});
  const auto takes = [](const Hidden& hidden, In x) { return (hidden.w * x).sum(); };
  const auto gives = [](In x) { return Hidden{x * x}; };
  EXPECT_ERROR(TypeError, func::grad(takes)(Hidden{x}, x), "grad", "Hidden", "argument");
  EXPECT_ERROR(TypeError, func::vjp([](In x, double s) { return x * s; }, x, 2.), "vjp", "double");
  EXPECT_ERROR(TypeError, func::jvp(gives, {x}, {x}), "jvp", "output");
  EXPECT_ERROR(TypeError, func::jacrev(gives)(x), "jacrev", "output");
  EXPECT_ERROR(TypeError, func::vmap(gives)(x), "vmap", "result");
  EXPECT_ERROR(TypeError, func::vmap(takes)(Hidden{x}, x), "vmap", "in_dims");
  expect_elements(func::vmap(func::grad<1>(takes), {.in_dims = {{}, 0}})(Hidden{x}, x), {7, 7});
}

struct Gain : nn::Layer {
  /// A handle of its own, not a reference.
  Tensor gain = register_parameter("gain", floats({1}));
  Tensor forward(In x) const override { return x * gain; }
};

struct Model : nn::Module {
  nn::Linear linear = register_module("linear", nn::Linear(2, 1, {.bias = false, .device = test_device()}));
  Gain inner = register_module("inner", Gain());
  Tensor& shift = register_buffer("shift", floats({0}));
  Tensor forward(In x) const { return inner(linear(x)) + shift; }
};

TEST(Modules, EachExampleHasItsGradientAndEachModelItsOutput) {
  const Model model;
  const Tensor own = model.inner.gain, x = floats({{1, 2}, {3, 4}});
  const TensorDict state{{"linear.weight", floats({{1, 10}})}, {"inner.gain", floats({2})}, {"shift", floats({5})}};
  const auto f = [&](const TensorDict& tensors, In example) {
    return func::functional_call(model, tensors, {.strict = true}, example).sum();
  };
  expect_elements(f(state, x[0]), {47});
  const TensorDict found = func::vmap(func::grad(f), {.in_dims = {{}, 0}})(state, x);
  expect_elements(found["linear.weight"], {2, 4, 6, 8});
  expect_elements(found["inner.gain"], {21, 43});

  EXPECT_ERROR(ShapeError, f(state, floats({1})));
  EXPECT_ERROR(ValueError, f({{"shift", x}}, x), "no tensor is given", "linear.weight");
  EXPECT_TRUE(model.inner.gain.is_same(own) && model.named_parameters()["inner.gain"].is_same(own));
  expect_elements(model.shift, {0});

  const std::vector<Gain> models(2);
  nn::init::constant_(models[1].gain, 3);
  const TensorDict stacked = func::stack_module_state(models).parameters;
  const auto run = [&](const TensorDict& tensors) { return func::functional_call(models[0], tensors, x[0]); };
  func::vmap(run)(stacked).square().sum().backward();
  expect_elements(stacked["gain"].grad(), {10, 30});
}

TEST(Modules, TiesAreFollowedAndHiddenHandlesRefused) {
  struct Tied : nn::Module {
    Tensor& first = register_parameter("first", floats({2}));
    Tensor& second = register_parameter("second", first);
    std::vector<Tensor> hidden;
    Tensor forward() const { return first + 10 * second; }
  } tied;
  const TensorDict three{{"first", floats({3})}};
  expect_elements(func::functional_call(tied, three), {33});
  expect_elements(func::functional_call(tied, three, {.tie_weights = false}), {23});
  EXPECT_ERROR(ValueError, func::functional_call(tied, {{"first", floats({3})}, {"second", floats({4})}}), "are tied");
  tied.hidden.push_back(tied.first);
  EXPECT_ERROR(ValueError, func::functional_call(tied, three), "first", "container");
  expect_elements(tied.forward(), {22});
}

/// `factor * x * x`, element by element on the host. Its `jvp` is right only for a factor of 1.
struct Square : autograd::Function<Square> {
  static Tensor forward(In x, double factor) {
    std::vector<double> values = x.to_vector<double>();
    for (double& value : values) value *= value * factor;
    return tensor(values).view(x.shape()).to(x);
  }
  static void setup_context(Context& context, const Tensors&, In x, double factor) {
    context.save_for_backward({x});
    context.saved_data["factor"] = factor;
  }
  static Tensors backward(Context& context, const Tensors& g) {
    return {g[0] * context.saved_tensors()[0] * 2 * std::any_cast<double>(context.saved_data["factor"]), {}};
  }
  static Tensors jvp(Context& context, const Tensors& tangents) {
    return {tangents[0] * context.saved_tensors()[0] * 2};
  }
  static autograd::VmapResult vmap(const autograd::VmapInfo&, const autograd::MappedDims& in_dims, In x,
                                   double factor) {
    return {{apply(x, factor)}, {in_dims[0]}};
  }
};

TEST(Rules, AFunctionGivesItsOwn) {
  const auto square = [](In x) { return Square::apply(x, 1.); };
  const Tensor m = floats({{1, 2}, {3, 4}});
  expect_elements(func::vmap(func::vmap(square))(m), {1, 4, 9, 16});
  expect_elements(func::vmap(func::jacfwd(square))(m), {2, 0, 0, 4, 6, 0, 0, 8});
  expect_elements(func::grad([&](In x) { return func::vmap(square)(x).sum(); })(m), {2, 4, 6, 8});

  const autograd::forward_ad::DualLevel level;
  expect_elements(autograd::forward_ad::unpack_dual(square(autograd::forward_ad::make_dual(m, m))).tangent,
                  {2, 8, 18, 32});
}

TEST(Modes, InferenceModeStopsTangents) {
  const auto square = [](In x) {
    const InferenceMode guard;
    return x * x;
  };
  const auto f = [&](In x) { return square(x) * x; };
  const auto [value, slope] = func::jvp(f, {floats({1, 2})}, {floats({1, 1})});
  expect_elements(slope, {1, 4});
}

TEST(Checks, GradcheckFindsAWrongJvp) {
  const Tensor x = tensor({1., 2.}, {.dtype = float64, .requires_grad = true});
  const auto times = [](double factor) {
    return [=](const Tensors& all) { return Tensors{Square::apply(all[0], factor)}; };
  };
  EXPECT_TRUE(autograd::gradcheck(times(1), {x}, {.check_batched_forward_grad = true, .check_forward_ad = true}));
  EXPECT_TRUE(autograd::gradcheck(times(3), {x}, {.check_batched_grad = true}));
  EXPECT_ERROR(AutogradError, autograd::gradcheck(times(3), {x}, {.check_forward_ad = true}),
               "is 2 by forward mode, but 6");
}

}  // namespace
}  // namespace plait::test
