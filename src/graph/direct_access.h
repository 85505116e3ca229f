// Reads and writes of a few elements in the host's memory, done on the spot. Single elements may
// also be a GPU's (graph/host_mirrors.h). Each call either does all that it is asked, or changes no
// value and leaves the work to the general way. None waits for long work, or runs within a
// FingerprintScope, where it must not show which way was taken. These take the lock themselves.
#pragma once

#include <cstdint>
#include <functional>

#include "graph/graph.h"

namespace plait::graph {

/// Whether the node is on the host and has been stored, perhaps by this call.
bool try_evaluate(const Ref& node);

/// Whether that would succeed. It computes nothing, so the node may yet fuse with its reader.
bool can_evaluate_briefly(const Ref& node);

/// A real number that is no 16-bit float, as the bytes of its dtype.
using Bits = std::uint64_t;

/// The element at a row-major position. A pending value is tried only if it `may_evaluate`.
bool try_read_element(const Ref& source, std::int64_t position, bool may_evaluate, Bits& bits);
bool try_write_element(const Ref& target, std::int64_t position, Bits bits);
/// The same, if `value` is a constant with no axes. It has the target's dtype.
bool try_write_constant(const Ref& target, std::int64_t position, const Ref& value);

/// To be asked when one of those has failed. If it is time to fetch the element's neighbours from a
/// GPU, this gives the work that does so, which waits for the device.
std::function<void()> fetch_of_neighbours(const Ref& source, std::int64_t position);

/// Whether a few of a GPU's integers are from 0 up to `limit`, as far as the host's copy of their
/// page shows. It may fetch that page. A loop that indexes with one part of an array after another
/// thus needs no kernel to check each, and no wait for its answer.
bool are_seen_below(const Ref& integers, std::int64_t limit);

/// A constant with no axes, whose fingerprint follows from its value.
Ref element_constant(Graph& graph, DType dtype, Bits bits);

/// The elements whose row-major positions `place` gives, of a stored source. Otherwise null.
Ref try_view(const Ref& source, const Layout& place);

/// A stored source in a buffer of its own. Otherwise null.
Ref try_copy(const Ref& source);

/// `value` has the target's dtype, and broadcasts to `place`, which is as above and has no element
/// twice. The caller has no further need of it.
bool try_write(const Ref& target, const Layout& place, const Ref& value);

}  // namespace plait::graph
