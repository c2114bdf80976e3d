#include "data/datasets.hpp"

#include <algorithm>

#include <plait/ops/random.hpp>

#include "primitives/common.hpp"

namespace plait::data {
namespace {

void check_sample_index(const char* operation, int64_t index, int64_t size) {
  if (index < 0 || index >= size) fail<IndexError>("{}: there is no sample {} among {}", operation, index, size);
}

}  // namespace

void check_indices(const char* operation, In indices, int64_t size) {
  if (indices.dtype() != int64) fail<TypeError>("{}: indices must be int64, not {}", operation, indices.dtype());
  if (indices.ndim() != 1)
    fail<DimensionError>("{}: indices must be a vector, not of shape {}", operation, indices.shape());
  for (const int64_t index : indices.to_vector<int64_t>()) check_sample_index(operation, index, size);
}

std::vector<Sample> samples_at(const Dataset& dataset, In indices, const Generator& random) {
  std::vector<Sample> samples;
  for (const int64_t index : indices.to_vector<int64_t>()) samples.push_back(dataset.get(index, random));
  return samples;
}

Batch default_collate(const std::vector<Sample>& samples) {
  if (samples.empty()) fail<ValueError>("default_collate: there are no samples");
  std::vector<std::vector<Tensor>> fields(samples[0].size());
  for (const Sample& sample : samples) {
    if (sample.size() != fields.size())
      fail<ValueError>("default_collate: one sample has {} fields and another {}", fields.size(), sample.size());
    for (std::size_t f = 0; f < fields.size(); ++f) fields[f].push_back(sample[f]);
  }
  Batch batch;
  for (const std::vector<Tensor>& field : fields) batch.push_back(stack(field));
  return batch;
}

Dataset::~Dataset() = default;

Batch Dataset::get_batch(In indices, const Generator& random) const {
  return default_collate(samples_at(*this, indices, random));
}

TensorDataset::TensorDataset(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {
  if (tensors_.empty()) fail<ValueError>("TensorDataset: there are no tensors");
  for (In field : tensors_)
    if (field.ndim() == 0 || field.size(0) != size())
      fail<ShapeError>("TensorDataset: the tensors must have equally many rows, but have shapes {} and {}",
                       tensors_[0].shape(), field.shape());
}

int64_t TensorDataset::size() const { return tensors_[0].size(0); }

Sample TensorDataset::get(int64_t index, const Generator& /*random*/) const {
  check_sample_index("TensorDataset", index, size());
  Sample sample;
  for (In field : tensors_) sample.push_back(field.select(0, index));
  return sample;
}

Batch TensorDataset::get_batch(In indices, const Generator& /*random*/) const {
  Batch batch;
  for (In field : tensors_) batch.push_back(field.index_select(0, indices.to(field.device())));
  return batch;
}

Device TensorDataset::index_device() const { return tensors_[0].device(); }

Subset::Subset(AnyDataset dataset, In indices) : dataset_(std::move(dataset)), indices_(indices.cpu().clone()) {
  check_indices("Subset", indices_, dataset_->size());
}

int64_t Subset::size() const { return indices_.size(0); }

Sample Subset::get(int64_t index, const Generator& random) const {
  check_sample_index("Subset", index, size());
  return dataset_->get(indices_.select(0, index).item<int64_t>(), random);
}

Batch Subset::get_batch(In indices, const Generator& random) const {
  return dataset_->get_batch(indices_.index_select(0, indices.cpu()), random);
}

ConcatDataset::ConcatDataset(std::vector<AnyDataset> datasets) : datasets_(std::move(datasets)), starts_{0} {
  for (const AnyDataset& dataset : datasets_) starts_.push_back(starts_.back() + dataset->size());
}

int64_t ConcatDataset::size() const { return starts_.back(); }

Sample ConcatDataset::get(int64_t index, const Generator& random) const {
  check_sample_index("ConcatDataset", index, size());
  const auto part = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
  return datasets_[part]->get(index - starts_[part], random);
}

std::vector<Subset> random_split(const AnyDataset& dataset, const std::vector<int64_t>& lengths,
                                 const GeneratorOption& options) {
  const int64_t size = dataset->size();
  int64_t left = size;
  for (const int64_t length : lengths) left = length < 0 || length > left ? -1 : left - length;
  if (left != 0) fail<ValueError>("random_split: the lengths must be at least 0 and add up to the {} samples", size);
  const Tensor order = randperm(size, {.device = Device(), .generator = options.generator});
  std::vector<Subset> parts;
  for (int64_t start = 0; const int64_t length : lengths) {
    parts.emplace_back(dataset, order.narrow(0, start, length));
    start += length;
  }
  return parts;
}

}  // namespace plait::data
