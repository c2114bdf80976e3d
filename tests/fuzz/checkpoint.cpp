// The input is the outline of a checkpoint, of either version, and after each kTensor a tensor: a byte that chooses its
// form, and its name. With no outline it is a checkpoint of version 1 from C++.

#include <algorithm>

#include <plait/plait.hpp>

#include "fuzz/files.hpp"
#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

constexpr std::string_view kTensor = "<tensor>";

Tensor tensor_of_form(unsigned form) {
  switch (form % 5) {
    case 0: return full({}, 1);
    case 1: return full({}, 0.5, {.dtype = float64});
    case 2: return full({1}, 0.25, {.dtype = float64});
    case 3: return full({2}, 'a', {.dtype = uint8});
    default: return ones({2});
  }
}

bool are_same_parts(const Checkpoint& a, const Checkpoint& b) {
  using Kind = Checkpoint::Kind;
  const Checkpoint *a_type = a.python_type(), *b_type = b.python_type();
  if (a.kind() != b.kind() || (a_type == nullptr) != (b_type == nullptr)) return false;
  if (a_type != nullptr && !are_same_parts(*a_type, *b_type)) return false;
  switch (a.kind()) {
    case Kind::none: return true;
    case Kind::string: return a.text() == b.text();
    case Kind::number:
    case Kind::tensor: return are_same(a.to_tensor(), b.to_tensor());
    case Kind::dict:
      return std::ranges::equal(a.items(), b.items(), [](const auto& x, const auto& y) {
        return are_same_parts(x.first, y.first) && are_same_parts(x.second, y.second);
      });
    default: return std::ranges::equal(a.elements(), b.elements(), are_same_parts);
  }
}

void offer_as_states(const Checkpoint& part) {
  optim::Adam optimizer({ones({2})});
  optim::ExponentialLR scheduler(optimizer, 0.5);
  unless_refused<Error>([&] { return optimizer.load_state_dict(part), true; });
  unless_refused<Error>([&] { return scheduler.load_state_dict(part), true; });
}

bool check_checkpoint(std::string_view input) {
  SaveOptions options;
  if (const std::string_view outline = take_until(input, kTensor); !outline.empty())
    options.metadata["plait.checkpoint"] = outline;
  TensorDict tensors;
  while (!input.empty()) {
    const unsigned form = take_byte(input);
    tensors.set(std::string(take_until(input, kTensor)), tensor_of_form(form));
  }
  const std::filesystem::path path = scratch_path("checkpoint.safetensors");
  if (!unless_refused<ValueError>([&] { return save(tensors, path, options), true; })) return false;
  const auto loaded = unless_refused<FileError>([&] { return load_checkpoint(path); });
  if (!loaded) return false;
  save_checkpoint(*loaded, path);
  require(are_same_parts(load_checkpoint(path), *loaded), "what loads is saved and loads the same");
  if (loaded->kind() == Checkpoint::Kind::dict)
    for (const auto& [key, part] : *loaded) offer_as_states(part);
  return true;
}

}  // namespace

Target checkpoint_target() {
  optim::Adam optimizer({ones({2})});
  const optim::ExponentialLR scheduler(optimizer, 0.5);
  const std::filesystem::path path = scratch_path("checkpoint.safetensors");
  save_checkpoint({{"o", optimizer.state_dict()}, {"s", scheduler.state_dict()}}, path);
  return {
      "checkpoint",
      check_checkpoint,
      {load_metadata(path).at("plait.checkpoint"),
       R"({"version":2,"state":[{"type":["a",1],"value":{"tensor":"w"}},{"bytes":[255]},{"float":"nan"}]}<tensor>1w)",
       R"({"dict": [[{"tuple": [1, null]}, [NaN, -Infinity, 1e-7, 123456789012345678901234, "\udcff\ud83d\ude42"]]]})",
       "<tensor>2o/param_groups.0.param_count<tensor>3o/param_groups.0.maximize<tensor>1o/state.0.exp_avg",
       "<tensor>2s/last_epoch<tensor>4s/base_lrs<tensor>4s/last_lr<tensor>0s/_kind<tensor>1plain"},
      {std::string(kTensor),
       R"({"tensor":"w"})",
       R"({"tuple":[)",
       R"({"dict":[[)",
       R"({"type":"int","value":)",
       R"({"float":"-inf"})",
       R"("version":)",
       "Infinity",
       "\\ud800",
       "\\u0000",
       "true",
       "[[[[[[[[",
       "]]]]]]]]",
       "18446744073709551616",
       "1e999",
       "param_groups.1.",
       "amsgrad",
       "beta1",
       "beta2",
       "betas",
       "_step_count"}};
}

}  // namespace plait::fuzz
