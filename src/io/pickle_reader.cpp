// The stack machine.

#include <algorithm>
#include <bit>
#include <cstring>

#include "io/fault.hpp"
#include "io/pickle.hpp"

namespace plait::io {
namespace {

/// Reads a few bytes at a time without a system call for each.
class ReadAhead {
 public:
  explicit ReadAhead(Input& input) : input_(input) {}

  std::size_t excess() const { return window_.size() - next_; }
  std::uint64_t consumed() const { return fetched_ - excess(); }

  /// Valid until the next call.
  std::string_view take(std::uint64_t count) {
    if (count > excess()) fetch(count - excess());
    next_ += count;
    return std::string_view(window_).substr(next_ - count, count);
  }

  std::uint64_t take_unsigned(std::size_t width) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  /// Bytes that follow their count.
  std::string take_counted(std::size_t width) { return std::string(take(take_unsigned(width))); }

  std::string take_line() {
    constexpr std::size_t kLongestName = 1000;
    std::string line;
    for (char letter = 0; (letter = take(1)[0]) != '\n'; line += letter)
      if (line.size() == kLongestName) fail<Fault>("the pickle has a name of over {} bytes", kLongestName);
    return line;
  }

 private:
  void fetch(std::uint64_t missing) {
    constexpr std::uint64_t kWindowBytes = 16 << 10;
    input_.require(missing, "the pickle");
    const std::size_t count = std::max(missing, std::min(kWindowBytes, input_.remaining()));
    window_.erase(0, std::exchange(next_, 0));
    window_.resize(window_.size() + count);
    input_.read(std::span(window_).last(count), "the pickle");
    fetched_ += count;
  }

  Input& input_;
  std::string window_;
  std::size_t next_ = 0;
  std::uint64_t fetched_ = 0;
};

class Unpickler {
 public:
  Unpickler(Input& input, Graph& graph, Globals& globals) : bytes_(input), graph_(graph), globals_(globals) {}

  Unpickled run() {
    // An honest pickle has each byte copied at most twice, or a few pairs that it shares.
    constexpr std::uint64_t kMostCopies = 4;
    const std::uint64_t copied_before = globals_.copied();
    for (; instructions_ < kMostInstructions; ++instructions_) {
      const auto opcode = static_cast<Opcode>(bytes_.take_unsigned(1));
      if (opcode == Opcode::stop) return {pop(), bytes_.excess()};
      step(opcode);
      if (globals_.copied() - copied_before > kMostCopies * bytes_.consumed() + (1U << 16))
        fail<Fault>("the pickle has its own contents copied more than {} times", kMostCopies);
    }
    fail<Fault>("the pickle has more than {} instructions", kMostInstructions);
  }

 private:
  using Kind = Object::Kind;

  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case proto: bytes_.take(1); return;
      case frame: bytes_.take(8); return;
      case mark: return marks_.push_back(stack_.size());
      case pop: this->pop(); return;
      case pop_mark: pop_marked(); return;

      case none: return push({});
      case newtrue: return push_number(true);
      case newfalse: return push_number(false);
      case binint1: return push_byte(bytes_.take_unsigned(1));
      case binint2: return push_number(bytes_.take_unsigned(2));
      case binint: return push_number(static_cast<std::int32_t>(bytes_.take_unsigned(4)));
      case long1: return push_integer(bytes_.take_counted(1));
      case binfloat: return push_number(std::bit_cast<double>(__builtin_bswap64(bytes_.take_unsigned(8))));

      case short_binunicode: return push_text(Kind::text, 1);
      case binunicode: return push_text(Kind::text, 4);
      case binunicode8: return push_text(Kind::text, 8);
      case short_binstring: return push_text(Kind::old_text, 1);
      case binstring: return push_text(Kind::old_text, 4);
      case short_binbytes: return push_text(Kind::bytes, 1);
      case binbytes: return push_text(Kind::bytes, 4);
      case binbytes8: return push_text(Kind::bytes, 8);
      case bytearray8: return push_text(Kind::bytearray, 8);

      case empty_list: return push({Kind::list});
      case empty_dict: return push({Kind::dict});
      case empty_set: return push({Kind::set});
      case empty_tuple: return push({Kind::tuple});
      case tuple1: return push({.kind = Kind::tuple, .parts = pop_last(1)});
      case tuple2: return push({.kind = Kind::tuple, .parts = pop_last(2)});
      case tuple3: return push({.kind = Kind::tuple, .parts = pop_last(3)});
      case tuple: return push({.kind = Kind::tuple, .parts = pop_marked()});
      case append: return extend(Kind::list, pop_last(1));
      case appends: return extend(Kind::list, pop_marked());
      case additems: return extend(Kind::set, pop_marked());
      case setitem: return extend(Kind::dict, pop_last(2));
      case setitems: return extend(Kind::dict, pop_marked());

