// The class Checkpoint.

#include <plait/checkpoint.hpp>

#include <algorithm>
#include <ostream>
#include <sstream>
#include <variant>

#include <plait/factories.hpp>

#include "core/excerpt.hpp"
#include "core/fail.hpp"
#include "io/flat_states.hpp"
#include "io/outline.hpp"

namespace plait {
namespace {

using io::is_whole;
using Kind = Checkpoint::Kind;

/// Python has other keys, such as tuples. Those are kept, but cannot be looked up.
using Key = std::variant<std::int64_t, std::string>;

bool is_sequence(Kind kind) { return kind == Kind::list || kind == Kind::tuple; }

std::optional<Key> key_of(const Checkpoint& key) {
  if (key.kind() == Kind::string) return key.text();
  if (is_whole(key)) return key.item().to<std::int64_t>();
  return std::nullopt;
}

const char* words_for(Kind kind) {
  constexpr const char* kWords[] = {"None", "a number", "a string", "a tensor", "a list", "a tuple", "a dictionary"};
  return kWords[static_cast<int>(kind)];
}

[[noreturn]] void fail_kind(const Checkpoint& part, const char* wanted) {
  const bool may_be_missing = part.kind() == Kind::dict && part.empty();
  fail<TypeError>("Checkpoint: this part is {}, not {}{}", words_for(part.kind()), wanted,
                  may_be_missing ? "; it is empty, so its key may be missing" : "");
}

std::string in_brief(const Checkpoint& key) {
  std::ostringstream out;
  out << key;
  return excerpt(out.str());
}

template <class T>
Tensor tensor_of(const std::vector<Scalar>& numbers) {
  std::vector<T> values;
  values.reserve(numbers.size());
  for (const Scalar number : numbers) values.push_back(number.to<T>());
  return tensor(values, {dtype_of<T>, Device()});
}

Tensor tensor_of_list(const std::vector<Checkpoint>& elements) {
  std::vector<Scalar> numbers;
  numbers.reserve(elements.size());
  for (const Checkpoint& element : elements) numbers.push_back(element.item());
  const auto has = [&](DType dtype) { return std::ranges::count(numbers, dtype, &Scalar::dtype) > 0; };
  if (has(float64) || numbers.empty()) return tensor_of<double>(numbers);
  if (has(uint64)) return tensor_of<std::uint64_t>(numbers);
  return tensor_of<std::int64_t>(numbers).to(has(int64) ? int64 : bool_);
}

std::string printed(Scalar number) {
  if (number.dtype() == bool_) return number.to<bool>() ? "True" : "False";
  if (number.dtype() == int64) return fmt::to_string(number.to<std::int64_t>());
  if (number.dtype() == uint64) return fmt::to_string(number.to<std::uint64_t>());
  const std::string digits = fmt::to_string(number.to<double>());
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

void print_within(std::ostream& out, const Checkpoint& part) {
  if (part.kind() == Kind::string) {
    out << '\'' << part << '\'';
  } else if (part.kind() == Kind::tensor) {
    out << part.to_tensor().summary();
  } else {
    out << part;
  }
}

}  // namespace

struct Checkpoint::Parts {
  std::string text;
  Tensor tensor;
  std::vector<Checkpoint> elements;
  std::list<Item> items;
  std::map<Key, std::list<Item>::iterator> places;
  std::optional<Checkpoint> python_type;
};

Checkpoint::Checkpoint() noexcept = default;
Checkpoint::Checkpoint(std::nullopt_t) noexcept : kind_(Kind::none) {}
Checkpoint::Checkpoint(Scalar number) noexcept : kind_(Kind::number), number_(number) {}
Checkpoint::Checkpoint(std::string text) : kind_(Kind::string) { parts().text = std::move(text); }
Checkpoint::Checkpoint(Tensor tensor) : kind_(Kind::tensor) { parts().tensor = std::move(tensor); }
Checkpoint::Checkpoint(const TensorDict& tensors) : Checkpoint(io::nested(tensors)) {}

Checkpoint::Checkpoint(std::initializer_list<std::pair<std::string, Checkpoint>> items) {
  for (const auto& [name, value] : items) {
    if (contains(name)) fail<ValueError>("Checkpoint: the name '{}' appears twice", excerpt(name));
    set(name, value);
  }
}

Checkpoint Checkpoint::list(std::vector<Checkpoint> elements) {
  Checkpoint made;
  made.kind_ = Kind::list;
  if (!elements.empty()) made.parts().elements = std::move(elements);
  return made;
}

Checkpoint Checkpoint::tuple(std::vector<Checkpoint> elements) {
  Checkpoint made = list(std::move(elements));
  made.kind_ = Kind::tuple;
  return made;
}

Checkpoint::Checkpoint(const Checkpoint& other) : kind_(other.kind_), number_(other.number_) {
  if (!other.parts_) return;
  const Parts& source = *other.parts_;
  parts_ = std::make_unique<Parts>(Parts{source.text, source.tensor, source.elements, {}, {}, source.python_type});
  for (const auto& [key, value] : source.items) set(key, value);
}

Checkpoint::Checkpoint(Checkpoint&& other) noexcept = default;
Checkpoint::~Checkpoint() = default;

Checkpoint& Checkpoint::operator=(Checkpoint other) noexcept {
  kind_ = other.kind_;
  number_ = other.number_;
  parts_ = std::move(other.parts_);
  return *this;
}

Checkpoint::Parts& Checkpoint::parts() {
  if (!parts_) parts_ = std::make_unique<Parts>();
  return *parts_;
}

const Checkpoint::Parts& Checkpoint::parts_of(Kind wanted) const {
  if (kind_ != wanted && !(is_sequence(kind_) && is_sequence(wanted))) fail_kind(*this, words_for(wanted));
  static const Parts none;
  return parts_ ? *parts_ : none;
}

Checkpoint& Checkpoint::operator[](const Checkpoint& key) {
  if (kind_ != Kind::dict || contains(key)) return at(key);
  Parts& own = parts();
  std::list<Item> added;
  added.emplace_back(key, Checkpoint());
  if (std::optional<Key> known = key_of(key)) own.places.emplace(std::move(*known), added.begin());
  own.items.splice(own.items.end(), added);
  return own.items.back().second;
}

const Checkpoint& Checkpoint::at(const Checkpoint& key) const {
  if (is_sequence(kind_) && is_whole(key)) {
    const auto place = key.item().to<std::int64_t>();
    if (place < 0 || place >= std::ssize(elements()))
      fail<IndexError>("Checkpoint: there is no place {} in a list of {}", place, size());
    return elements()[place];
  }
  const auto& places = parts_of(Kind::dict).places;
  const std::optional<Key> known = key_of(key);
  const auto found = known ? places.find(*known) : places.end();
  if (found == places.end()) fail<ValueError>("Checkpoint: there is no '{}' among {} keys", in_brief(key), size());
  return found->second->second;
}

bool Checkpoint::contains(const Checkpoint& key) const {
  const std::optional<Key> known = key_of(key);
  return known && parts_ && parts_->places.contains(*known);
}

bool Checkpoint::erase(const Checkpoint& key) {
  const std::optional<Key> known = key_of(key);
  if (!known || !parts_of(Kind::dict).places.contains(*known)) return false;
  parts_->items.erase(parts_->places.extract(*known).mapped());
  return true;
}

std::size_t Checkpoint::size() const { return is_sequence(kind_) ? elements().size() : items().size(); }
const std::list<Checkpoint::Item>& Checkpoint::items() const { return parts_of(Kind::dict).items; }
const std::vector<Checkpoint>& Checkpoint::elements() const { return parts_of(Kind::list).elements; }
const std::string& Checkpoint::text() const { return parts_of(Kind::string).text; }

Scalar Checkpoint::item() const {
  if (kind_ == Kind::tensor) return to_tensor().item();
  if (kind_ != Kind::number) fail_kind(*this, "a number");
  return number_;
}

Tensor Checkpoint::to_tensor() const {
  if (kind_ == Kind::number) return full({}, number_, {number_.dtype(), Device()});
  if (is_sequence(kind_)) return tensor_of_list(elements());
  if (kind_ != Kind::tensor) fail_kind(*this, "a tensor or a number");
  return parts_of(Kind::tensor).tensor;
}

Checkpoint::operator TensorDict() const { return io::flattened(*this); }

const Checkpoint* Checkpoint::python_type() const noexcept {
  return parts_ && parts_->python_type ? &*parts_->python_type : nullptr;
}

void Checkpoint::set_python_type(Checkpoint type) { parts().python_type.emplace(std::move(type)); }

std::ostream& operator<<(std::ostream& out, const Checkpoint& checkpoint) {
  const char* separator = "";
  switch (checkpoint.kind()) {
    case Kind::none: return out << "None";
    case Kind::number: return out << printed(checkpoint.item());
    case Kind::string: return out << checkpoint.text();
    case Kind::tensor: return out << checkpoint.to_tensor();
    case Kind::dict:
      out << '{';
      for (const auto& [key, value] : checkpoint) {
        print_within(out << std::exchange(separator, ", "), key);
        print_within(out << ": ", value);
      }
      return out << '}';
    default:
      const bool is_list = checkpoint.kind() == Kind::list;
      out << (is_list ? '[' : '(');
      for (const Checkpoint& element : checkpoint.elements())
        print_within(out << std::exchange(separator, ", "), element);
      return out << (is_list ? "]" : checkpoint.size() == 1 ? ",)" : ")");
  }
}

}  // namespace plait
