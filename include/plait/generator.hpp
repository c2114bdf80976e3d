#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <plait/detail/export.hpp>

namespace plait {

/// A stream of random numbers (Philox), the same whatever the device, thread count or fusion. Copies share one stream,
/// which any thread may draw from.
class PLAIT_API Generator {
 public:
  /// All there is to a stream: its seed, and how many numbers have been drawn.
  struct State {
    std::uint64_t seed = 0;
    std::uint64_t drawn = 0;
    friend bool operator==(const State&, const State&) = default;
  };

  /// A new stream, at the beginning of `seed`'s numbers.
  explicit Generator(std::uint64_t seed = 0);

  /// Starts the stream of `seed` from its beginning.
  void manual_seed(std::uint64_t seed) const;
  /// The seed that the stream was last started from.
  [[nodiscard]] std::uint64_t initial_seed() const;
  /// Where the stream stands.
  [[nodiscard]] State get_state() const;
  /// Takes the stream back, or on, to `state`.
  void set_state(State state) const;
  /// Passes over `count` numbers, and returns the state before them.
  State advance(std::uint64_t count) const;

 private:
  struct Stream;
  std::shared_ptr<Stream> stream_;
};

struct GeneratorOption {
  std::optional<Generator> generator = {};
};

/// The generator that is used when none is given. As in PyTorch, its seed differs in each run until it is set.
[[nodiscard]] PLAIT_API const Generator& default_generator();

/// Seeds the default generator.
PLAIT_API void manual_seed(std::uint64_t seed);

}  // namespace plait
