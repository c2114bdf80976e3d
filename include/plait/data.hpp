#pragma once

// Data sets, and a loader that batches them and prefetches on threads; see docs/data.md.

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <plait/distributed.hpp>
#include <plait/generator.hpp>
#include <plait/tensor.hpp>

namespace plait::data {

/// The fields of one sample, such as an image and its label.
using Sample = std::vector<Tensor>;
/// The same fields, for several samples.
using Batch = std::vector<Tensor>;

/// Stacks each field along a new first dimension. Throws ValueError unless there are samples, with equally many fields.
[[nodiscard]] PLAIT_API Batch default_collate(const std::vector<Sample>& samples);

/// Samples by number. A loader's workers call it at the same time, from several threads.
class PLAIT_API Dataset {
 public:
  virtual ~Dataset();

  /// How many samples there are.
  [[nodiscard]] virtual std::int64_t size() const = 0;
  /// One sample. What it draws from `random` depends only on the loader's seed, the epoch and the place in the epoch.
  [[nodiscard]] virtual Sample get(std::int64_t index, const Generator& random) const = 0;
  /// The collated samples at a vector of int64 `indices`. Override it if several are quicker to read together.
  [[nodiscard]] virtual Batch get_batch(const Tensor& indices, const Generator& random) const;
  /// Where `get_batch` likes its indices. A loader moves them there once for each epoch.
  [[nodiscard]] virtual Device index_device() const { return {}; }
};

/// Owns a data set of any class, which its copies share. It is made from the data set, or from a `shared_ptr` to it.
class AnyDataset {
 public:
  template <std::derived_from<Dataset> Own>
  AnyDataset(Own dataset) : dataset_(std::make_shared<const Own>(std::move(dataset))) {}
  template <std::derived_from<Dataset> Own>
  AnyDataset(std::shared_ptr<Own> dataset) : dataset_(std::move(dataset)) {
    if (!dataset_) throw ValueError("AnyDataset: the pointer to the data set is null");
  }

  /// The data set.
  const Dataset* operator->() const noexcept { return dataset_.get(); }
  const Dataset& operator*() const noexcept { return *dataset_; }

 private:
  std::shared_ptr<const Dataset> dataset_;
};

/// The rows of some tensors. A batch is one gather from each.
class PLAIT_API TensorDataset final : public Dataset {
 public:
  /// Throws ShapeError unless they have equally many rows.
  explicit TensorDataset(std::vector<Tensor> tensors);

  [[nodiscard]] std::int64_t size() const override;
  [[nodiscard]] Sample get(std::int64_t index, const Generator& random) const override;
  [[nodiscard]] Batch get_batch(const Tensor& indices, const Generator& random) const override;
  [[nodiscard]] Device index_device() const override;

 private:
  std::vector<Tensor> tensors_;
};

/// Some of another data set's samples.
class PLAIT_API Subset final : public Dataset {
 public:
  /// Throws IndexError unless each of the int64 `indices` is that of a sample.
  Subset(AnyDataset dataset, const Tensor& indices);

  [[nodiscard]] std::int64_t size() const override;
  [[nodiscard]] Sample get(std::int64_t index, const Generator& random) const override;
  [[nodiscard]] Batch get_batch(const Tensor& indices, const Generator& random) const override;

 private:
  AnyDataset dataset_;
  Tensor indices_;
};

/// Several data sets, one after another.
class PLAIT_API ConcatDataset final : public Dataset {
 public:
  explicit ConcatDataset(std::vector<AnyDataset> datasets);

  [[nodiscard]] std::int64_t size() const override;
  [[nodiscard]] Sample get(std::int64_t index, const Generator& random) const override;

 private:
  std::vector<AnyDataset> datasets_;
  /// Where each starts, and then where the last ends.
  std::vector<std::int64_t> starts_;
};

/// Deals the samples out at random. Throws ValueError unless `lengths` add up to their number.
[[nodiscard]] PLAIT_API std::vector<Subset> random_split(const AnyDataset& dataset,
                                                         const std::vector<std::int64_t>& lengths,
                                                         const GeneratorOption& options = {});

/// Which samples an epoch visits, and in which order.
struct PLAIT_API Sampler {
  using Order = std::function<Tensor(std::int64_t epoch, const Generator& random)>;

  /// `order` gives a vector of `size` int64 indices.
  Sampler(std::int64_t size, Order order);
  /// This rank's share. The loader tells it the epoch.
  Sampler(const distributed::DistributedSampler& sampler);

  /// How many samples an epoch has.
  std::int64_t size;
  /// Their indices.
  Order order;
};

struct DataLoaderOptions {
  std::int64_t batch_size = 1;
  bool shuffle = false;
  /// In place of `shuffle`.
  std::optional<Sampler> sampler = {};
  /// Threads that load ahead. With none, a batch is loaded when the loop asks for it.
  int num_workers = 0;
  /// In place of `default_collate`.
  std::function<Batch(const std::vector<Sample>&)> collate_fn = {};
  /// Leaves out a last batch that is not full.
  bool drop_last = false;
  /// How many batches may be loaded ahead, for each worker.
  int prefetch_factor = 2;
  /// Drawn from the default generator unless given.
  std::optional<std::uint64_t> seed = {};
};

/// Batches, for a range-for. Each loop over it is the next epoch. A seed gives the same batches in the same order,
/// however many workers there are.
class PLAIT_API DataLoader {
  class Epoch;

 public:
  /// What `end` gives.
  struct End {};

  /// Owns an epoch's workers. When it goes, they finish the batches that they have begun, and stop.
  class PLAIT_API Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    Iterator(Iterator&& other) noexcept;
    Iterator& operator=(Iterator&& other) noexcept;
    ~Iterator();

    /// Waits for the batch, or throws what loading it threw.
    Batch& operator*() const;
    /// Goes on to the next batch, also after one that threw.
    Iterator& operator++();
    void operator++(int) { ++*this; }
    /// Whether the epoch is over.
    bool operator==(End) const noexcept;

   private:
    friend DataLoader;
    explicit Iterator(std::unique_ptr<Epoch> epoch) noexcept;

    std::unique_ptr<Epoch> epoch_;
  };

  /// Throws ValueError for an option out of range, or for both `shuffle` and a `sampler`.
  explicit DataLoader(AnyDataset dataset, DataLoaderOptions options = {});

  /// How many batches an epoch has.
  [[nodiscard]] std::int64_t size() const;
  /// Says which epoch the next loop is, in order to resume. The first is 0.
  void set_epoch(std::int64_t epoch) noexcept { epoch_ = epoch; }

  /// Starts an epoch.
  [[nodiscard]] Iterator begin();
  /// Equals an iterator whose epoch is over.
  [[nodiscard]] End end() const noexcept { return {}; }

 private:
  AnyDataset dataset_;
  DataLoaderOptions options_;
  std::uint64_t seed_;
  std::int64_t epoch_ = 0;
};

}  // namespace plait::data
