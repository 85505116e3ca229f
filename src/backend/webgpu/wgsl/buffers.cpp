#include "backend/webgpu/wgsl/buffers.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/webgpu/wgsl/expressions.h"
#include "base/fail.h"

namespace plait::webgpu::wgsl {
namespace {

struct Access {
  explicit Access(std::string_view function)
      : is_atomic(function == "atomic_max"),
        is_load(function.starts_with("load")),
        type(accessed_type(function)),
        bytes(function.ends_with("u8")    ? 1
              : function.ends_with("u16") ? 2
              : type == "u32"             ? 4
              : type == "u32x4"           ? 16
                                          : 8) {}

  int words() const { return std::max(bytes / 4, 1); }

  bool is_atomic;
  bool is_load;
  std::string_view type;
  int bytes;
};

/// A buffer's elements. Writing part of one may write all of it, so they are as wide as the
/// narrowest store, and atomic where other threads write the rest of a word.
class Elements {
 public:
  Elements(std::string name, const std::set<std::string, std::less<>>& functions)
      : name_(std::move(name)) {
    int widest_load = 1;
    int narrowest_store = 0;
    for (const std::string& function : functions) {
      const Access access(function);
      if (access.is_load) {
        widest_load = std::max(widest_load, access.words());
      } else if (narrowest_store == 0 || access.words() < narrowest_store) {
        narrowest_store = access.words();
      }
      are_atomic_ |= access.is_atomic || (!access.is_load && access.bytes < 4);
    }
    words_ = narrowest_store > 0 ? narrowest_store : widest_load;
  }

  std::string type() const {
    return are_atomic_ ? "atomic<u32>" : words_ == 1 ? "u32" : text("vec{}u", words_);
  }

  std::string load(const Access& access) const {
    std::string body;
    std::vector<std::string> words;
    for (int i = 0; i < access.words(); ++i) {
      if (access.words() < words_) {
        words.push_back(text("{}[at / 4u % {}u + {}u]", element(0), words_, i));
        continue;
      }
      if (i % words_ == 0) {
        const std::string whole = element(i / words_);
        body += text("let e{} = {}; ", i, are_atomic_ ? text("atomicLoad(&{})", whole) : whole);
      }
      words.push_back(words_ == 1 ? text("e{}", i) : text("e{}[{}]", i - i % words_, i % words_));
    }
    const std::string value =
        access.bytes < 4 ? text("({} >> (at % 4u * 8u)) & {}", words[0], mask(access))
        : access.type == "u64"
            ? text("u64({}) | (u64({}) << 32u)", words[0], words[1])
            : fmt::format("{}({})", type_name(access.type), fmt::join(words, ", "));
    return text("{}return {};", body, value);
  }

  std::string store(const Access& access) const {
    if (access.is_atomic) return text("atomicMax(&{}, bits);", element(0));
    if (access.bytes < 4) {
      return text(
          "atomicAnd(&{0}, ~({1} << (at % 4u * 8u))); atomicOr(&{0}, bits << (at % 4u * 8u));",
          element(0), mask(access));
    }
    std::vector<std::string> words;
    words.reserve(access.words());
    for (int i = 0; i < access.words(); ++i) {
      words.push_back(access.type == "u32"   ? "bits"
                      : access.type == "u64" ? text("u32(bits >> {}u)", 32 * i)
                                             : text("bits[{}]", i));
    }
    std::string body;
    for (int i = 0; i < access.words(); i += words_) {
      const std::string parts =
          fmt::to_string(fmt::join(std::span(words).subspan(i, words_), ", "));
      body += are_atomic_ ? text("atomicStore(&{}, {}); ", element(i), words[i])
                          : fmt::format("{} = {}({}); ", element(i / words_), type(), parts);
    }
    return body;
  }

 private:
  static std::string mask(const Access& access) { return access.bytes == 1 ? "0xffu" : "0xffffu"; }

  std::string element(int after) const {
    return text("{}[at / {}u + {}u]", name_, 4 * words_, after);
  }

  std::string name_;
  int words_ = 1;
  bool are_atomic_ = false;
};

}  // namespace

Buffers::Buffers(std::span<const Binding> bindings) : buffers_(1) {
  for (const Binding& binding : bindings) buffers_.push_back({binding.writes});
}

std::string Buffers::accessor(std::string_view function, int binding) {
  buffers_[binding + 1].functions.emplace(function);
  return text("{}_{}", function, binding + 1);
}

std::string Buffers::declarations() const {
  std::string all;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const Elements elements(text("buffer{}", i), buffers_[i].functions);
    if (i > 0) {
      all += text("@group(0) @binding({}) var<storage, {}> buffer{}: array<{}>;\n", i - 1,
                  buffers_[i].is_written ? "read_write" : "read", i, elements.type());
    }
    for (const std::string& function : buffers_[i].functions) {
      const Access access(function);
      const std::string type = type_name(access.type);
      all += access.is_load ? text("fn {}_{}(at: u32) -> {} {{ {} }}\n", function, i, type,
                                   i > 0 ? elements.load(access) : text("return {}();", type))
                            : text("fn {}_{}(at: u32, bits: {}) {{ {} }}\n", function, i, type,
                                   i > 0 ? elements.store(access) : "");
    }
  }
  return all;
}

}  // namespace plait::webgpu::wgsl
