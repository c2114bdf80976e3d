// A Plan that is kept, and pointed at other arrays for each call.

#include <algorithm>
#include <cstring>

#include "backends/cpu/interpreter/evaluator.hpp"
#include "backends/cpu/small.hpp"

namespace plait::cpu {

class Routine {
 public:
  Routine(Program program, std::uint8_t result, std::span<const std::size_t> numbers)
      : program_(with_marks(std::move(program), result, numbers)), plan_(program_) {}

  bool run(std::span<const void* const> inputs, void* out, int64_t count) const {
    if (target_ != kernels().target) return false;
    std::byte* scratch = PLAIT_SCRATCH(plan_.scratch_bytes());
    Evaluator evaluator(plan_, scratch);
    std::byte* places[kPorts];
    const auto point_at = [&](int64_t start) {
      for (std::size_t p = 0; p < plan_.ports.size(); ++p) {
        const Port& port = plan_.ports[p];
        void* const array = port.role == Port::Role::store ? out : const_cast<void*>(inputs[port.first - marks_]);
        places[p] = static_cast<std::byte*>(array) + start * port.element_size;
      }
    };
    if (count >= kLeastCount) {
      for (int64_t start = 0; start < count; start += plan_.tile) {
        // The result lies on no input, so a short last tile may go over some elements again.
        const int64_t first = std::min(start, count - kLeastCount);
        point_at(first);
        evaluator.run_on(places, std::min(plan_.tile, count - first));
      }
      return true;
    }
    point_at(0);
    alignas(kCacheLine) std::byte padded[kPorts][kLeastCount * sizeof(Constant)];
    for (std::size_t p = 0; p < plan_.ports.size(); ++p) {
      const Port& port = plan_.ports[p];
      if (port.role != Port::Role::store) {
        // Copies of a true element keep the spare lanes on the functions' quick paths.
        plan_.loops.copy[port.access->dtype](padded[p], {0, 1}, places[p], {0, 0}, 1, kLeastCount);
        std::memcpy(padded[p], places[p], count * port.element_size);
      }
      places[p] = padded[p];
    }
    evaluator.run_on(places, kLeastCount);
    std::memcpy(out, places[plan_.ports.size() - 1], count * plan_.ports.back().element_size);
    return true;
  }

 private:
  static constexpr std::size_t kPorts = kRoutineInputs + 1;
  /// Below a whole vector, each loop would go an element at a time.
  static constexpr int64_t kLeastCount = 16;

  Program with_marks(Program program, std::uint8_t result, std::span<const std::size_t> numbers) {
    program.shape = {Plan::kShortestTile};
    for (std::size_t i = 0; i < numbers.size(); ++i) program.inputs[i].memory = marks_ + numbers[i];
    program.outputs.push_back({{marks_ + kRoutineInputs, program.steps[result].dtype, 0, {1}}, result});
    return program;
  }

  /// Their addresses stand for the arrays in the Plan.
  std::byte marks_[kPorts] = {};
  const char* target_ = kernels().target;
  Program program_;
  Plan plan_;
};

std::shared_ptr<const Routine> make_routine(Program program, std::uint8_t result,
                                            std::span<const std::size_t> numbers) {
  return std::make_shared<const Routine>(std::move(program), result, numbers);
}

bool run_routine(const Routine& routine, std::span<const void* const> inputs, void* out, int64_t count) noexcept {
  return routine.run(inputs, out, count);
}

}  // namespace plait::cpu
