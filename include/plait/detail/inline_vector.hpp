#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <new>
#include <type_traits>
#include <utility>

namespace plait::detail {

/// A vector whose first `N` elements need no allocation.
template <class T, std::size_t N>
class InlineVector {
 public:
  using value_type = T;
  using size_type = std::size_t;
  using iterator = T*;
  using const_iterator = const T*;

  // Not defaulted: value-initialisation would then zero the whole inline space.
  InlineVector() noexcept {}
  InlineVector(std::initializer_list<T> items) : InlineVector() { copy(items.begin(), items.size()); }
  template <std::input_iterator Iterator>
  InlineVector(Iterator first, Iterator last) : InlineVector() {
    for (; first != last; ++first) emplace_back(*first);
  }
  InlineVector(const InlineVector& other) : InlineVector() { copy(other.data_, other.size_); }
  InlineVector(InlineVector&& other) noexcept { take(other); }
  InlineVector& operator=(const InlineVector& other) {
    if (this == &other) return *this;
    clear();
    copy(other.data_, other.size_);
    return *this;
  }
  InlineVector& operator=(InlineVector&& other) noexcept {
    if (this == &other) return *this;
    destroy();
    take(other);
    return *this;
  }
  ~InlineVector() { destroy(); }

  [[nodiscard]] size_type size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  T* begin() noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* begin() const noexcept { return data_; }
  const T* end() const noexcept { return data_ + size_; }
  T& operator[](size_type i) noexcept { return data_[i]; }
  const T& operator[](size_type i) const noexcept { return data_[i]; }
  T& front() noexcept { return data_[0]; }
  const T& front() const noexcept { return data_[0]; }
  T& back() noexcept { return data_[size_ - 1]; }
  const T& back() const noexcept { return data_[size_ - 1]; }

  /// The arguments must not refer to an element of this vector; those of `push_back` may.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) grow(2 * size_type{capacity_});
    T* item = new (data_ + size_) T(std::forward<Args>(args)...);
    ++size_;
    return *item;
  }
  void push_back(T item) { emplace_back(std::move(item)); }
  void pop_back() noexcept { data_[--size_].~T(); }
  void clear() noexcept {
    if constexpr (std::is_trivially_destructible_v<T>) size_ = 0;
    while (size_ > 0) pop_back();
  }
  void reserve(size_type count) {
    if (count > capacity_) [[unlikely]]
      grow(count);
  }
  void resize(size_type count, const T& fill = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    while (size_ < count) new (data_ + size_++) T(fill);
  }
  /// As `resize`, but leaves the new elements unset.
  void resize_for_overwrite(size_type count) requires std::is_trivial_v<T> {
    reserve(count);
    size_ = static_cast<std::uint32_t>(count);
  }
  void insert_at(size_type position, T item) {
    emplace_back(std::move(item));
    for (size_type i = size_ - 1; i > position; --i) std::swap(data_[i], data_[i - 1]);
  }
  void erase_at(size_type position) noexcept {
    for (size_type i = position; i + 1 < size_; ++i) data_[i] = std::move(data_[i + 1]);
    pop_back();
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    if (a.size_ != b.size_) return false;
    for (size_type i = 0; i < a.size_; ++i)
      if (!(a[i] == b[i])) return false;
    return true;
  }

 private:
  T* local() noexcept { return reinterpret_cast<T*>(space_); }
  bool is_local() const noexcept { return capacity_ == N; }

  // Both of these go element by element. A block copy of a shape that has only just been written stalls the processor,
  // which cannot forward several small stores to one wide load.
  void copy(const T* from, size_type count) {
    reserve(count);
    T* const items = data_;
    for (size_type i = 0; i < count; ++i) {
      new (items + i) T(from[i]);
      if constexpr (!std::is_trivially_destructible_v<T>) ++size_;  // in case the next one throws
    }
    size_ = static_cast<std::uint32_t>(count);
  }
  void take(InlineVector& other) noexcept {
    size_ = std::exchange(other.size_, 0);
    capacity_ = other.capacity_;
    if (is_local()) {
      data_ = local();
      relocate(other.data_, data_);
    } else {
      data_ = std::exchange(other.data_, other.local());
      other.capacity_ = N;
    }
  }
  void relocate(T* from, T* to) noexcept {
    for (std::uint32_t i = 0, count = size_; i < count; ++i) {
      new (to + i) T(std::move(from[i]));
      from[i].~T();
    }
  }
  [[gnu::noinline]] void grow(size_type capacity) {
    T* larger = static_cast<T*>(::operator new(capacity * sizeof(T[1])));
    relocate(data_, larger);
    if (!is_local()) ::operator delete(data_);
    data_ = larger;
    capacity_ = static_cast<std::uint32_t>(capacity);
  }
  void destroy() noexcept {
    if constexpr (!std::is_trivially_destructible_v<T>) clear();
    if (!is_local()) [[unlikely]]
      ::operator delete(data_);
  }

  T* data_ = local();
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = N;
  alignas(T) unsigned char space_[sizeof(T[N])];
};

}  // namespace plait::detail
