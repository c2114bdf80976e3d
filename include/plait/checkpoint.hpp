#pragma once

// Everything that training needs in order to resume, in one file that C++ and Python both read and write;
// docs/training.md has an example.

#include <iosfwd>
#include <list>
#include <memory>

#include <plait/files.hpp>
#include <plait/generator.hpp>

namespace plait {

/// A checkpoint or any part of one: a number, a string, a tensor, nothing, or a list or dictionary of such parts. A
/// copy shares only the tensors. Using a part as a kind that it is not is a TypeError.
class PLAIT_API Checkpoint {
 public:
  /// What a part is. Tuples are lists that Python reads as tuples.
  enum class Kind : std::uint8_t { none, number, string, tensor, list, tuple, dict };
  /// A key of a dictionary, and its value.
  using Item = std::pair<Checkpoint, Checkpoint>;

  /// An empty dictionary.
  Checkpoint() noexcept;
  /// A dictionary, as in `{{"model", model.state_dict()}, {"epoch", 3}}`. Throws ValueError if a name is repeated.
  Checkpoint(std::initializer_list<std::pair<std::string, Checkpoint>> items);
  /// A dictionary of tensors. The state of an optimiser or a scheduler takes the nested form that it has in Python.
  Checkpoint(const TensorDict& tensors);
  /// Python's `None`.
  Checkpoint(std::nullopt_t) noexcept;
  /// A bool, an integer, a floating number, a string or a tensor.
  Checkpoint(Scalar number) noexcept;
  template <Element T>
  Checkpoint(T number) noexcept : Checkpoint(Scalar(number)) {}
  Checkpoint(std::string text);
  Checkpoint(std::string_view text) : Checkpoint(std::string(text)) {}
  Checkpoint(const char* text) : Checkpoint(std::string(text)) {}
  Checkpoint(Tensor tensor);
  /// A list.
  template <class T>
  Checkpoint(const std::vector<T>& elements)
      : Checkpoint(list(std::vector<Checkpoint>(elements.begin(), elements.end()))) {}
  /// A list or a tuple of parts of any kinds.
  [[nodiscard]] static Checkpoint list(std::vector<Checkpoint> elements);
  [[nodiscard]] static Checkpoint tuple(std::vector<Checkpoint> elements);

  Checkpoint(const Checkpoint& other);
  Checkpoint(Checkpoint&& other) noexcept;
  Checkpoint& operator=(Checkpoint other) noexcept;
  ~Checkpoint();

  /// What this part is.
  [[nodiscard]] Kind kind() const noexcept { return kind_; }

  /// The part under a name or an integer of a dictionary, or at a place in a list. As in a `std::map`, a missing key is
  /// added, with an empty dictionary, and adding keys leaves references valid.
  Checkpoint& operator[](const Checkpoint& key);
  /// The same, but a missing key is a ValueError. A place outside a list is always an IndexError.
  [[nodiscard]] const Checkpoint& operator[](const Checkpoint& key) const { return at(key); }
  [[nodiscard]] const Checkpoint& at(const Checkpoint& key) const;
  [[nodiscard]] Checkpoint& at(const Checkpoint& key) { return const_cast<Checkpoint&>(std::as_const(*this).at(key)); }
  /// Whether this is a dictionary with such a name or integer.
  [[nodiscard]] bool contains(const Checkpoint& key) const;
  /// Adds `key` at the end of a dictionary, or gives it another value where it stands.
  void set(const Checkpoint& key, Checkpoint value) { (*this)[key] = std::move(value); }
  /// Removes `key` from a dictionary, and returns whether it was there.
  bool erase(const Checkpoint& key);
  /// How many parts a dictionary or a list has.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] bool empty() const { return size() == 0; }
  /// A dictionary's keys and values, in the order in which they were added.
  [[nodiscard]] const std::list<Item>& items() const;
  [[nodiscard]] auto begin() const { return items().begin(); }
  [[nodiscard]] auto end() const { return items().end(); }
  /// The parts of a list or a tuple.
  [[nodiscard]] const std::vector<Checkpoint>& elements() const;

  /// A string.
  [[nodiscard]] const std::string& text() const;
  /// A number, or the only element of a tensor.
  [[nodiscard]] Scalar item() const;
  template <Element T>
  [[nodiscard]] T item() const {
    return to_tensor().item<T>();
  }
  /// The numbers of a list or a tensor.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    return to_tensor().to_vector<T>();
  }
  /// A tensor. A number or a list of numbers gives a new one on the CPU, in bools or 64 bits.
  [[nodiscard]] Tensor to_tensor() const;
  operator Tensor() const { return to_tensor(); }
  /// A dictionary in the form that a `load_state_dict` takes. Nested names are joined with dots, numbers become tensors
  /// and strings their bytes, and `None` is left out.
  operator TensorDict() const;

  /// What Python turns this part into, such as `"numpy.float32"`; null for most parts. C++ only passes it on.
  [[nodiscard]] const Checkpoint* python_type() const noexcept;
  void set_python_type(Checkpoint type);

 private:
  struct Parts;

  Parts& parts();
  const Parts& parts_of(Kind wanted) const;

  Kind kind_ = Kind::dict;
  Scalar number_;
  std::unique_ptr<Parts> parts_;
};

/// Prints as Python would, but a tensor within a list or dictionary as its summary.
PLAIT_API std::ostream& operator<<(std::ostream& out, const Checkpoint& checkpoint);

/// Writes a checkpoint to a `.safetensors`, `.npz` or `.pt` file, as `save` does. Throws ValueError past the limits in
/// docs/limits.md.
PLAIT_API void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path,
                               const SaveOptions& options = {});
PLAIT_API void save_checkpoint(const Checkpoint& checkpoint, std::ostream& stream, const SaveOptions& options = {});
/// Reads what any version of `save_checkpoint` wrote, in either language, or `torch.save`. In another file of tensors
/// alone, `model/weight` is `["model"]["weight"]`, and names with no slash are under "".
[[nodiscard]] PLAIT_API Checkpoint load_checkpoint(const std::filesystem::path& path, const LoadOptions& options = {});
[[nodiscard]] PLAIT_API Checkpoint load_checkpoint(std::istream& stream, const LoadOptions& options = {});

/// The seed and the count of numbers drawn, as two uint64 on the CPU.
[[nodiscard]] PLAIT_API Tensor get_rng_state(const Generator& generator = default_generator());
/// Takes the generator back to `state`. Throws ValueError unless `state` is what `get_rng_state` gives, on any device.
PLAIT_API void set_rng_state(const Tensor& state, const Generator& generator = default_generator());

}  // namespace plait
