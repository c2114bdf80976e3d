// The globals that PyTorch's files name for plain data, and the objects that calling them would make.

#include <algorithm>

#include "core/limits.hpp"
#include "io/fault.hpp"
#include "io/pickle.hpp"

namespace plait::io {
namespace {

using ObjectKind = Object::Kind;

enum class Maker : std::uint8_t {
  container,
  bytes,
  device,
  tensor,
  parameter,
  with_attributes,
  on_device,
  quantized,
  nothing
};

struct KnownGlobal {
  std::string_view name;
  Maker maker;
  ObjectKind makes;
};

constexpr KnownGlobal kKnownGlobals[] = {
    {"torch._utils._rebuild_tensor_v2", Maker::tensor, ObjectKind::tensor},
    {"collections.OrderedDict", Maker::container, ObjectKind::ordered_dict},
    {"collections.Counter", Maker::container, ObjectKind::counter},
    {"builtins.set", Maker::container, ObjectKind::set},
    {"builtins.bytes", Maker::bytes, ObjectKind::bytes},
    {"builtins.bytearray", Maker::bytes, ObjectKind::bytearray},
    {"_codecs.encode", Maker::bytes, ObjectKind::bytes},
    {"torch.Size", Maker::container, ObjectKind::size},
    {"torch.device", Maker::device, ObjectKind::device},
    {"torch._utils._rebuild_tensor", Maker::tensor, ObjectKind::tensor},
    {"torch._utils._rebuild_tensor_v3", Maker::tensor, ObjectKind::tensor},
    {"torch._utils._rebuild_parameter", Maker::parameter, ObjectKind::parameter},
    {"torch._utils._rebuild_parameter_with_state", Maker::parameter, ObjectKind::parameter},
    {"torch.nn.parameter.Parameter", Maker::parameter, ObjectKind::parameter},
    {"torch._tensor._rebuild_from_type_v2", Maker::with_attributes, ObjectKind::tensor},
    {"torch._utils._rebuild_device_tensor_from_cpu_tensor", Maker::on_device, ObjectKind::tensor},
    {"plait._rebuild_quantized", Maker::quantized, ObjectKind::tensor},
    {"torch.Tensor", Maker::nothing, ObjectKind::tensor}};

const KnownGlobal* known_global(std::string_view name) {
  const KnownGlobal* found = std::ranges::find(kKnownGlobals, name, &KnownGlobal::name);
  return found == std::end(kKnownGlobals) ? nullptr : found;
}

/// Of a class such as `torch.FloatStorage`, whose `ending` is "Storage".
std::optional<DType> dtype_of_class(std::string_view name, std::string_view ending) {
  if (!name.starts_with("torch.") || !name.ends_with(ending)) return std::nullopt;
  name.remove_suffix(ending.size());
  if (name == "torch.storage.Untyped" && ending == "Storage") return uint8;
  name.remove_prefix(name.starts_with("torch.cuda.") ? sizeof("torch.cuda") : sizeof("torch"));
  for (const auto& [dtype, word] : kStorageClasses)
    if (name == word) return dtype;
  return std::nullopt;
}

Object* first_foreign(const std::vector<Object*>& objects) {
  // No known global takes more arguments than this, and a longer tuple could be searched again and again.
  constexpr std::size_t kMostArguments = 8;
  for (std::size_t i = 0; i < std::min(objects.size(), kMostArguments); ++i)
    if (objects[i]->kind == ObjectKind::foreign) return objects[i];
  return nullptr;
}

}  // namespace

class Globals::Arguments {
 public:
  Arguments(std::string_view function, const Object& tuple) : function(function), parts_(tuple.parts) {
    require(tuple.kind == ObjectKind::tuple);
  }

  void require(bool holds) const {
    if (!holds) fail<Fault>("the pickle is damaged: it has wrong arguments for {}", function);
  }

  std::size_t size() const { return parts_.size(); }

  Object& operator[](std::size_t i) const {
    require(i < size());
    return *parts_[i];
  }

  Object& of_kind(std::size_t i, ObjectKind kind) const {
    require((*this)[i].kind == kind);
    return *parts_[i];
  }

  const std::string& text(std::size_t i) const {
    require((*this)[i].is_text());
    return parts_[i]->text;
  }

  bool flag(std::size_t i) const { return of_kind(i, ObjectKind::number).number.to<bool>(); }
  int64_t count(std::size_t i) const { return count_in((*this)[i]); }
  DType dtype(std::size_t i) const { return dtype_named(of_kind(i, ObjectKind::dtype).text).value_or(uint8); }

  Shape counts(std::size_t i) const {
    const Object& all = (*this)[i];
    require(all.kind == ObjectKind::tuple || all.kind == ObjectKind::size || all.kind == ObjectKind::list);
    if (all.parts.size() > max_rank) fail<Fault>("a tensor has at most {} dimensions", max_rank);
    Shape shape;
    for (const Object* part : all.parts) shape.push_back(count_in(*part));
    return shape;
  }

