#pragma once

// What the C++ sides share: their inputs, and the protocol that side.py describes.

#include <chrono>
#include <cstdint>
#include <fstream>
#include <functional>
#include <iostream>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

using Sizes = std::vector<std::int64_t>;

/// The same numbers as noise.py's.
class Noise {
 public:
  /// In [-1, 1).
  std::vector<float> uniform(const Sizes& shape) {
    std::vector<float> values(count(shape));
    for (float& value : values) value = static_cast<float>(engine_() >> 8) / (1 << 23) - 1;
    return values;
  }

  std::vector<std::int64_t> integers(const Sizes& shape, std::int64_t limit) {
    std::vector<std::int64_t> values(count(shape));
    for (std::int64_t& value : values) value = engine_() % limit;
    return values;
  }

 private:
  static std::int64_t count(const Sizes& shape) {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  }

  std::mt19937 engine_{0};
};

struct Row {
  explicit Row(std::istream& words) {
    std::string dtype;
    words >> work >> dtype;
    is_quantized = dtype == "int8" && work.starts_with("served_");
    if (dtype != "float32" && !is_quantized) throw std::invalid_argument("the C++ sides work in float32, not " + dtype);
    for (std::string word; words >> word;) {
      Sizes& shape = shapes.emplace_back();
      std::istringstream sizes(word);
      for (std::string size; std::getline(sizes, size, ',');) shape.push_back(std::stoll(size));
    }
  }

  std::string work;
  bool is_quantized = false;
  std::vector<Sizes> shapes;
};

struct Result {
  Sizes shape;
  std::vector<double> values;
};

template <class Side>
double seconds_for(Side& side, std::int64_t calls) {
  const auto start = std::chrono::steady_clock::now();
  side.repeat(calls);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The whole of a side's `main`. `Side(device, threads)` has `description()`, `prepare(row)`, `repeat(calls)`, which
/// returns when all the work is finished, and `result()`.
template <class Side>
int serve(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("takes a device and a thread count; bench/run.py starts it");
  Side side(argv[1], std::stoi(argv[2]));
  std::cout << side.description() << std::endl;
  for (std::string command, argument; std::getline(std::cin >> command >> std::ws, argument);) {
    if (command == "prepare") {
      std::istringstream words(argument);
      side.prepare(Row(words));
      std::cout << "ready";
    } else if (command == "time") {
      std::cout << seconds_for(side, std::stoll(argument));
    } else {
      const Result result = side.result();
      std::ofstream file(argument, std::ios::binary);
      file.write(reinterpret_cast<const char*>(result.values.data()), result.values.size() * sizeof(double));
      if (!file.flush()) throw std::runtime_error("cannot write " + argument);
      for (const std::int64_t size : result.shape) std::cout << size << ' ';
    }
    std::cout << std::endl;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}

}  // namespace bench
