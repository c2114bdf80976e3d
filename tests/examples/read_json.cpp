// Prints the config.json of a model, for test_hub.py.

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "hub.hpp"

int main(int, char** argv) try {
  nlohmann::json config;
  hub::read(argv[1], "config.json", [&](const auto& path) { config = nlohmann::json::parse(std::ifstream(path)); });
  std::cout << config;
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
