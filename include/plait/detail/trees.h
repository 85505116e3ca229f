// Not part of the API: how functions of functions take containers of tensors apart.
#pragma once

#include <concepts>
#include <map>
#include <utility>
#include <vector>

#include "plait/tensor.h"

namespace plait {

template <class Gradient>
struct ValueAndGrad {
  Tensor value;
  Gradient gradient;
};

namespace detail {

/// A tree is a tensor, or a vector, map, pair or ValueAndGrad of trees.
template <class T>
inline constexpr bool is_tree = std::same_as<T, Tensor>;
template <class T>
inline constexpr bool is_tree<std::vector<T>> = is_tree<T>;
template <class Key, class T>
inline constexpr bool is_tree<std::map<Key, T>> = is_tree<T>;
template <class A, class B>
inline constexpr bool is_tree<std::pair<A, B>> = is_tree<A> && is_tree<B>;
template <class T>
inline constexpr bool is_tree<ValueAndGrad<T>> = is_tree<T>;

/// The same nesting, with `each` of its tensors in turn. What is no tree is passed on as it is.
template <class Tree, class Each>
decltype(auto) tree_map(const Tree& tree, const Each& each) {
  if constexpr (!is_tree<Tree>) {
    return tree;
  } else if constexpr (std::same_as<Tree, Tensor>) {
    return each(tree);
  } else if constexpr (requires { tree.gradient; }) {
    return ValueAndGrad<decltype(tree_map(tree.gradient, each))>{each(tree.value),
                                                                 tree_map(tree.gradient, each)};
  } else if constexpr (requires { tree.second; }) {
    auto first = tree_map(tree.first, each);
    return std::pair(std::move(first), tree_map(tree.second, each));
  } else if constexpr (requires { typename Tree::key_type; }) {
    std::map<typename Tree::key_type, decltype(tree_map(tree.begin()->second, each))> items;
    for (const auto& [key, item] : tree) items.emplace(key, tree_map(item, each));
    return items;
  } else {
    std::vector<decltype(tree_map(tree.front(), each))> items;
    items.reserve(tree.size());
    for (const auto& item : tree) items.push_back(tree_map(item, each));
    return items;
  }
}

template <class Tree>
Tensors tensors_in(const Tree& tree) {
  Tensors tensors;
  tree_map(tree, [&](const Tensor& x) { return tensors.emplace_back(x); });
  return tensors;
}

/// The nesting of `form`, with these in the place of its tensors.
template <class Tree, class Item>
auto filled(const Tree& form, const std::vector<Item>& items) {
  static_assert(is_tree<Tree>, "this takes a Tensor, or vectors, maps and pairs of them");
  auto next = items.begin();
  return tree_map(form, [&](const Tensor& /*old*/) { return *next++; });
}

}  // namespace detail
}  // namespace plait
