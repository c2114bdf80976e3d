#include "io/flat_states.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

#include <plait/factories.hpp>

#include "core/excerpt.hpp"
#include "core/fail.hpp"
#include "io/outline.hpp"

namespace plait::io {
namespace {

using Kind = Checkpoint::Kind;

bool has_form(const Tensor& tensor, DType dtype, std::int64_t rank) {
  return tensor.defined() && tensor.dtype() == dtype && tensor.ndim() == rank;
}

bool has_form(const TensorDict& flat, std::string_view name, DType dtype, std::int64_t rank) {
  return flat.contains(name) && has_form(flat[name], dtype, rank);
}

/// The number that flattens to `tensor`, or else the tensor.
Checkpoint as_number(const Tensor& tensor) {
  if (has_form(tensor, float64, 0) || has_form(tensor, int64, 0) || has_form(tensor, bool_, 0)) return tensor.item();
  return tensor;
}

/// A name such as `state.3.exp_avg`, after its first word.
struct Numbered {
  std::int64_t number;
  std::string rest;
};

std::optional<Numbered> numbered(std::string_view name, std::string_view word) {
  if (!name.starts_with(word)) return std::nullopt;
  std::int64_t number = -1;
  std::from_chars(name.data() + word.size(), name.data() + name.size(), number);
  const std::string start = fmt::format("{}{}.", word, number);
  if (number < 0 || !name.starts_with(start)) return std::nullopt;
  return Numbered{number, std::string(name.substr(start.size()))};
}

/// The options of the standard optimisers that are tuples, with their lengths.
constexpr std::pair<const char*, std::size_t> kTuples[] = {
    {"betas", 2}, {"etas", 2}, {"step_sizes", 2}, {"eps", 2}, {"ns_coefficients", 3}};

/// Removes `name` from a dictionary, and gives what it had, or None.
Checkpoint taken_from(Checkpoint& dictionary, const std::string& name) {
  Checkpoint part = dictionary.contains(name) ? std::move(dictionary[name]) : Checkpoint(std::nullopt);
  dictionary.erase(name);
  return part;
}

/// Gives the options of a standard optimiser the form that Python's has.
void spell_as_python(Checkpoint& group) {
  for (const char* choice : {"adjust_lr_fn", "line_search_fn"})
    if (group.contains(choice) && group[choice].kind() == Kind::string && group[choice].text().empty())
      group[choice] = std::nullopt;
  if (!group.contains("maximize") && !group.contains("ns_steps")) return;
  // Version 1 kept these as floating numbers.
  for (const char* flag : {"nesterov", "maximize", "amsgrad", "centered", "decoupled_weight_decay"})
    if (group.contains(flag) && group[flag].kind() == Kind::number) group[flag] = group[flag].item().to<bool>();
  for (const auto& [name, size] : kTuples) {
    if (!group.contains(name_of_part(name, size - 1))) continue;
    std::vector<Checkpoint> parts;
    for (std::size_t i = 0; i < size; ++i) parts.push_back(taken_from(group, name_of_part(name, i)));
    group[name] = Checkpoint::tuple(std::move(parts));
  }
  // Only AdamW lacks this option.
  if (group.contains("amsgrad") && group.contains("betas") && !group.contains("decoupled_weight_decay"))
    group["decoupled_weight_decay"] = true;
}

/// Gives the state of LBFGS its lists and plain numbers.
void spell_history_as_python(Checkpoint& kept) {
  for (const char* name : {"func_evals", "n_iter", "t", "prev_loss"})
    if (kept.contains(name)) kept[name] = as_number(kept[name]);
  if (!kept.contains("d")) return;
  for (const char* name : {"old_dirs", "old_stps", "ro"}) {
    std::vector<Checkpoint> items;
    for (std::string key; kept.contains(key = name_of_part(name, items.size()));)
      items.push_back(taken_from(kept, key));
    kept[name] = Checkpoint::list(std::move(items));
  }
}

std::optional<Checkpoint> nested_optimizer(const TensorDict& flat) {
  Checkpoint state;
  std::vector<Checkpoint> groups;
  std::vector<std::int64_t> sizes;
  std::int64_t total = 0;
  for (std::string name; has_form(flat, name = fmt::format("param_groups.{}.param_count", sizes.size()), int64, 0);) {
    sizes.push_back(flat[name].item<std::int64_t>());
    if (sizes.back() < 0 || sizes.back() > kMostEntries - total) return std::nullopt;
    total += sizes.back();
  }
  if (sizes.empty()) return std::nullopt;
  groups.resize(sizes.size());
  for (const auto& [name, tensor] : flat) {
    if (const auto kept = numbered(name, "state."); kept && kept->number < total) {
      state[kept->number][kept->rest] = tensor;
    } else if (const auto option = numbered(name, "param_groups."); option && option->number < std::ssize(groups)) {
      if (option->rest == "params" || option->rest == "betas") return std::nullopt;
      const std::optional<std::string> text = text_in(tensor);
      if (option->rest != "param_count") groups[option->number][option->rest] = text ? *text : as_number(tensor);
    } else {
      return std::nullopt;
    }
  }
  std::int64_t next = 0;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    spell_as_python(groups[g]);
    std::vector<Checkpoint> numbers(sizes[g]);
    for (Checkpoint& number : numbers) number = next++;
    groups[g]["params"] = Checkpoint::list(std::move(numbers));
  }
  if (groups[0].contains("line_search_fn") && state.contains(0)) spell_history_as_python(state[0]);
  Checkpoint whole;
  whole["state"] = std::move(state);
  whole["param_groups"] = Checkpoint::list(std::move(groups));
  return whole;
}

std::optional<Checkpoint> nested_scheduler(const TensorDict& flat) {
  if (!has_form(flat, "last_epoch", int64, 0) || !has_form(flat, "base_lrs", float64, 1) ||
      !has_form(flat, "last_lr", float64, 1) || flat.contains("_last_lr"))
    return std::nullopt;
  Checkpoint state;
  std::vector<TensorDict> parts;
  for (const auto& [name, tensor] : flat) {
    if (const auto part = numbered(name, "_schedulers."); part && part->number <= std::ssize(parts)) {
      if (part->number == std::ssize(parts)) parts.emplace_back();
      parts[part->number].set(part->rest, tensor);
    } else if (name == "base_lrs" || name == "last_lr") {
      state[name == "last_lr" ? "_last_lr" : name] = tensor.to_vector<double>();
    } else if (const auto kind = name == "_kind" ? text_in(tensor) : std::nullopt) {
      state[name] = *kind;
    } else {
      state[name] = as_number(tensor);
    }
  }
  if (!parts.empty()) state["_schedulers"] = parts;
  return state;
}

bool is_container(const Checkpoint& part) {
  return part.kind() == Kind::list || part.kind() == Kind::tuple || part.kind() == Kind::dict;
}

bool has_kind(const Checkpoint& dictionary, const char* name, Kind kind) {
  return dictionary.contains(name) && dictionary[name].kind() == kind;
}

std::string name_of(const Checkpoint& key) {
  if (key.kind() == Kind::string) return key.text();
  std::ostringstream out;
  out << key;
  return out.str();
}

void add_flattened(TensorDict& flat, const std::string& name, const Checkpoint& part) {
  if (part.kind() == Kind::dict) {
    for (const auto& [key, value] : part) add_flattened(flat, name + '.' + name_of(key), value);
  } else if (is_container(part)) {
    for (std::size_t i = 0; i < part.size(); ++i) add_flattened(flat, fmt::format("{}.{}", name, i), part[i]);
  } else if (part.kind() != Kind::none) {
    if (flat.contains(name)) fail<ValueError>("Checkpoint: two parts would both be named '{}'", excerpt(name));
    flat.set(name, part.kind() == Kind::string ? text_as_tensor(part.text()) : part.to_tensor());
  }
}

bool is_optimizer(const Checkpoint& dictionary) {
  return dictionary.size() == 2 && has_kind(dictionary, "state", Kind::dict) &&
         has_kind(dictionary, "param_groups", Kind::list) &&
         std::ranges::all_of(dictionary["param_groups"].elements(),
                             [](const Checkpoint& group) { return has_kind(group, "params", Kind::list); });
}

TensorDict flattened_optimizer(const Checkpoint& dictionary) {
  TensorDict flat;
  Checkpoint places;
  for (std::size_t g = 0; const Checkpoint& group : dictionary["param_groups"].elements()) {
    const std::string prefix = fmt::format("param_groups.{}.", g++);
    add_flattened(flat, prefix + "param_count", group["params"].size());
    for (const Checkpoint& number : group["params"].elements()) places.set(number, places.size());
    for (const auto& [key, value] : group) {
      const std::string name = name_of(key);
      const bool is_tuple = std::ranges::any_of(kTuples, [&](const auto& tuple) { return name == tuple.first; });
      if (is_tuple && is_container(value) && value.kind() != Kind::dict) {
        for (std::size_t i = 0; i < value.size(); ++i) add_flattened(flat, prefix + name_of_part(name, i), value[i]);
      } else if (!is_container(value)) {
        add_flattened(flat, prefix + name, value);
      }
    }
  }
  for (const auto& [key, kept] : dictionary["state"])
    add_flattened(flat, "state." + name_of(places.contains(key) ? places[key] : key), kept);
  return flat;
}

}  // namespace

