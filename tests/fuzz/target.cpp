#include "fuzz/target.hpp"

#include <algorithm>
#include <stdexcept>

namespace plait::fuzz {

std::vector<Target> all_targets() {
  return {npy_target(), npz_target(),        safetensors_target(), gguf_target(),
          pt_target(),  checkpoint_target(), einsum_target(),      device_target()};
}

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + promise);
}

void check_message(const Error& error) {
  const std::string_view message = error.what();
  require(!message.empty() && message.size() < 4000, "a message is short");
  require(std::ranges::none_of(message, [](unsigned char byte) { return byte < ' '; }), "a message is one line");
}

unsigned take_byte(std::string_view& input) {
  if (input.empty()) return 0;
  const unsigned char byte = input.front();
  input.remove_prefix(1);
  return byte;
}

std::string_view take_until(std::string_view& input, std::string_view separator) {
  const std::string_view part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(part.size() + separator.size(), input.size()));
  return part;
}

}  // namespace plait::fuzz
