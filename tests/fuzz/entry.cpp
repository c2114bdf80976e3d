// What libFuzzer calls. `fuzz --list` names the targets, `fuzz --TARGET --prepare FOLDER` writes one's seeds and
// dictionary, and `fuzz --TARGET OPTION...` fuzzes it, or replays the files that are named.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>

#include <plait/runtime.hpp>

#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

bool (*chosen_check)(std::string_view) = nullptr;

void prepare(const Target& target, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder / "corpus");
  for (int number = 0; const std::string& seed : target.seeds)
    std::ofstream(folder / "corpus" / ("seed-" + std::to_string(number++)), std::ios::binary) << seed;
  std::ofstream dictionary(folder / "dictionary");
  dictionary << std::hex << std::setfill('0');
  for (const std::string& word : target.dictionary) {
    dictionary << '"';
    for (const unsigned char byte : word) dictionary << "\\x" << std::setw(2) << +byte;
    dictionary << "\"\n";
  }
}

void choose_target(const std::vector<std::string>& arguments) {
  const std::vector<Target> targets = all_targets();
  const auto target = std::ranges::find_if(
      targets, [&](const Target& each) { return !arguments.empty() && arguments[0] == "--" + each.name; });
  if (target == targets.end()) {
    const bool is_asked = arguments == std::vector<std::string>{"--list"};
    if (!is_asked) std::cerr << "There is no such target. They are:\n";
    for (const Target& each : targets) std::cout << each.name << '\n';
    std::exit(is_asked ? 0 : 2);
  }
  if (arguments.size() == 3 && arguments[1] == "--prepare") {
    prepare(*target, arguments[2]);
    std::exit(0);
  }
  chosen_check = target->check;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  set_num_threads(1);
  choose_target({*arguments + 1, *arguments + *count});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  // libFuzzer's own limit is on the clock, so it has to allow for a busy machine.
  const std::clock_t start = std::clock();
  chosen_check({reinterpret_cast<const char*>(bytes), size});
  require(std::clock() - start < 2 * CLOCKS_PER_SEC, "an input takes under two seconds of CPU time");
  return 0;
}

}  // namespace plait::fuzz