Checkpoint nested(const TensorDict& flat) {
  if (std::optional<Checkpoint> state = nested_optimizer(flat)) return std::move(*state);
  if (std::optional<Checkpoint> state = nested_scheduler(flat)) return std::move(*state);
  Checkpoint plain;
  for (const auto& [name, tensor] : flat) plain[name] = tensor;
  return plain;
}

TensorDict flattened(const Checkpoint& dictionary) {
  const std::list<Checkpoint::Item>& items = dictionary.items();
  if (is_optimizer(dictionary)) return flattened_optimizer(dictionary);
  const bool is_scheduler =
      has_kind(dictionary, "base_lrs", Kind::list) && has_kind(dictionary, "_last_lr", Kind::list);
  TensorDict flat;
  for (const auto& [key, value] : items) {
    const std::string name = name_of(key);
    if (is_scheduler && (name == "base_lrs" || name == "_last_lr")) {
      flat.set(name == "_last_lr" ? "last_lr" : name, value.to_tensor().to(float64));
    } else if (is_scheduler && name == "_schedulers" && value.kind() == Kind::list) {
      for (std::size_t i = 0; i < value.size(); ++i)
        for (const auto& [inner, tensor] : flattened(value[i])) flat.set(name_of_part(name, i) + '.' + inner, tensor);
    } else if (!is_scheduler || name != "last_lr") {
      add_flattened(flat, name, value);
    }
  }
  return flat;
}

std::string name_of_part(std::string_view option, std::size_t place) {
  return option == "betas" ? fmt::format("beta{}", place + 1) : fmt::format("{}.{}", option, place);
}

Tensor text_as_tensor(const std::string& text) {
  return tensor(std::vector<std::uint8_t>(text.begin(), text.end()), {uint8, Device()});
}

std::optional<std::string> text_in(const Tensor& bytes) {
  if (!has_form(bytes, uint8, 1)) return std::nullopt;
  const std::vector<std::uint8_t> letters = bytes.to_vector<std::uint8_t>();
  return std::string(letters.begin(), letters.end());
}

}  // namespace plait::io
