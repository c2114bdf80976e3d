#include "nn/captures.hpp"

#include <pthread.h>

#include <set>
#include <tuple>

#include "primitives/common.hpp"

namespace plait::detail {
namespace {

constinit std::mutex modules_mutex;
[[maybe_unused]] const int guards_modules =
    pthread_atfork([] { modules_mutex.lock(); }, [] { modules_mutex.unlock(); }, [] { modules_mutex.unlock(); });

/// A word's value, its closure, and its place in that closure's list.
using Site = std::tuple<Address, Closure*, std::size_t>;

std::set<Site>& sites() {
  // Never destroyed, since a module may be a static object.
  static auto* const all = new std::set<Site>;
  return *all;
}

}  // namespace

std::unique_lock<std::mutex> lock_modules() { return std::unique_lock(modules_mutex); }

Closure::~Closure() {
  if (words_.empty()) return;
  const auto lock = lock_modules();
  for (std::size_t i = 0; i < words_.size(); ++i) sites().erase({words_[i].value, this, i});
}

Tensor Closure::operator()(In input, In output) const {
  if (is_stranded_)
    fail<ValueError>(
        "a hook or Lambda could not follow the module that it captured: with this compiler, capture `this` alone and "
        "keep other values in members");
  return call(input, output);
}

void Closure::watch(void* function, std::span<const Address> words, bool may_be_padded) {
  bytes_ = {static_cast<std::byte*>(function), words.size_bytes()};
  const auto lock = lock_modules();
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t place = i * sizeof(Address);
    if (words[i] == 0 || words[i] != load_word(&bytes_[place])) continue;
    // A narrow value and the stale bytes after it can look like an address.
    words_.push_back({place, words[i], may_be_padded});
    sites().insert({words[i], this, words_.size() - 1});
  }
}

void Closure::watch_like(void* function, const Closure& source) {
  bytes_ = {static_cast<std::byte*>(function), source.bytes_.size()};
  const auto lock = lock_modules();
  words_ = source.words_;
  is_stranded_ = source.is_stranded_;
  for (std::size_t i = 0; i < words_.size(); ++i) sites().insert({words_[i].value, this, i});
}

void Captures::rewrite(Closure& closure, Closure::Word& word, Address value) noexcept {
  std::byte* place = &closure.bytes_[word.place];
  // A mutable function may have changed the word since.
  if (load_word(place) == word.value) {
    if (word.may_be_padding && ((word.value ^ value) & 0xff) != 0) {
      closure.is_stranded_ = true;
    } else {
      store_word(place, value);
    }
  }
  word.value = value;
}

void Captures::relocate(Address from, Address to, std::size_t size) noexcept {
  std::set<Site> moved;
  for (auto site = sites().lower_bound({from, nullptr, 0});
       site != sites().end() && std::get<0>(*site) < from + size;) {
    auto node = sites().extract(site++);
    auto& [value, closure, index] = node.value();
    value = value - from + to;
    rewrite(*closure, closure->words_[index], value);
    moved.insert(std::move(node));
  }
  sites().merge(moved);
}

void Captures::redirect(Closure& closure, const std::function<Address(Address)>& counterpart) {
  const auto lock = lock_modules();
  for (std::size_t i = 0; i < closure.words_.size(); ++i) {
    Closure::Word& word = closure.words_[i];
    const Address value = counterpart(word.value);
    if (value == word.value) continue;
    auto node = sites().extract({word.value, &closure, i});
    std::get<0>(node.value()) = value;
    sites().insert(std::move(node));
    rewrite(closure, word, value);
  }
}

}  // namespace plait::detail
