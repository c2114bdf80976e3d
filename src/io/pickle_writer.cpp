#include <algorithm>
#include <bit>
#include <span>
#include <unordered_map>

#include "autograd/tensor_impl.hpp"
#include "io/fault.hpp"
#include "io/little_endian.hpp"
#include "io/pickle.hpp"

namespace plait::io {
namespace {

class Pickler {
 public:
  Pickled run(const Object& root) {
    emit(Opcode::proto, 2, 1);
    write(root);
    emit(Opcode::stop);
    return std::move(made_);
  }

 private:
  using Kind = Object::Kind;

  void emit(Opcode opcode, std::uint64_t operand = 0, std::size_t width = 0) {
    if (++instructions_ > kMostInstructions)
      fail<ValueError>("save: the state takes more than {} instructions of a pickle; use tensors", kMostInstructions);
    made_.bytes += static_cast<char>(opcode);
    append_little_endian(made_.bytes, operand, width);
  }

  /// Refers to what was written for `key` before, or else writes it and notes that.
  template <class Memo, class F>
  void write_once(Memo& memo, const typename Memo::key_type& key, const F& write_anew) {
    if (const auto known = memo.find(key); known != memo.end()) {
      const std::uint32_t place = known->second;
      return place <= UINT8_MAX ? emit(Opcode::binget, place, 1) : emit(Opcode::long_binget, place, 4);
    }
    write_anew();
    memo.emplace(key, remembered_);
    emit(Opcode::long_binput, remembered_++, 4);
  }

  void write(const Object& object) {
    if (!object.is_shared || object.kind <= Kind::number) return write_unshared(object);
    write_once(objects_, &object, [&] { write_unshared(object); });
  }

  void write_unshared(const Object& object) {
    switch (object.kind) {
      case Kind::none: return emit(Opcode::none);
      case Kind::number: return write_number(object.number);
      case Kind::big_integer: return write_digits(object.text);
      case Kind::bytes: return write_bytes(object.text);
      case Kind::bytearray: return call("__builtin__\nbytearray", [&] { write_bytes(object.text); });
      case Kind::dtype: return write_global("torch\n" + object.text);
      case Kind::device: return call("torch\ndevice", [&] { write_text(object.text); });
      case Kind::tensor: return write_tensor(object);
      case Kind::parameter: return write_parameter(object);
      case Kind::storage: write_storage(object.tensor); return;
      case Kind::list: return write_list(object);
      case Kind::tuple: return write_tuple([&] { write_parts(object); });
      case Kind::size: return call("torch\nSize", [&] { write_tuple([&] { write_parts(object); }); });
      case Kind::set: return call("__builtin__\nset", [&] { write_list(object); });
      case Kind::dict: return write_dictionary(object);
      case Kind::counter: return call("collections\nCounter", [&] { write_dictionary(object); });
      case Kind::ordered_dict: return write_ordered_dictionary(object);
      default: return write_text(object.text);
    }
  }

  void write_number(Scalar number) {
    if (number.dtype() == bool_) return emit(number.to<bool>() ? Opcode::newtrue : Opcode::newfalse);
    if (number.dtype() == float64)
      return emit(Opcode::binfloat, __builtin_bswap64(std::bit_cast<std::uint64_t>(number.to<double>())), 8);
    if (number.dtype() == uint64) return write_digits(fmt::to_string(number.to<std::uint64_t>()));
    const auto value = number.to<int64_t>();
    if (value >= 0 && value <= UINT8_MAX) return emit(Opcode::binint1, value, 1);
    if (value == static_cast<std::int32_t>(value)) return emit(Opcode::binint, value, 4);
    write_digits(fmt::to_string(value));
  }

  void write_digits(std::string_view decimal) {
    const std::string bytes = twos_complement_of(decimal);
    emit(Opcode::long1, bytes.size(), 1);
    made_.bytes += bytes;
  }

  void write_text(std::string_view text) {
    if (text.size() > UINT32_MAX) fail<ValueError>("save: a string or bytes take over 4 GiB; use a tensor");
    emit(Opcode::binunicode, text.size(), 4);
    made_.bytes += text;
  }

  /// Protocol 2 has no bytes, and holds each as the character of that number.
  void write_bytes(std::string_view bytes) {
    std::string text;
    for (const unsigned char byte : bytes) {
      if (byte >= 0x80) text += static_cast<char>(0xc0 | byte >> 6);
      text += static_cast<char>(byte & (byte >= 0x80 ? 0xbf : 0xff));
    }
    call("_codecs\nencode", [&] {
      write_text(text);
      write_text("latin1");
    });
  }

  /// A line break parts the module from the name.
  void write_global(const std::string& name) {
    write_once(globals_, name, [&] {
      emit(Opcode::global);
      made_.bytes.append(name) += '\n';
    });
  }

  template <class F>
  void write_tuple(const F& write_elements) {
    emit(Opcode::mark);
    write_elements();
    emit(Opcode::tuple);
  }

  template <class F>
  void call(const std::string& function, const F& write_arguments) {
    write_global(function);
    write_tuple(write_arguments);
    emit(Opcode::reduce);
  }

  void write_parts(const Object& object) {
    for (const Object* part : object.parts) write(*part);
  }

  void add_parts(const Object& object, Opcode opcode) {
    if (object.parts.empty()) return;
    emit(Opcode::mark);
    write_parts(object);
    emit(opcode);
  }

  void write_list(const Object& object) {
    emit(Opcode::empty_list);
    add_parts(object, Opcode::appends);
  }

  void write_dictionary(const Object& object) {
    emit(Opcode::empty_dict);
    add_parts(object, Opcode::setitems);
  }

