#include <pthread.h>

#include <atomic>
#include <random>

#include <plait/generator.hpp>

namespace plait {

struct Generator::Stream {
  std::atomic<std::uint64_t> seed;
  std::atomic<std::uint64_t> drawn;
};

Generator::Generator(std::uint64_t seed) : stream_(std::make_shared<Stream>()) { manual_seed(seed); }

void Generator::manual_seed(std::uint64_t seed) const { set_state({seed, 0}); }
std::uint64_t Generator::initial_seed() const { return stream_->seed; }
Generator::State Generator::get_state() const { return {stream_->seed, stream_->drawn}; }

void Generator::set_state(State state) const {
  stream_->seed = state.seed;
  stream_->drawn = state.drawn;
}

Generator::State Generator::advance(std::uint64_t count) const {
  return {stream_->seed, stream_->drawn.fetch_add(count)};
}

const Generator& default_generator() {
  static const auto* const generator = [] {
    std::random_device entropy;
    return new Generator(std::uniform_int_distribution<std::uint64_t>()(entropy));
  }();
  return *generator;
}

// A child that was forked while another thread was seeding it would wait for that thread for ever.
[[maybe_unused]] static const int seeds_before_a_fork =
    pthread_atfork([] { static_cast<void>(default_generator()); }, nullptr, nullptr);

void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

}  // namespace plait
