// Says what a JPEG or PNG shows, with ResNet-18's published weights.

#include "resnet18.hpp"

#include <fmt/format.h>
#include <libexif/exif-data.h>
#include <stb/stb_image.h>

#include <cstdio>
#include <cxxopts.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "hub.hpp"

using namespace plait;

namespace {

constexpr std::int64_t kSide = 224;
// Of the shorter side, as the weights were evaluated.
constexpr double kCropShare = 0.95;

/// A camera stores a picture as its sensor saw it, with one of eight ways to turn it.
Tensor upright(Tensor image, const std::string& path) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(exif_data_new_from_file(path.c_str()),
                                                                   exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->size < 2) return image;
  const int way = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  if (way >= 5 && way <= 8) image = image.mT();
  if (way == 2 || way == 3 || way == 6 || way == 7) image = image.flip(2);
  if (way == 3 || way == 4 || way == 7 || way == 8) image = image.flip(1);
  return image;
}

/// `[3, height, width]` bytes.
Tensor read_image(const std::string& path) {
  int width = 0, height = 0, channels = 0;
  std::uint8_t* pixels = stbi_load(path.c_str(), &width, &height, &channels, 3);
  if (pixels == nullptr) throw std::runtime_error(fmt::format("cannot read {}: {}", path, stbi_failure_reason()));
  return upright(from_blob(pixels, {height, width, 3}, {.deleter = stbi_image_free}).permute(2, 0, 1), path);
}

/// The middle square, scaled and standardised as ImageNet's pictures were.
Tensor prepared(const Tensor& image) {
  const auto side = std::max<std::int64_t>(1, kCropShare * std::min(image.size(1), image.size(2)));
  const Tensor square =
      image.narrow(1, (image.size(1) - side) / 2, side).narrow(2, (image.size(2) - side) / 2, side).unsqueeze(0) / 255;
  const Tensor scaled = side >= kSide ? nn::functional::adaptive_avg_pool2d(square, kSide)
                                      : nn::functional::interpolate(square, {.size = kSide, .mode = "bilinear"});
  return (scaled - tensor({0.485, 0.456, 0.406}).view(3, 1, 1)) / tensor({0.229, 0.224, 0.225}).view(3, 1, 1);
}

nlohmann::json class_names(const std::string& model) {
  nlohmann::json config;
  hub::read(model, "config.json", [&](const std::filesystem::path& path) {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot read " + path.string());
    config = nlohmann::json::parse(file);
  });
  return config.at("id2label");
}

}  // namespace

int main(int argc, char** argv) try {
  cxxopts::Options options("resnet18",
                           "Says what a JPEG or PNG shows. A MODEL is a name on Hugging Face, or a folder.");
  auto add = options.add_options();
  add("image", "The picture", cxxopts::value<std::string>());
  add("model", "Has model.safetensors", cxxopts::value<std::string>()->default_value("timm/resnet18.a1_in1k"), "MODEL");
  add("names", "Has a config.json that names the classes; \"none\" shows their numbers",
      cxxopts::value<std::string>()->default_value("microsoft/resnet-50"), "MODEL");
  add("device", "cpu, cuda[:N], opencl[:N] or gpu", cxxopts::value<std::string>()->default_value("cpu"), "NAME");
  add("save", "A .safetensors or .npz file for the network's input and logits", cxxopts::value<std::string>(), "FILE");
  add("h,help", "Show this help");
  options.positional_help("IMAGE").parse_positional("image");

  const cxxopts::ParseResult arguments = options.parse(argc, argv);
  if (arguments.count("help") != 0 || arguments.count("image") == 0 || !arguments.unmatched().empty()) {
    fmt::print("{}", options.help());
    return arguments.count("help") != 0 ? 0 : 2;
  }
  const auto text = [&](const char* name) { return arguments[name].as<std::string>(); };
  const Tensor input = prepared(read_image(text("image"))).to(text("device"));
  const nlohmann::json names = text("names") == "none" ? nlohmann::json::object() : class_names(text("names"));

  const resnet::ResNet18 model;
  TensorDict weights;
  hub::read(text("model"), "model.safetensors", [&](const std::filesystem::path& path) { weights = load_dict(path); });
  model.load_state_dict(std::exchange(weights, {}));
  model.to(input.device());
  model.eval();
  const NoGrad guard;
  const Tensor logits = model(input);
  if (arguments.count("save") != 0) save({{"input", input}, {"logits", logits}}, text("save"));

  const auto [chances, classes] = logits[0].softmax().topk(5);
  for (int i = 0; i < 5; ++i) {
    const std::string number = std::to_string(classes[i].item<int>());
    fmt::print("{:5.1f}%  {}\n", 100 * chances[i].item<double>(), names.value(number, number));
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "resnet18: %s\n", error.what());
  return 1;
}