      case binput: return remember(bytes_.take_unsigned(1));
      case long_binput: return remember(bytes_.take_unsigned(4));
      case memoize: return remember(memo_.size());
      case binget: return recall(bytes_.take_unsigned(1));
      case long_binget: return recall(bytes_.take_unsigned(4));

      case global: return push_global();
      case stack_global: return push_named_global();
      case inst: push_global(); fail_global(top().text);
      case reduce:
      case newobj: {
        const std::vector<Object*> call = pop_last(2);
        return stack_.push_back(globals_.call(*call[0], *call[1]));
      }
      case build: {
        Object& state = *this->pop();
        return globals_.build(top(), state);
      }
      case binpersid: return stack_.push_back(globals_.storage(*this->pop()));
      default:
        fail<Fault>("the pickle has the instruction {:#04x} at byte {}, which plain data does not need",
                    static_cast<int>(opcode), bytes_.consumed() - 1);
    }
  }

  [[noreturn]] void fail_damaged(const char* cause) const {
    fail<Fault>("the pickle is damaged before byte {}: {}", bytes_.consumed(), cause);
  }

  void push(Object object) { stack_.push_back(graph_.add(std::move(object))); }
  void push_number(Scalar number) { push({.kind = Kind::number, .number = number}); }
  void push_text(Kind kind, std::size_t width) { push({.kind = kind, .text = bytes_.take_counted(width)}); }

  void push_byte(std::size_t value) {
    Object*& known = small_numbers_[value];
    if (known == nullptr) known = graph_.add({.kind = Kind::number, .number = value});
    stack_.push_back(known);
  }

  void push_integer(std::string bytes) {
    const bool is_negative = !bytes.empty() && (bytes.back() & 0x80) != 0;
    const bool fits = bytes.size() <= 8 || (bytes.size() == 9 && bytes.back() == 0);
    if (!fits) return push({.kind = Kind::big_integer, .text = decimal_of(std::move(bytes))});
    bytes.resize(8, is_negative ? '\xff' : '\0');
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof(word));
    push_number(is_negative ? Scalar(static_cast<std::int64_t>(word)) : Scalar(word));
  }

  void push_global() {
    const std::string module = bytes_.take_line();
    stack_.push_back(globals_.find(module, bytes_.take_line()));
  }

  void push_named_global() {
    constexpr std::size_t kLongestName = 200;
    const std::vector<Object*> names = pop_last(2);
    if (!names[0]->is_text() || !names[1]->is_text()) fail_damaged("the name of a global is not a string");
    stack_.push_back(globals_.find(std::string_view(names[0]->text).substr(0, kLongestName),
                                   std::string_view(names[1]->text).substr(0, kLongestName)));
  }

  void require(std::size_t count) const {
    if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) fail_damaged("an operand is missing");
  }

  Object& top() const {
    require(1);
    return *stack_.back();
  }

  Object* pop() {
    Object* object = &top();
    stack_.pop_back();
    return object;
  }

  std::vector<Object*> pop_last(std::size_t count) {
    require(count);
    std::vector<Object*> objects(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return objects;
  }

  std::vector<Object*> pop_marked() {
    if (marks_.empty()) fail_damaged("a mark is missing");
    std::vector<Object*> objects = pop_last(stack_.size() - marks_.back());
    marks_.pop_back();
    return objects;
  }

  void extend(Kind kind, const std::vector<Object*>& parts) {
    Object& container = top();
    if (container.kind == Kind::foreign) return;
    if (kind == Kind::dict ? !container.is_dictionary() || parts.size() % 2 != 0 : container.kind != kind)
      fail_damaged("items are added to something that cannot take them");
    container.parts.insert(container.parts.end(), parts.begin(), parts.end());
  }

  void remember(std::uint64_t place) {
    // Picklers number their entries in order, so the memo need never be longer than the pickle.
    if (place > UINT8_MAX + static_cast<std::uint64_t>(instructions_)) fail_damaged("the memo has a wide gap");
    if (place >= memo_.size()) memo_.resize(place + 1);
    memo_[place] = &top();
  }

  void recall(std::uint64_t place) {
    if (place >= memo_.size() || memo_[place] == nullptr) fail_damaged("an entry of the memo is missing");
    stack_.push_back(memo_[place]);
  }

  ReadAhead bytes_;
  Graph& graph_;
  Globals& globals_;
  std::int64_t instructions_ = 0;
  std::vector<Object*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Object*> memo_;
  std::array<Object*, UINT8_MAX + 1> small_numbers_{};
};

}  // namespace

Unpickled unpickle(Input& input, Graph& graph, Globals& globals) { return Unpickler(input, graph, globals).run(); }

}  // namespace plait::io
