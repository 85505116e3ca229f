// Standard containers that are modules too, so that what they hold is found and named.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "plait/nn/module.h"

namespace plait::nn {

/// Its members are named by their positions. Copies of a module share its parameters, so make each
/// anew: `layers.emplace_back(64, 64)`.
template <class Member>
struct ModuleList : Module, std::vector<Member> {  // NOLINT(misc-multiple-inheritance)
  ModuleList() = default;
  ModuleList(std::initializer_list<Member> members) : std::vector<Member>(members) {}

  void list(Members& members) override {
    for (std::size_t i = 0; i < this->size(); ++i) members(std::to_string(i), (*this)[i]);
  }
};

/// Its members are named by their keys.
template <class Member>
struct ModuleDict : Module, std::map<std::string, Member> {  // NOLINT(misc-multiple-inheritance)
  ModuleDict() = default;
  ModuleDict(std::initializer_list<std::pair<const std::string, Member>> members)
      : std::map<std::string, Member>(members) {}

  void list(Members& members) override {
    for (auto& [name, member] : *this) members(name, member);
  }
};

using ParameterList = ModuleList<Parameter>;
using ParameterDict = ModuleDict<Parameter>;

}  // namespace plait::nn
