#include "graph/fingerprint.h"

#include <xxhash.h>

#include <utility>

namespace plait::graph {
namespace {

thread_local bool is_scope_open = false;

}  // namespace

FingerprintScope::FingerprintScope() : outer_(std::exchange(is_scope_open, true)) {}
FingerprintScope::~FingerprintScope() { is_scope_open = outer_; }
bool FingerprintScope::is_open() { return is_scope_open; }

void mix_fingerprint(Node& node, const Layout& layout) {
  mix_fingerprint(node, layout.offset);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    mix_fingerprint(node, layout.shape[axis]);
    mix_fingerprint(node, layout.strides[axis]);
  }
}

void mix_fingerprint(Node& node, std::span<const std::byte> bytes) {
  mix_fingerprint(node, XXH3_64bits(bytes.data(), bytes.size()));
}

}  // namespace plait::graph
