#include <random>

#include <plait/checkpoint.hpp>
#include <plait/ops/random.hpp>

#include "conversions.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

void set_seed(const Generator& generator, Scalar seed) {
  if (seed.dtype() == float64) fail<TypeError>("manual_seed: the seed must be an integer, not {}", seed.to<double>());
  generator.manual_seed(seed.to<std::uint64_t>());
}

void bind_generator(nb::module_& module) {
  using Self = nb::pointer_and_handle<Generator>;
  using Itself = nb::typed<nb::handle, Generator>;
  nb::class_<Generator>(module, "Generator",
                        "A stream of random numbers, the same whatever the device or thread count.")
      .def(
          "__init__", [](Generator* self, Maybe<Device>) { new (self) Generator(); }, "device"_a = nb::none(),
          "Any generator serves every device.")
      .def(
          "manual_seed", [](Self self, Scalar seed) -> Itself { return set_seed(*self.p, seed), self.h; }, "seed"_a,
          "Starts the stream of `seed` from its beginning.")
      .def(
          "seed",
          [](const Generator& self) {
            std::random_device entropy;
            self.manual_seed(std::uniform_int_distribution<std::uint64_t>()(entropy));
            return self.initial_seed();
          },
          "Takes a seed from the system, and returns it.")
      .def("initial_seed", &Generator::initial_seed, "The seed.")
      .def("get_state", &get_rng_state, "The seed and the count of numbers drawn, as a tensor.")
      .def(
          "set_state", [](Self self, In state) -> Itself { return set_rng_state(state, *self.p), self.h; },
          "new_state"_a, "Goes back to what `get_state` returned.")
      .def("__reduce__", [](Self self) { return reduced(self.h, nb::make_tuple(get_rng_state(*self.p))); })
      .def("__setstate__", [](Generator* self, const nb::tuple& state) {
        set_rng_state(nb::cast<Tensor>(state[0]), *new (self) Generator());
      });

  static const nb::handle shared = nb::cast(Generator(default_generator())).release();
  module.attr("default_generator") = shared;
  module.def(
      "manual_seed", [](Scalar seed) -> Itself { return set_seed(default_generator(), seed), shared; }, "seed"_a,
      "Seeds the default generator, and returns it.");
  module.def(
      "initial_seed", [] { return default_generator().initial_seed(); }, "The seed of the default generator.");
  module.def(
      "get_rng_state", [] { return get_rng_state(); }, "The state of the default generator.");
  module.def(
      "set_rng_state", [](In state) { set_rng_state(state); }, "new_state"_a,
      "Sets the state of the default generator.");
}

In flip_coins(In x, const Operand& p, Maybe<Generator> generator) {
  if (const auto chance = p.number().to<double>(); p.tensor() == nullptr && !(chance >= 0 && chance <= 1))
    fail<ValueError>("bernoulli: a probability must be within [0, 1], not {}", chance);
  const Tensor chances = p.tensor() != nullptr ? p.tensor()->expand_as(x) : full_like(x, p.number(), {float32});
  return x.copy_(bernoulli(chances, {generator}));
}

}  // namespace

void bind_random(Operations& operations) {
  bind_generator(operations.module());
  const auto generator = "generator"_a = nb::none();
  operations.function(
      "normal", "One draw for each element of `mean` and `std`, which broadcast.",
      +[](const Operand& mean, const Operand& std, Maybe<Generator> generator) {
        return normal(mean, std, {generator});
      },
      "mean"_a = 0.0, "std"_a = 1.0, nb::kw_only(), generator);
  operations.function(
      "normal", "Draws of the given size.",
      +[](Number mean, Number std, const Shape& size, Maybe<Generator> generator, PLAIT_FACTORY_PARAMETERS) {
        return normal(size, mean, std, {dtype, device, requires_grad, generator});
      },
      "mean"_a, "std"_a, "size"_a, nb::kw_only(), generator, PLAIT_FACTORY_KEYWORDS);
  const char* doc = "1 with each element's probability, or with the probability `p`; else 0.";
  operations.both(
      "bernoulli", doc,
      +[](In x, Maybe<Number> p, Maybe<Generator> generator) {
        return p ? Tensor(flip_coins(x.clone().contiguous(), double{*p}, generator)) : bernoulli(x, {generator});
      },
      "input"_a, "p"_a = nb::none(), nb::kw_only(), generator);
  operations.method("bernoulli_", "Fills this tensor with 1 with the probability `p`, else 0.", &flip_coins, "input"_a,
                    "p"_a = 0.5, nb::kw_only(), generator);
  // PyTorch calls the lower bound `from`, which only `**` can pass.
  operations.method(
      "uniform_", "Fills this tensor with draws from [low, to).",
      +[](In x, Number low, Number high, Maybe<Generator> generator) -> In {
        return x.uniform_(low, high, {generator});
      },
      "input"_a, "from"_a = 0.0, "to"_a = 1.0, nb::kw_only(), generator);
  operations.method(
      "normal_", "Fills this tensor with normal draws.",
      +[](In x, Number mean, Number std, Maybe<Generator> generator) -> In {
        return x.normal_(mean, std, {generator});
      },
      "input"_a, "mean"_a = 0.0, "std"_a = 1.0, nb::kw_only(), generator);
}

}  // namespace plait::python
