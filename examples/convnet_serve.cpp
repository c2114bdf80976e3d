// Classifies Fashion-MNIST's test images with the network that convnet_train.py saved.

#include <fmt/format.h>

#include <cstdio>
#include <cxxopts.hpp>
#include <plait/plait.hpp>

#include "dataset.hpp"

using namespace plait;

namespace {

constexpr std::int64_t kBatchSize = 128;

nn::Sequential stage(std::int64_t inputs, std::int64_t outputs) {
  return nn::Sequential(nn::Conv2d(inputs, outputs, 3, {.padding = 1, .bias = false}), nn::BatchNorm2d(outputs),
                        nn::ReLU(), nn::MaxPool2d(2));
}

Tensor classify(const std::string& weights, const Tensor& images) {
  const nn::Sequential model(stage(1, 16), stage(16, 32), nn::Flatten(), nn::Linear(1568, 128), nn::ReLU(),
                             nn::Linear(128, 10));
  model.load_state_dict(load_dict(weights));
  model.eval();
  const NoGrad guard;
  std::vector<Tensor> classes;
  for (const Tensor& batch : images.split(kBatchSize)) classes.push_back(model(batch).argmax(1));
  return cat(classes);
}

}  // namespace

int main(int argc, char** argv) try {
  cxxopts::Options options("convnet_serve", "Classifies Fashion-MNIST's test images with a saved network.");
  auto add = options.add_options();
  add("weights", "What convnet_train.py wrote", cxxopts::value<std::string>());
  add("data", "The folder of the IDX files",
      cxxopts::value<std::string>()->default_value("/usr/share/datasets/fashion-mnist"), "FOLDER");
  add("predictions", "A .npy file for the class of each image", cxxopts::value<std::string>(), "FILE");
  add("h,help", "Show this help");
  options.positional_help("WEIGHTS").parse_positional("weights");

  const cxxopts::ParseResult arguments = options.parse(argc, argv);
  if (arguments.count("help") != 0 || arguments.count("weights") == 0 || !arguments.unmatched().empty()) {
    fmt::print("{}", options.help());
    return arguments.count("help") != 0 ? 0 : 2;
  }
  const dataset::Images test = dataset::read(arguments["data"].as<std::string>(), "t10k");
  const Tensor images = tensor(test.pixels).view({-1, 1, dataset::kSide, dataset::kSide}) / 255;
  const Tensor predictions = classify(arguments["weights"].as<std::string>(), images);
  if (arguments.count("predictions") != 0) save(predictions, arguments["predictions"].as<std::string>());
  fmt::print("test accuracy: {:.3f}\n", (predictions == tensor(test.labels)).to(float32).mean().item<double>());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "convnet_serve: %s\n", error.what());
  return 1;
}
