#pragma once

namespace plait::graph {

template <class T>
struct Link {
  T* next;
  T** to_self;  // The pointer that leads here. Null when in no list.
};

/// Objects chained through their member `link`, newest first. Nothing is allocated.
template <class T, Link<T> T::* link>
class IntrusiveList {
 public:
  struct Iterator {
    T* item;
    T& operator*() const { return *item; }
    void operator++() { item = (item->*link).next; }
    bool operator==(const Iterator&) const = default;
  };

  Iterator begin() const { return {first_}; }
  Iterator end() const { return {nullptr}; }
  bool empty() const { return first_ == nullptr; }

  void push(T& item) {
    item.*link = {first_, &first_};
    if (first_ != nullptr) (first_->*link).to_self = &(item.*link).next;
    first_ = &item;
  }

  static bool is_listed(const T& item) { return (item.*link).to_self != nullptr; }

  static void remove(T& item) {
    const auto [next, to_self] = item.*link;
    *to_self = next;
    if (next != nullptr) (next->*link).to_self = to_self;
    item.*link = {};
  }

 private:
  T* first_ = nullptr;
};

}  // namespace plait::graph
