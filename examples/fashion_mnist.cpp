// Trains a multilayer perceptron to tell Fashion-MNIST's ten kinds of clothing apart. Under mpirun, the ranks share
// each batch.

#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <cxxopts.hpp>
#include <plait/plait.hpp>

#include "dataset.hpp"

using namespace plait;

namespace {

constexpr std::int64_t kBatchSize = 128;
constexpr double kLearningRate = 2e-3;

using Model = nn::parallel::DistributedDataParallel<nn::Sequential>;

struct Data {
  Tensor images;
  Tensor labels;
};

Data load(const std::string& folder, const std::string& part) {
  const dataset::Images data = dataset::read(folder, part);
  const Tensor pixels = tensor(data.pixels).view({-1, dataset::kPixels});
  // The mean and standard deviation are those of the training images.
  return {(pixels / 255.0 - 0.286) / 0.353, tensor(data.labels).to(int64)};
}

/// Prints once, however many ranks there are.
template <class... Values>
void report(fmt::format_string<Values...> text, Values&&... values) {
  if (distributed::get_rank() == 0) fmt::print(text, std::forward<Values>(values)...);
}

/// One pass over this rank's samples; returns the mean loss of all the ranks.
double train_epoch(const Model& model, optim::Optimizer& optimizer, data::DataLoader& loader) {
  // The total stays on the device, so that no step waits for a GPU.
  const Tensor total = zeros({});
  std::int64_t samples = 0;
  for (const data::Batch& batch : loader) {
    const Tensor& images = batch[0];
    const Tensor& labels = batch[1];
    const Tensor loss = cross_entropy(model(images), labels);
    loss.backward();
    optimizer.step();
    optimizer.zero_grad();
    total += loss.detach() * labels.size(0);
    samples += labels.size(0);
  }
  distributed::all_reduce(total, distributed::ReduceOp::AVG);
  return total.item<double>() / samples;
}

double accuracy(const Model& model, const Data& data) {
  const NoGrad guard;
  return (model(data.images).argmax(1) == data.labels).to(float32).mean().item<double>();
}

void run(const std::string& folder, Device device, int epochs, std::uint64_t seed) {
  distributed::init_process_group();
  manual_seed(seed);
  set_default_device(device);
  const Data train = load(folder, "train");
  const Data test = load(folder, "t10k");
  report("{}, {} threads\n", device_name(Device()), get_num_threads());
  if (distributed::get_world_size() > 1) report("on each of {} ranks\n", distributed::get_world_size());
  if (!device.is_cpu()) report("{}: {}\n", to_string(device), device_name(device));
  report("training on {} images, testing on {}\n", train.labels.size(0), test.labels.size(0));

  const Model model(nn::Sequential{nn::Linear(dataset::kPixels, 256), nn::ReLU(), nn::Linear(256, 128), nn::ReLU(),
                                   nn::Linear(128, dataset::kClasses)});
  // Gathering a batch from memory is too quick to be worth a worker.
  data::DataLoader loader(data::TensorDataset({train.images, train.labels}),
                          {.batch_size = std::max<std::int64_t>(kBatchSize / distributed::get_world_size(), 1),
                           .sampler = distributed::DistributedSampler(train.labels.size(0), {.seed = seed})});
  optim::Adam optimizer(model.parameters(), {.lr = kLearningRate});
  optim::LinearLR schedule(optimizer, {.start_factor = 1, .end_factor = 0, .total_iters = epochs});
  const auto start = std::chrono::steady_clock::now();
  for (int epoch = 0; epoch < epochs; ++epoch) {
    std::fflush(stdout);
    const double loss = train_epoch(model, optimizer, loader);
    schedule.step();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    report("epoch {:2}/{}  loss {:.4f}  {:5.1f} s\n", epoch + 1, epochs, loss, elapsed.count());
  }
  report("test accuracy: {:.3f}\n", accuracy(model, test));
}

}  // namespace

int main(int argc, char** argv) try {
  cxxopts::Options options("fashion_mnist", "Trains a multilayer perceptron on Fashion-MNIST.");
  auto add = options.add_options();
  add("data", "The folder of the four IDX files, gzipped or not",
      cxxopts::value<std::string>()->default_value("/usr/share/datasets/fashion-mnist"), "FOLDER");
  add("device", "cpu, cuda[:N], opencl[:N] or gpu", cxxopts::value<std::string>()->default_value("cpu"), "NAME");
  add("epochs", "Passes over the training images", cxxopts::value<int>()->default_value("10"), "N");
  add("seed", "Decides the first weights and the batches", cxxopts::value<std::uint64_t>()->default_value("0"), "N");
  add("h,help", "Show this help");

  const cxxopts::ParseResult arguments = options.parse(argc, argv);
  if (arguments.count("help") != 0) {
    fmt::print("{}", options.help());
    return 0;
  }
  if (!arguments.unmatched().empty()) {
    throw std::invalid_argument(fmt::format("unexpected argument '{}'; see --help", arguments.unmatched().front()));
  }
  const int epochs = arguments["epochs"].as<int>();
  if (epochs < 1) throw std::invalid_argument(fmt::format("--epochs must be at least 1, not {}", epochs));

  run(arguments["data"].as<std::string>(), arguments["device"].as<std::string>(), epochs,
      arguments["seed"].as<std::uint64_t>());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fashion_mnist: %s\n", error.what());
  return 1;
}
