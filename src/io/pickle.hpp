#pragma once

// Python's pickle format, as far as PyTorch uses it for plain data. A pickle is a program for a stack machine, which
// may call any global that it names. Here nothing is called: the few known globals are taken as descriptions of
// objects.

#include <array>
#include <map>
#include <string_view>
#include <utility>

#include "io/input.hpp"
#include "io/objects.hpp"

namespace plait::io {

inline constexpr std::int64_t kMostInstructions = std::int64_t{1} << 24;
/// Of an integer, which is all that PyTorch's own reader takes.
inline constexpr std::size_t kLongestInteger = 255;

/// Named as in Python's `pickletools`.
enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  pop = '0',
  pop_mark = '1',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  inst = 'i',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
  short_binunicode = 0x8c,
  binunicode8 = 0x8d,
  binbytes8 = 0x8e,
  empty_set = 0x8f,
  additems = 0x90,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  bytearray8 = 0x96
};

/// The dtypes that have classes, such as `torch.FloatStorage`. Any other lies in an untyped storage.
inline constexpr std::array<std::pair<DType, std::string_view>, 10> kStorageClasses{{{bool_, "Bool"},
                                                                                     {int8, "Char"},
                                                                                     {int16, "Short"},
                                                                                     {int32, "Int"},
                                                                                     {int64, "Long"},
                                                                                     {uint8, "Byte"},
                                                                                     {float16, "Half"},
                                                                                     {bfloat16, "BFloat16"},
                                                                                     {float32, "Float"},
                                                                                     {float64, "Double"}}};

/// What the globals that a pickle names stand for. Each function throws Fault for wrong arguments.
class Globals {
 public:
  /// With `defers_refusal`, an unknown global gives a foreign object, which is refused only if it is wanted.
  Globals(Graph& graph, bool defers_refusal) : graph_(graph), defers_refusal_(defers_refusal) {}

  Object* find(std::string_view module, std::string_view name);
  Object* call(Object& function, const Object& arguments);
  /// Gives `object` its state.
  void build(Object& object, Object& state);
  /// The storage that a persistent id names.
  Object* storage(const Object& id);

  /// The bytes and parts that calls have copied. A short pickle could have one long argument copied again and again.
  std::uint64_t copied() const { return copied_; }

 private:
  class Arguments;

  Object* make_container(const Arguments& arguments);
  Object* make_bytes(const Arguments& arguments);
  Object* make_tensor(const Arguments& arguments);
  Object* make_parameter(const Arguments& arguments);
  Object* make_with_attributes(const Arguments& arguments);
  Object* make_on_device(const Arguments& arguments);
  Object* make_quantized(const Arguments& arguments);
  Object* add_view(Object::Kind kind, StoredView view);

  Graph& graph_;
  bool defers_refusal_;
  std::uint64_t copied_ = 0;
  std::map<std::string, std::size_t> storage_places_;
};

/// Reads one pickle into `graph`, and returns its value. It may read beyond the end, and gives that count in `excess`.
struct Unpickled {
  Object* value;
  std::size_t excess;
};
Unpickled unpickle(Input& input, Graph& graph, Globals& globals);

struct Pickled {
  std::string bytes;
  /// The elements, in row-major order, of the storages whose keys are 0, 1 and so on.
  std::vector<Tensor> storages;
};
/// In protocol 2, with only the instructions and globals that `torch.load(weights_only=True)` takes, unless a tensor is
/// quantised. Throws ValueError past a limit.
Pickled pickle(Object& root);

/// Between decimal and the little-endian two's complement in which a pickle holds an integer.
std::string decimal_of(std::string bytes);
std::string twos_complement_of(std::string_view decimal);

}  // namespace plait::io
