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

std::uint64_t seed_from_system(const Generator& generator) {
  std::random_device entropy;
  generator.manual_seed(std::uniform_int_distribution<std::uint64_t>()(entropy));
  return generator.initial_seed();
}

/// A program may ask a generator which device to draw on, so its object remembers the one that it was made for.
constexpr const char* kDeviceAttribute = "_device";
Device device_of_generator(nb::handle generator) {
  return nb::hasattr(generator, kDeviceAttribute) ? nb::cast<Device>(generator.attr(kDeviceAttribute)) : Device();
}

void bind_generator(nb::module_& module) {
  using Self = nb::pointer_and_handle<Generator>;
  using Itself = nb::typed<nb::handle, Generator>;
  nb::class_<Generator>(module, "Generator",
                        "A stream of random numbers, the same whatever the device or thread count.", nb::dynamic_attr())
      .def(
          "__init__",
          [](Self self, Maybe<Device> device) {
            if (device) self.h.attr(kDeviceAttribute) = *device;
            new (self.p) Generator();
          },
          "device"_a = nb::none(), "Any generator serves every device.")
      .def_prop_ro(
          "device", [](Self self) { return device_of_generator(self.h); }, "The device that it was made for.")
      .def(
          "manual_seed", [](Self self, Scalar seed) -> Itself { return set_seed(*self.p, seed), self.h; }, "seed"_a,
          "Starts the stream of `seed` from its beginning.")
      .def("seed", &seed_from_system, "Takes a seed from the system, and returns it.")
      .def("initial_seed", &Generator::initial_seed, "The seed.")
      .def("get_state", &get_rng_state, "The seed and the count of numbers drawn, as a tensor.")
      .def(
          "set_state", [](Self self, In state) -> Itself { return set_rng_state(state, *self.p), self.h; },
          "new_state"_a, "Goes back to what `get_state` returned.")
      .def(
          "get_offset", [](const Generator& self) { return self.get_state().drawn; },
          "How many numbers have been drawn.")
      .def(
          "set_offset",
          [](Self self, std::uint64_t offset) -> Itself {
            return self.p->set_state({self.p->initial_seed(), offset}), self.h;
          },
          "offset"_a, "Goes to where the stream stands after `offset` numbers.")
      .def(
          "clone_state",
          [](Self self) -> nb::typed<nb::object, Generator> {
            nb::object clone = nb::type<Generator>()(device_of_generator(self.h));
            nb::cast<const Generator&>(clone).set_state(self.p->get_state());
            return clone;
          },
          "A separate generator that stands where this one does.")
      .def("__reduce__",
           [](Self self) {
             return reduced(self.h, nb::make_tuple(get_rng_state(*self.p), device_of_generator(self.h)));
           })
      .def("__setstate__", [](Self self, const nb::tuple& state) {
        if (state.size() > 1) self.h.attr(kDeviceAttribute) = state[1];
        set_rng_state(nb::cast<Tensor>(state[0]), *new (self.p) Generator());
      });

  static const nb::handle shared = nb::cast(Generator(default_generator())).release();
  module.attr("default_generator") = shared;
  module.def(
      "manual_seed", [](Scalar seed) -> Itself { return set_seed(default_generator(), seed), shared; }, "seed"_a,
      "Seeds the default generator, and returns it.");
  module.def(
      "seed", [] { return seed_from_system(default_generator()); },
      "Seeds the default generator from the system, and returns the seed.");
  module.def(
      "initial_seed", [] { return default_generator().initial_seed(); }, "The seed of the default generator.");
  module.def(
      "get_rng_state", [] { return get_rng_state(); }, "The state of the default generator.");
  module.def(
      "set_rng_state", [](In state) { set_rng_state(state); }, "new_state"_a,
      "Sets the state of the default generator.");
}

template <Tensor (*draw)(In, const GeneratorOption&)>
Tensor for_concentrations(In concentration, Maybe<Generator> generator) {
  return draw(concentration, {generator});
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
        return p ? bernoulli(x, *p, {generator}) : bernoulli(x, {generator});
      },
      "input"_a, "p"_a = nb::none(), nb::kw_only(), generator);
  operations.function("_standard_gamma", "A gamma draw of rate 1 for each concentration, with its implicit gradient.",
                      &for_concentrations<standard_gamma>, "input"_a, generator);
  operations.function("_log_standard_gamma", "The logarithm of `_standard_gamma`, without its underflow.",
                      &for_concentrations<log_standard_gamma>, "input"_a, generator);
  operations.function("_sample_dirichlet", "Dirichlet draws for the concentrations along the last dimension.",
                      &for_concentrations<sample_dirichlet>, "input"_a, generator);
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
