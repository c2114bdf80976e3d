#include "fusion/replay.hpp"

#include <algorithm>
#include <atomic>

#include "core/limits.hpp"
#include "fusion/direct.hpp"
#include "fusion/long_chain.hpp"
#include "fusion/pass.hpp"

namespace plait::fusion {
namespace {

struct Recording {
  ReplayKey key;
  DType result = float32;
  /// Null if the composition cannot be replayed.
  std::shared_ptr<const cpu::Routine> routine = {};
};

// Each is kept for the life of the process, in a table that takes no lock. Those with settings have a limit of their
// own, so that a setting which changes at every call cannot crowd out the others.
constexpr int kMostRecordings = 64;
std::array<std::atomic<const Recording*>, std::size_t{4} * kMostRecordings> recordings;
std::array<std::atomic<int>, 2> recording_counts;

std::unique_ptr<Recording> record_steps(const ReplayKey& key, std::size_t count,
                                        const std::function<Array(std::span<const Array>)>& compose) {
  const Shape shape{kSmallElements};
  std::vector<Array> stand_ins;
  for (std::size_t i = 0; i < count; ++i) stand_ins.push_back(filled(full(shape, 1, key.dtypes[i], Device())));
  const LongChain chain;
  const int64_t programs = statistics().programs;
  const Array y = compose(stand_ins);
  auto recording = std::make_unique<Recording>(Recording{key, y.dtype()});
  if (statistics().programs != programs || y.shape() != shape || !y.buffer->is_pending()) return recording;

  Program program;
  std::uint8_t result = 0;
  {
    const Pass pass(y, shape, Pass::Purpose::read);
    program = pass.program;
    result = pass.value;
  }
  std::vector<std::size_t> numbers;
  for (const Access& input : program.inputs) {
    const auto source = std::ranges::find_if(stand_ins, [&](const Array& x) {
      return input.memory == x.address() && input.dtype == x.dtype() && input.strides == x.layout.strides;
    });
    if (source == stand_ins.end()) return recording;
    numbers.push_back(source - stand_ins.begin());
  }
  recording->routine = make_routine(std::move(program), result, numbers);
  return recording;
}

/// Null if there is no room for another.
template <class Record>
const Recording* find_recording(const ReplayKey& key, const Record& record) {
  const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(key.function) + key.settings[0] + 3 * key.settings[1];
  std::atomic<int>& count = recording_counts[key.settings == decltype(key.settings){} ? 0 : 1];
  std::unique_ptr<Recording> made;
  for (std::size_t place = mixed * 0x9e3779b97f4a7c15 >> 56;; ++place) {
    std::atomic<const Recording*>& slot = recordings[place % recordings.size()];
    const Recording* found = slot.load(std::memory_order_acquire);
    if (found == nullptr) {
      if (!made && (count.load(std::memory_order_relaxed) >= kMostRecordings || count++ >= kMostRecordings))
        return nullptr;
      if (!made) made = record();
      if (slot.compare_exchange_strong(found, made.get())) found = made.release();
    }
    if (found->key == key) return found;
  }
}

}  // namespace

std::optional<Array> replay(const ReplayKey& key, std::span<const Array* const> inputs,
                            const std::function<Array(std::span<const Array>)>& compose) {
  const Shape& shape = inputs[0]->shape();
  const int64_t count = numel(shape);
  const auto suits = [&](const Array* x) {
    return x->device().is_cpu() && x->shape() == shape && x->layout.is_contiguous();
  };
  if (count == 0 || count >= kSmallElements || !std::ranges::all_of(inputs, suits) || !is_enabled()) return {};
  const Recording* const recording = find_recording(key, [&] { return record_steps(key, inputs.size(), compose); });
  if (recording == nullptr || !recording->routine) return {};
  std::optional result = empty_array(shape, recording->result, Device());
  if (!run_directly(*recording->routine, inputs, *result)) result.reset();
  return result;
}

}  // namespace plait::fusion
