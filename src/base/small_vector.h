#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <new>
#include <type_traits>

namespace kirsch::core {

// A vector of trivially copyable values that allocates only past `Inline` of them. The search copies
// Specs by the ten thousand, so a copy is one fixed-size memcpy.
template <class T, int Inline>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() = default;
  SmallVector(std::size_t count, const T& value) { resize(count, value); }
  SmallVector(std::initializer_list<T> values) : SmallVector(values.begin(), values.end()) {}
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  template <std::convertible_to<T> Other, int OtherInline>
  SmallVector(const SmallVector<Other, OtherInline>& other) : SmallVector(other.begin(), other.end()) {}
  SmallVector(const SmallVector& other) { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { take_from(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      release();
      copy_from(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take_from(other);
    }
    return *this;
  }
  ~SmallVector() { release(); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  T& operator[](std::size_t position) { return data_[position]; }
  const T& operator[](std::size_t position) const { return data_[position]; }
  T& back() { return data_[size_ - 1]; }
  [[nodiscard]] const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    static_assert(std::is_trivially_copyable_v<T>);
    if (size_ == capacity_) reserve(2 * capacity_);
    new (data_ + size_++) T(value);
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }
  void resize(std::size_t count, T value = T()) {
    while (size_ < count) push_back(value);
    size_ = static_cast<unsigned>(count);
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size() != b.size()) return false;
    // The search compares Specs all the time.
    if constexpr (std::has_unique_object_representations_v<T>)
      return std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
    return std::equal(a.begin(), a.end(), b.begin());
  }

  friend bool operator<(const SmallVector& a, const SmallVector& b) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  T* inline_data() { return reinterpret_cast<T*>(storage_); }
  void reserve(unsigned capacity) {
    T* grown = static_cast<T*>(::operator new(capacity * sizeof(T)));
    std::memcpy(static_cast<void*>(grown), data_, size_ * sizeof(T));
    release();
    data_ = grown;
    capacity_ = capacity;
  }
  void release() {
    if (capacity_ > Inline) ::operator delete(data_);
    data_ = inline_data();
    capacity_ = Inline;
  }
  // Both expect this vector to own no allocation.
  void copy_from(const SmallVector& other) {
    if (other.capacity_ > Inline) {
      size_ = 0;
      reserve(other.capacity_);
      std::memcpy(static_cast<void*>(data_), other.data_, other.size_ * sizeof(T));
    } else {
      std::memcpy(storage_, other.storage_, sizeof(storage_));
    }
    size_ = other.size_;
  }
  void take_from(SmallVector& other) {
    size_ = other.size_;
    if (other.capacity_ > Inline) {
      data_ = other.data_;
      capacity_ = other.capacity_;
      other.data_ = other.inline_data();
      other.capacity_ = Inline;
      other.size_ = 0;
    } else {
      std::memcpy(storage_, other.storage_, sizeof(storage_));
    }
  }

  T* data_ = inline_data();
  unsigned size_ = 0;
  unsigned capacity_ = Inline;
  alignas(T) std::byte storage_[Inline * sizeof(T)];
};

}  // namespace kirsch::core