  void write_ordered_dictionary(const Object& object) {
    write_global("collections\nOrderedDict");
    emit(Opcode::empty_tuple);
    emit(Opcode::reduce);
    add_parts(object, Opcode::setitems);
    if (object.attributes == nullptr) return;
    write(*object.attributes);
    emit(Opcode::build);
  }

  void write_shape(const Shape& shape) {
    write_tuple([&] {
      for (const int64_t size : shape) write_number(size);
    });
  }

  static std::string_view class_of(DType dtype) {
    const auto found = std::ranges::find(kStorageClasses, dtype, &std::pair<DType, std::string_view>::first);
    return found == kStorageClasses.end() ? "" : found->second;
  }

  /// PyTorch has no negative strides.
  static bool is_saved_alone(const Array& array) {
    return std::ranges::any_of(array.layout.strides, [](int64_t stride) { return stride < 0; });
  }

  /// The key of the storage of `tensor`. A view of it as bools has a copy, since those must be 0 or 1 when they load.
  std::size_t key_of(const Tensor& tensor) {
    const Array& array = array_of(tensor);
    const std::size_t next = made_.storages.size();
    if (is_saved_alone(array)) {
      made_.storages.push_back(tensor);
      return next;
    }
    const auto [known, is_new] = keys_.try_emplace({array.buffer.get(), array.dtype() == bool_}, next);
    if (is_new) {
      const DType dtype = array.buffer->bytes() % element_size(array.dtype()) == 0 ? array.dtype() : uint8;
      const auto size = static_cast<int64_t>(array.buffer->bytes() / element_size(dtype));
      made_.storages.push_back(wrap({array.buffer, dtype, Layout::dense({size})}));
    }
    return known->second;
  }

  /// The dtype that a storage has in the file, which is uint8 if it is untyped.
  DType stored_dtype(std::size_t key) const {
    const DType dtype = made_.storages[key].dtype();
    return class_of(dtype).empty() ? uint8 : dtype;
  }

  void write_storage(const Tensor& tensor) { write_storage(key_of(tensor)); }

  void write_storage(std::size_t key) {
    const Tensor& elements = made_.storages[key];
    const std::string_view type = class_of(elements.dtype());
    write_tuple([&] {
      write_text("storage");
      write_global(type.empty() ? "torch.storage\nUntypedStorage" : fmt::format("torch\n{}Storage", type));
      write_text(fmt::to_string(key));
      // PyTorch could not restore any other device.
      write_text(to_string(elements.device().type() == DeviceType::cuda ? elements.device() : Device()));
      write_number(elements.numel() * elements.element_size() / element_size(stored_dtype(key)));
    });
    emit(Opcode::binpersid);
  }

  /// Writes a function and its arguments, with the class between them if that `is_named`.
  void write_rebuilding(const Tensor& tensor, bool requires_grad, bool is_named) {
    if (is_quantized(tensor)) return write_quantized(tensor, is_named);
    const Array& array = array_of(tensor);
    const std::size_t key = key_of(tensor);
    const bool names_dtype = stored_dtype(key) != array.dtype();
    const Layout layout = is_saved_alone(array) ? Layout::dense(array.shape()) : array.layout;
    write_global(names_dtype ? "torch._utils\n_rebuild_tensor_v3" : "torch._utils\n_rebuild_tensor_v2");
    if (is_named) write_global("torch\nTensor");
    write_tuple([&] {
      write_storage(key);
      write_number(layout.offset);
      write_shape(layout.shape);
      write_shape(layout.strides);
      write_number(requires_grad);
      write_ordered_dictionary({});  // hooks
      if (names_dtype) write_global("torch\n" + to_string(array.dtype()));
    });
  }

  void write_quantized(const QuantizedTensor& tensor, bool is_named) {
    write_global("plait\n_rebuild_quantized");
    if (is_named) write_global("torch\nTensor");
    write_tuple([&] {
      write_rebuilding(blocks_to_save(tensor), false, false);
      emit(Opcode::reduce);
      write_text(to_string(tensor.format()));
      write_number(tensor.size(-1));
      write_global("torch\n" + to_string(tensor.dtype()));
    });
  }

  void write_tensor(const Object& object) {
    if (object.attributes == nullptr) {
      write_rebuilding(object.tensor, object.tensor.requires_grad(), false);
      return emit(Opcode::reduce);
    }
    call("torch._tensor\n_rebuild_from_type_v2", [&] {
      write_rebuilding(object.tensor, object.tensor.requires_grad(), true);
      write(*object.attributes);
    });
  }

  void write_parameter(const Object& object) {
    const bool has_state = object.attributes != nullptr;
    call(has_state ? "torch._utils\n_rebuild_parameter_with_state" : "torch._utils\n_rebuild_parameter", [&] {
      write_rebuilding(object.tensor, false, false);
      emit(Opcode::reduce);
      write_number(object.tensor.requires_grad());
      write_ordered_dictionary({});  // hooks
      if (has_state) write(*object.attributes);
    });
  }

  Pickled made_;
  std::int64_t instructions_ = 0;
  std::uint32_t remembered_ = 0;
  std::unordered_map<const Object*, std::uint32_t> objects_;
  std::unordered_map<std::string, std::uint32_t> globals_;
  std::map<std::pair<const Buffer*, bool>, std::size_t> keys_;
};

}  // namespace

Pickled pickle(Object& root) {
  try {
    survey(root);
  } catch (const Fault& fault) {
    fail<ValueError>("save: {}", fault.what());
  }
  return Pickler().run(root);
}

}  // namespace plait::io