  /// From the first four: a storage, an offset, sizes and strides.
  StoredView view() const {
    StoredView made = *of_kind(0, ObjectKind::storage).view;
    made.layout = {counts(2), counts(3), made.layout.offset + std::min(count(1), kMostElements)};
    return made;
  }

  /// An object's `__dict__`, alone or before that of its slots.
  Object* attributes(Object& state) const {
    const bool has_slots = state.kind == ObjectKind::tuple && state.parts.size() == 2;
    Object& own = has_slots ? *state.parts[0] : state;
    require(!has_slots || state.parts[1]->parts.empty());
    require(own.kind == ObjectKind::none || own.is_dictionary());
    return own.is_dictionary() ? &own : nullptr;
  }

  std::string_view function;

 private:
  int64_t count_in(const Object& object) const {
    require(object.kind == ObjectKind::number && object.number.dtype() == int64 && object.number.to<int64_t>() >= 0);
    return object.number.to<int64_t>();
  }

  const std::vector<Object*>& parts_;
};

Object* Globals::find(std::string_view module, std::string_view name) {
  if (module == "torch" && dtype_named(name)) return graph_.add({.kind = ObjectKind::dtype, .text = std::string(name)});
  std::string whole = fmt::format("{}.{}", module == "__builtin__" ? "builtins" : module, name);
  copied_ += whole.size() / 16;
  const bool is_known =
      known_global(whole) != nullptr || dtype_of_class(whole, "Storage") || dtype_of_class(whole, "Tensor");
  if (!is_known && !defers_refusal_) fail_global(whole);
  return graph_.add({.kind = is_known ? ObjectKind::global : ObjectKind::foreign, .text = std::move(whole)});
}

Object* Globals::call(Object& function, const Object& tuple) {
  if (function.kind == ObjectKind::foreign) return &function;
  if (function.kind != ObjectKind::global) fail<Fault>("the pickle is damaged: it calls what is not a function");
  const Arguments arguments(function.text, tuple);
  if (Object* foreign = first_foreign(tuple.parts)) return foreign;
  const KnownGlobal* known = known_global(function.text);
  if (known == nullptr) {
    // Before PyTorch 0.2 a tensor was made empty, and then built.
    arguments.require(dtype_of_class(function.text, "Tensor") && arguments.size() == 0);
    return graph_.add({.kind = ObjectKind::global, .text = function.text});
  }
  switch (known->maker) {
    case Maker::container: return make_container(arguments);
    case Maker::bytes: return make_bytes(arguments);
    case Maker::tensor: return make_tensor(arguments);
    case Maker::parameter: return make_parameter(arguments);
    case Maker::with_attributes: return make_with_attributes(arguments);
    case Maker::on_device: return make_on_device(arguments);
    case Maker::quantized: return make_quantized(arguments);
    case Maker::device: {
      copied_ += arguments.text(0).size();
      const std::string index = arguments.size() > 1 ? fmt::format(":{}", arguments.count(1)) : "";
      return graph_.add({.kind = ObjectKind::device, .text = arguments.text(0) + index});
    }
    default: fail_global(function.text);
  }
}

void Globals::build(Object& object, Object& state) {
  if (object.kind == ObjectKind::foreign) return;
  if (object.kind == ObjectKind::global && dtype_of_class(object.text, "Tensor")) {
    object.view = std::make_unique<StoredView>(Arguments(object.text, state).view());
    object.kind = ObjectKind::tensor;
    return;
  }
  if (object.kind != ObjectKind::ordered_dict || !state.is_dictionary() || object.attributes != nullptr)
    fail<Fault>("the pickle gives a state to an object that cannot take it");
  object.attributes = &state;
}

Object* Globals::storage(const Object& id) {
  const Arguments arguments("a storage", id);
  if (Object* foreign = first_foreign(id.parts)) return foreign;
  const std::optional<DType> dtype = dtype_of_class(arguments.of_kind(1, ObjectKind::global).text, "Storage");
  arguments.require(arguments.text(0) == "storage" && dtype && arguments.count(4) <= kMostElements);
  const std::string& key = arguments.text(2);
  const std::uint64_t bytes = arguments.count(4) * element_size(*dtype);
  copied_ += key.size() + arguments.text(3).size();
  const auto [place, is_new] = storage_places_.try_emplace(key, graph_.storages.size());
  if (is_new) graph_.storages.push_back({key, arguments.text(3), *dtype, bytes});
  if (graph_.storages[place->second].bytes != bytes) fail<Fault>("the storage '{}' is given two sizes", excerpt(key));

  Layout layout = Layout::dense({arguments.count(4)});
  if (arguments.size() > 5 && arguments[5].kind != ObjectKind::none) {
    const Arguments part("a part of a storage", arguments[5]);
    layout = {{part.count(2)}, {1}, std::min(part.count(1), kMostElements)};
  }
  return add_view(ObjectKind::storage, {place->second, *dtype, std::move(layout)});
}

Object* Globals::add_view(ObjectKind kind, StoredView view) {
  copied_ += view.layout.rank() / 4;
  return graph_.add({.kind = kind, .view = std::make_unique<StoredView>(std::move(view))});
}

Object* Globals::make_container(const Arguments& arguments) {
  Object* made = graph_.add({known_global(arguments.function)->makes});
  if (arguments.size() == 0) return made;
  const Object& given = arguments[0];
  const bool is_sequence = given.kind == ObjectKind::list || given.kind == ObjectKind::tuple;
  arguments.require(arguments.size() == 1 && (given.is_dictionary() ? made->is_dictionary() : is_sequence));
  copied_ += given.parts.size();
  if (made->kind == ObjectKind::size)
    for (const Object* part : given.parts)
      arguments.require(part->kind == ObjectKind::number && part->number.dtype() == int64);
  if (given.is_dictionary() || !made->is_dictionary()) {
    made->parts = given.parts;
    return made;
  }
  // Python 2 gives an OrderedDict a list of pairs.
  for (const Object* pair : given.parts) {
    arguments.require(made->kind == ObjectKind::ordered_dict && pair->parts.size() == 2 &&
                      (pair->kind == ObjectKind::list || pair->kind == ObjectKind::tuple));
    made->parts.insert(made->parts.end(), pair->parts.begin(), pair->parts.end());
  }
  return made;
}

Object* Globals::make_bytes(const Arguments& arguments) {
  Object* made = graph_.add({known_global(arguments.function)->makes});
  if (arguments.size() == 0) return made;
  copied_ += arguments[0].text.size();
  if (arguments.size() == 1) {
    made->text = arguments.of_kind(0, ObjectKind::bytes).text;
    return made;
  }
  // Protocol 2 has no bytes, and holds each as the character of that number.
  arguments.require(arguments.text(1) == "latin1" || arguments.text(1) == "latin-1");
  const std::string& text = arguments.text(0);
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned byte = static_cast<unsigned char>(text[i]);
    if (byte >= 0x80) {
      arguments.require((byte == 0xc2 || byte == 0xc3) && (text[++i] & 0xc0) == 0x80);
      byte = byte << 6 | (text[i] & 0x3f);
    }
    made->text += static_cast<char>(byte);
  }
  return made;
}

