#pragma once

// What a .pt file holds: a graph of plain Python objects, some of them shared. The pickle reader makes one and the
// writer takes one; each language converts between it and its own values.

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include <plait/tensor.hpp>

#include "core/layout.hpp"
#include "io/notes.hpp"

namespace plait::io {

/// Where a tensor that has not been read yet lies.
struct StoredView {
  /// The place of its storage in `Graph::storages`.
  std::size_t storage = 0;
  DType dtype = uint8;
  Layout layout;
  bool requires_grad = false;
  /// If these are the blocks of a quantised tensor.
  std::optional<Quantization> quantization = {};
};

struct StoredElements {
  std::string key;
  /// The device that it was saved from.
  std::string location;
  DType dtype;
  std::uint64_t bytes;
};

struct Object {
  enum class Kind : std::uint8_t {
    none,
    number,
    // These have `text`.
    big_integer,  ///< In decimal.
    text,
    old_text,  ///< Python 2's string, in an encoding that the file does not give.
    bytes,
    bytearray,
    dtype,
    device,
    // These have `tensor`, and `view` until that is read.
    tensor,
    parameter,
    storage,
    // These have `parts`, which in a dictionary are keys and values in turn.
    list,
    tuple,
    size,
    set,
    dict,
    ordered_dict,
    counter,
    // These occur only while a pickle is read, and `text` is the global's name.
    global,
    foreign  ///< A global that is not known, or anything that was made from one.
  };

  Kind kind = Kind::none;
  /// Set by `survey` if several objects refer to this one.
  bool is_shared = false;
  bool is_surveyed = false;
  Scalar number = {};
  std::string text = {};
  Tensor tensor = {};
  std::unique_ptr<StoredView> view = {};
  std::vector<Object*> parts = {};
  /// The `__dict__` of a tensor or an OrderedDict.
  Object* attributes = nullptr;

  bool is_text() const { return kind == Kind::text || kind == Kind::old_text; }
  bool is_tensor() const { return kind == Kind::tensor || kind == Kind::parameter; }
  bool is_dictionary() const { return kind == Kind::dict || kind == Kind::ordered_dict || kind == Kind::counter; }
};

/// Owns the objects, so that neither a cycle nor a long chain of them is a trouble to free.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  Object* add(Object object) { return &objects_.emplace_back(std::move(object)); }

  Object* root = nullptr;
  std::vector<StoredElements> storages;

 private:
  std::deque<Object> objects_;
};

struct Survey {
  /// Each tensor, parameter and storage, once.
  std::vector<Object*> tensors;
  /// Roughly the bytes that the objects take, and that they would take if none were shared.
  double bytes = 0;
  double unshared_bytes = 0;
};

/// Visits each object under `root` once, and may be called once on a graph. Throws Fault for a cycle, a global, a key
/// that Python cannot hash, or a graph that is too deep or stands for too many entries.
Survey survey(Object& root);

[[noreturn]] void fail_global(const std::string& name);

/// The dtype of this name, as in `float32`.
std::optional<DType> dtype_named(std::string_view name);

}  // namespace plait::io
