// What plait.distributed, its sampler and DistributedDataParallel call.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <plait/distributed.hpp>
#include <plait/nn/parallel.hpp>

#include "define.hpp"
#include "distributed/group.hpp"

namespace plait::python {
namespace {

using namespace distributed;
using Pieces = const std::vector<Tensor>&;

void bind_collectives(Operations& operations) {
  operations.function(
      "all_reduce", "", +[](In x, std::uint8_t op) { all_reduce(x, ReduceOp{op}); }, "tensor"_a, "op"_a);
  operations.function("broadcast", "", &broadcast, "tensor"_a, "src"_a);
  operations.function("all_gather", "", &all_gather, "tensor_list"_a, "tensor"_a);
  operations.function("all_gather_into_tensor", "", &all_gather_into_tensor, "output_tensor"_a, "input_tensor"_a);
  operations.function(
      "reduce_scatter", "",
      +[](In output, Pieces inputs, std::uint8_t op) { reduce_scatter(output, inputs, ReduceOp{op}); }, "output"_a,
      "input_list"_a, "op"_a);
  operations.function(
      "reduce_scatter_tensor", "",
      +[](In output, In input, std::uint8_t op) { reduce_scatter_tensor(output, input, ReduceOp{op}); }, "output"_a,
      "input"_a, "op"_a);
  operations.function("barrier", "", &barrier);
  operations.function(
      "calls_started", "", +[] { return is_initialized() ? group("").calls() : 0; });
  operations.function(
      "tell_of_error", "", +[](const std::string& error) { group("").tell_of_error("a call", error.c_str()); },
      "error"_a);
}

void bind_replica(nb::module_& module) {
  using detail::Replica;
  nb::class_<Replica>(module, "Replica", "Keeps one rank's copy of a model in step with the others.")
      .def(
          "__init__",
          [](Replica* self, bool broadcast_buffers, double bucket_cap_mb) {
            new (self) Replica({broadcast_buffers, bucket_cap_mb});
          },
          "broadcast_buffers"_a, "bucket_cap_mb"_a)
      .def(
          "start",
          [](const Replica& self, const std::vector<std::string>& names, Pieces parameters, Pieces buffers) {
            TensorDict named;
            for (std::size_t i = 0; i < names.size(); ++i) named.set(names[i], parameters.at(i));
            without_python([&] { self.start(named, buffers); });
          },
          "names"_a, "parameters"_a, "buffers"_a)
      .def("has_stale_buffers", &Replica::has_stale_buffers)
      .def("refresh", &Replica::refresh, "buffers"_a, nb::call_guard<MayReleaseGil>())
      .def("begin_forward",
           [](const Replica& self) {
             const Replica::Forward forward = self.begin_forward();
             return std::pair(forward.outer_tag, forward.is_averaged);
           })
      .def(
          "end_forward",
          [](const Replica&, std::uintptr_t outer_tag) {
            Replica::end_forward({outer_tag, false});
          },
          "outer_tag"_a)
      .def(
          "marked",
          [](const Replica& self, Tensor result) {
            self.mark(result);
            return result;
          },
          "result"_a)
      .def("note", &Replica::note, "parameters"_a, "buffers"_a)
      .def("pause", &Replica::pause)
      .def("resume", &Replica::resume);
}

void bind_sampler(nb::module_& module) {
  nb::class_<DistributedSampler>(module, "Sampler", "Deals the samples of a data set out to the ranks.")
      .def(
          "__init__",
          [](DistributedSampler* self, int64_t samples, int replicas, int rank, bool shuffle, std::uint64_t seed,
             bool drop_last) {
            new (self) DistributedSampler(samples, {replicas, rank, shuffle, seed, drop_last});
          },
          "samples"_a, "num_replicas"_a, "rank"_a, "shuffle"_a, "seed"_a, "drop_last"_a)
      .def("size", &DistributedSampler::size)
      .def("deal", &DistributedSampler::indices, nb::call_guard<MayReleaseGil>());
}

}  // namespace

void bind_distributed(Operations operations) {
  operations.function(
      "init_process_group", "",
      +[](Maybe<double> seconds, Maybe<int> rank, Maybe<int> world_size) {
        ProcessGroupOptions options{.rank = rank, .world_size = world_size};
        if (seconds) options.timeout = std::chrono::duration<double>(*seconds);
        init_process_group(options);
      },
      "seconds"_a.none(), "rank"_a.none(), "world_size"_a.none());
  operations.function("destroy_process_group", "Never needed, since a rank leaves the others as its program ends.",
                      &destroy_process_group);
  operations.function("is_initialized", "Whether `init_process_group` has been called.", &is_initialized);
  operations.function("get_rank", "This process's number, from 0.", &get_rank);
  operations.function("get_world_size", "How many ranks there are.", &get_world_size);
  operations.function("get_node_local_rank", "This rank's number among those on its host, by which to choose a GPU.",
                      &get_node_local_rank);
  bind_collectives(operations);
  bind_replica(operations.module());
  bind_sampler(operations.module());
}

}  // namespace plait::python