// The arguments after the view are `requires_grad`, hooks that are never saved, in version 3 a dtype, and metadata.
Object* Globals::make_tensor(const Arguments& arguments) {
  StoredView view = arguments.view();
  view.requires_grad = arguments.size() > 4 && arguments.flag(4);
  std::size_t metadata = 6;
  if (arguments.function.ends_with("v3")) view.dtype = arguments.dtype(metadata++);
  if (arguments.size() > metadata && !arguments[metadata].parts.empty())
    fail<Fault>("a tensor was saved as a negated or conjugated view; save its resolve_neg() instead");
  return add_view(ObjectKind::tensor, std::move(view));
}

Object* Globals::make_parameter(const Arguments& arguments) {
  StoredView view = *arguments.of_kind(0, ObjectKind::tensor).view;
  view.requires_grad = arguments.size() < 2 || arguments.flag(1);
  Object* made = add_view(ObjectKind::parameter, std::move(view));
  if (arguments.size() > 3) made->attributes = arguments.attributes(arguments[3]);
  return made;
}

// The arguments are a function that makes a tensor, a class, the function's arguments and the attributes.
Object* Globals::make_with_attributes(const Arguments& arguments) {
  const KnownGlobal* function = known_global(arguments.of_kind(0, ObjectKind::global).text);
  const KnownGlobal* type = known_global(arguments.of_kind(1, ObjectKind::global).text);
  arguments.require(function != nullptr && (function->maker == Maker::tensor || function->maker == Maker::on_device ||
                                            function->maker == Maker::quantized));
  arguments.require(type != nullptr && (type->name.ends_with(".Tensor") || type->name.ends_with(".Parameter")));
  Object* made = call(arguments[0], arguments[2]);
  if (made->kind == ObjectKind::foreign) return made;
  made->kind = type->makes;
  made->attributes = arguments.attributes(arguments[3]);
  return made;
}

// The arguments are the blocks, the name of their format, the length of a row and the dtype.
Object* Globals::make_quantized(const Arguments& arguments) {
  StoredView view = *arguments.of_kind(0, ObjectKind::tensor).view;
  arguments.require(!view.quantization);
  view.quantization = {block_format_in(arguments.text(1)), arguments.count(2), arguments.dtype(3)};
  return add_view(ObjectKind::tensor, std::move(view));
}

// For a device that has no storages, as XLA: a copy on the CPU, its dtype, the device and `requires_grad`.
Object* Globals::make_on_device(const Arguments& arguments) {
  StoredView view = *arguments.of_kind(0, ObjectKind::tensor).view;
  arguments.require(view.dtype == arguments.dtype(1));
  copied_ += arguments.text(2).size();
  graph_.storages[view.storage].location = arguments.text(2);
  view.requires_grad = arguments.flag(3);
  return add_view(ObjectKind::tensor, std::move(view));
}

}  // namespace plait::io
