// Between a Checkpoint and the objects of a .pt file.

#include <algorithm>

#include <plait/factories.hpp>

#include "io/fault.hpp"
#include "io/flat_states.hpp"
#include "io/outline.hpp"
#include "io/pt.hpp"
#include "io/utf8.hpp"

namespace plait::io {
namespace {

/// A kind of object that a Checkpoint holds as a simpler one, with a `python_type`.
struct PythonType {
  Object::Kind kind;
  const char* name;
  Checkpoint::Kind held_as;
};

constexpr PythonType kPythonTypes[] = {{Object::Kind::big_integer, "int", Checkpoint::Kind::string},
                                       {Object::Kind::dtype, "dtype", Checkpoint::Kind::string},
                                       {Object::Kind::device, "device", Checkpoint::Kind::string},
                                       {Object::Kind::bytes, "bytes", Checkpoint::Kind::tensor},
                                       {Object::Kind::bytearray, "bytearray", Checkpoint::Kind::tensor},
                                       {Object::Kind::tensor, "Tensor", Checkpoint::Kind::tensor},
                                       {Object::Kind::parameter, "Parameter", Checkpoint::Kind::tensor},
                                       {Object::Kind::storage, "Storage", Checkpoint::Kind::tensor},
                                       {Object::Kind::size, "Size", Checkpoint::Kind::tuple},
                                       {Object::Kind::set, "set", Checkpoint::Kind::list},
                                       {Object::Kind::ordered_dict, "OrderedDict", Checkpoint::Kind::dict},
                                       {Object::Kind::counter, "Counter", Checkpoint::Kind::dict}};

constexpr const char* kVersionsName = "_metadata";

Checkpoint part_of(const Object& object);

Checkpoint untyped_part_of(const Object& object) {
  using enum Object::Kind;
  if (object.kind == none) return std::nullopt;
  if (object.kind == number) return object.number;
  if (object.kind == bytes || object.kind == bytearray) return text_as_tensor(object.text);
  if (object.tensor.defined()) return object.tensor;
  if (object.kind < list) return object.text;
  if (object.is_dictionary()) {
    Checkpoint dictionary;
    for (std::size_t i = 0; i < object.parts.size(); i += 2)
      dictionary.set(part_of(*object.parts[i]), part_of(*object.parts[i + 1]));
    return dictionary;
  }
  std::vector<Checkpoint> elements;
  elements.reserve(object.parts.size());
  for (const Object* element : object.parts) elements.push_back(part_of(*element));
  const bool is_list = object.kind == list || object.kind == set;
  return is_list ? Checkpoint::list(std::move(elements)) : Checkpoint::tuple(std::move(elements));
}

/// A tensor's attributes follow the name of its type, as do the versions of the layers in a module's state.
Checkpoint part_of(const Object& object) {
  Checkpoint part = untyped_part_of(object);
  const PythonType* type = std::ranges::find(kPythonTypes, object.kind, &PythonType::kind);
  if (type == std::end(kPythonTypes) || (object.kind == Object::Kind::tensor && object.attributes == nullptr))
    return part;
  part.set_python_type(type->name);
  if (object.attributes == nullptr) return part;
  Checkpoint attributes = untyped_part_of(*object.attributes);
  if (object.is_tensor()) {
    part.set_python_type(Checkpoint::list({type->name, std::move(attributes)}));
  } else if (attributes.contains(kVersionsName) && attributes[kVersionsName].kind() == Checkpoint::Kind::dict) {
    part.set_python_type(Checkpoint::list({type->name, std::move(attributes[kVersionsName])}));
  }
  return part;
}

class GraphMaker {
 public:
  Graph run(const Checkpoint& checkpoint) {
    graph_.root = add(checkpoint, 0);
    return std::move(graph_);
  }

 private:
  Object* add(const Checkpoint& part, int depth) {
    if (depth > kDeepestState) fail<ValueError>("save: the state is nested more than {} deep", kDeepestState);
    Object* object = graph_.add(untyped(part, depth));
    if (const Checkpoint* type = part.python_type()) give_type(*object, part, *type, depth);
    if (object->kind == Object::Kind::text || object->kind == Object::Kind::device) check_utf8(object->text);
    return object;
  }

  Object untyped(const Checkpoint& part, int depth) {
    using Kind = Checkpoint::Kind;
    switch (part.kind()) {
      case Kind::none: return {};
      case Kind::number: return {.kind = Object::Kind::number, .number = part.item()};
      case Kind::string: return {.kind = Object::Kind::text, .text = part.text()};
      case Kind::tensor:
        if (!part.to_tensor().defined()) fail<ValueError>("save: a tensor is undefined");
        return {.kind = Object::Kind::tensor, .tensor = part.to_tensor()};
      case Kind::dict: {
        Object dictionary{Object::Kind::dict};
        for (const auto& [key, value] : part)
          dictionary.parts.insert(dictionary.parts.end(), {add(key, depth + 1), add(value, depth + 1)});
        return dictionary;
      }
      default:
        Object sequence{part.kind() == Kind::list ? Object::Kind::list : Object::Kind::tuple};
        for (const Checkpoint& element : part.elements()) sequence.parts.push_back(add(element, depth + 1));
        return sequence;
    }
  }

  void give_type(Object& object, const Checkpoint& part, const Checkpoint& type, int depth) {
    const bool has_more = type.kind() == Checkpoint::Kind::list && !type.empty();
    const std::string& name = (has_more ? type[0] : type).text();
    const PythonType* known = std::ranges::find(kPythonTypes, name, &PythonType::name);
    const bool is_known = known != std::end(kPythonTypes) && known->held_as == part.kind();
    if (!is_known || (known->kind == Object::Kind::dtype && !dtype_named(object.text)))
      fail<TypeError>("save_checkpoint: a .pt file cannot hold a {}; use .safetensors", excerpt(name));
    object.kind = known->kind;
    if (object.kind == Object::Kind::bytes || object.kind == Object::Kind::bytearray) {
      const std::vector<std::uint8_t> bytes = std::exchange(object.tensor, {}).to_vector<std::uint8_t>();
      object.text.assign(bytes.begin(), bytes.end());
    }
    if (!has_more || type[1].kind() != Checkpoint::Kind::dict) return;
    if (object.is_tensor()) object.attributes = add(type[1], depth + 1);
    if (object.kind == Object::Kind::ordered_dict) object.attributes = add({{kVersionsName, type[1]}}, depth + 1);
  }

  Graph graph_;
};

}  // namespace

Checkpoint checkpoint_of(const PtContents& contents) {
  constexpr double kMostGrowth = 16;
  constexpr double kAlwaysAllowed = 16 << 20;
  if (contents.survey.unshared_bytes > kMostGrowth * contents.survey.bytes + kAlwaysAllowed)
    fail<Fault>("a checkpoint shares only tensors, and copies of what the file shares would be over {} times its size",
                kMostGrowth);
  return part_of(*contents.graph.root);
}

Graph graph_of(const Checkpoint& checkpoint) { return GraphMaker().run(checkpoint); }

}  // namespace plait::io
