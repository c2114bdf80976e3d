#include <plait/distributed.hpp>
#include <plait/ops/random.hpp>

#include "distributed/group.hpp"
#include "primitives/common.hpp"

namespace plait::distributed {

DistributedSampler::DistributedSampler(int64_t samples, const SamplerOptions& options)
    : samples_(samples),
      options_(options),
      replicas_(options.num_replicas ? *options.num_replicas : group("DistributedSampler").size()),
      rank_(options.rank ? *options.rank : group("DistributedSampler").rank()) {
  if (samples < 0) fail<ValueError>("DistributedSampler: there cannot be {} samples", samples);
  if (rank_ < 0 || rank_ >= replicas_)
    fail<ValueError>("DistributedSampler: there is no rank {} among {}", rank_, replicas_);
}

int64_t DistributedSampler::size() const {
  return samples_ / replicas_ + (!options_.drop_last && samples_ % replicas_ != 0);
}

Tensor DistributedSampler::indices() const {
  Tensor places = arange(size(), {int64, Device()}) * replicas_ + rank_;
  if (size() == 0) return places;
  places = remainder(places, samples_);
  if (!options_.shuffle) return places;
  return randperm(samples_, {.device = Device(), .generator = Generator(options_.seed + epoch_)})
      .index_select(0, places);
}

}  // namespace plait::distributed
