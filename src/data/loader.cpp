#include <algorithm>

#include <plait/ops/random.hpp>

#include "data/datasets.hpp"
#include "data/prefetcher.hpp"
#include "primitives/common.hpp"

namespace plait::data {
namespace {

/// The seed that is number `place` in the stream of `seed`, so that neighbouring seeds and places share nothing.
std::uint64_t seed_at(std::uint64_t seed, std::uint64_t place) {
  // SplitMix64.
  std::uint64_t bits = seed + (place + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

std::uint64_t drawn_seed() {
  const Generator::State state = default_generator().advance(1);
  return seed_at(state.seed, state.drawn);
}

int64_t batch_count(int64_t samples, const DataLoaderOptions& options) {
  return samples / options.batch_size + (!options.drop_last && samples % options.batch_size != 0);
}

Tensor order_of(int64_t size, const DataLoaderOptions& options, int64_t epoch, const Generator& random) {
  if (options.shuffle) return randperm(size, {.device = Device(), .generator = random});
  if (!options.sampler) return arange(size, {int64, Device()});
  Tensor order = options.sampler->order(epoch, random).clone();
  check_indices("DataLoader", order, size);
  if (order.size(0) != options.sampler->size)
    fail<ShapeError>("DataLoader: the sampler's size is {}, but it gave {} indices", options.sampler->size,
                     order.size(0));
  return order;
}

}  // namespace

Sampler::Sampler(int64_t size, Order order) : size(size), order(std::move(order)) {
  if (size < 0) fail<ValueError>("Sampler: there cannot be {} samples", size);
  if (!this->order) fail<ValueError>("Sampler: the order is an empty function");
}

Sampler::Sampler(const distributed::DistributedSampler& sampler)
    : Sampler(sampler.size(), [own = sampler](int64_t epoch, const Generator& /*random*/) mutable {
        own.set_epoch(epoch);
        return own.indices();
      }) {}

class DataLoader::Epoch {
 public:
  Epoch(Prefetcher::Load load, int64_t count, const DataLoaderOptions& options)
      : prefetcher_(std::move(load), count, options.num_workers,
                    int64_t{options.num_workers} * options.prefetch_factor),
        left_(count) {}

  bool is_over() const { return left_ == 0; }

  Batch& batch() {
    Loaded& loaded = current();
    if (loaded.error) std::rethrow_exception(loaded.error);
    return loaded.batch;
  }

  void advance() {
    current();
    current_.reset();
    --left_;
  }

 private:
  Loaded& current() {
    if (is_over()) fail<IndexError>("DataLoader: the epoch has no more batches");
    if (!current_) current_ = prefetcher_.take();
    return *current_;
  }

  Prefetcher prefetcher_;
  std::optional<Loaded> current_;
  int64_t left_;
};

DataLoader::Iterator::Iterator(std::unique_ptr<Epoch> epoch) noexcept : epoch_(std::move(epoch)) {}
DataLoader::Iterator::Iterator(Iterator&& other) noexcept = default;
DataLoader::Iterator& DataLoader::Iterator::operator=(Iterator&& other) noexcept = default;
DataLoader::Iterator::~Iterator() = default;

Batch& DataLoader::Iterator::operator*() const { return epoch_->batch(); }

DataLoader::Iterator& DataLoader::Iterator::operator++() {
  epoch_->advance();
  return *this;
}

bool DataLoader::Iterator::operator==(End) const noexcept { return !epoch_ || epoch_->is_over(); }

DataLoader::DataLoader(AnyDataset dataset, DataLoaderOptions options)
    : dataset_(std::move(dataset)), options_(std::move(options)), seed_(options_.seed ? *options_.seed : drawn_seed()) {
  const auto require_at_least = [](const char* name, int64_t value, int least) {
    if (value < least) fail<ValueError>("DataLoader: {} must be at least {}, not {}", name, least, value);
  };
  require_at_least("batch_size", options_.batch_size, 1);
  require_at_least("num_workers", options_.num_workers, 0);
  require_at_least("prefetch_factor", options_.prefetch_factor, 1);
  if (options_.shuffle && options_.sampler) fail<ValueError>("DataLoader: give shuffle or a sampler, not both");
}

int64_t DataLoader::size() const {
  return batch_count(options_.sampler ? options_.sampler->size : dataset_->size(), options_);
}

DataLoader::Iterator DataLoader::begin() {
  const std::uint64_t seed = seed_at(seed_, epoch_);
  const Tensor order = order_of(dataset_->size(), options_, epoch_, Generator(seed)).to(dataset_->index_device());
  // All by value, since the iterator may outlive the loader.
  const auto load = [dataset = dataset_, collate = options_.collate_fn, size = options_.batch_size, order, seed,
                     records = is_grad_enabled()](int64_t number) {
    // The modes are the same on whichever thread this runs.
    const NoAutocast plain;
    std::optional<NoGrad> unrecorded;
    if (!records) unrecorded.emplace();
    const Tensor indices = order.narrow(0, number * size, std::min(size, order.size(0) - number * size));
    const Generator random(seed_at(seed, number));
    Batch batch = collate ? collate(samples_at(*dataset, indices, random)) : dataset->get_batch(indices, random);
    // Pending work would be left for the thread that trains.
    for (In field : batch)
      if (field.defined()) eval(field);
    return batch;
  };
  Iterator first(std::make_unique<Epoch>(load, batch_count(order.size(0), options_), options_));
  ++epoch_;
  return first;
}

}  // namespace plait::data
