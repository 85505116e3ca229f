// Copies on the host of pages of a GPU's buffers, so that a loop over elements does not wait for
// the device at each. A buffer's pages go when a kernel writes to it. Elements that are written in
// a page reach the device together, before the next evaluation.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/graph.h"

namespace plait::graph {

/// Those of one device, whose lock must be held.
class HostMirrors : Pinned {
 public:
  enum class Access : bool { read, write };

  explicit HostMirrors(runtime::Context& context) : context_(context) {}

  /// Where the host has an element of a stored node's buffer, or null.
  std::byte* find(const Node& stored, std::int64_t offset, Access access);

  /// Copies out the elements at some offsets, if the host has them all.
  static bool try_gather(const Node& stored, Range offsets, std::byte* out);

  /// Counts an element that was not found, and says whether its page is now worth a wait.
  bool should_fetch(const Node& stored, std::int64_t offset);
  /// The same for the operands of a dot product. Only within a loop over elements of one of them
  /// are they worth it.
  bool should_fetch(const Node& a, Range in_a, const Node& b, Range in_b) const;
  /// For when the host waits for a single number, which fetched pages might have spared.
  void note_wait();
  /// This one takes the lock, and waits without it. It may find that the pages are of no more use.
  void fetch(const Ref& stored, Range offsets);

  /// Sends the device what has been written. Whatever uses a buffer's memory comes after this.
  void flush() {
    if (!written_.empty()) upload_written();
  }

 private:
  struct Page;
  class Mirror;
  struct Written {
    Page* page;
    Link<Written> link;
  };

  static Mirror* mirror_of(const Node& stored);
  static Page* page_at(const Node& stored, std::int64_t offset);
  static Range missing_pages(const Node& stored, Range offsets);
  void upload_written();

  runtime::Context& context_;
  IntrusiveList<Written, &Written::link> written_;
  int credit_ = 0;
};

}  // namespace plait::graph
