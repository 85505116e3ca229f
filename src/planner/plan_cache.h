#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "base/recent_hashes.h"
#include "planner/planner.h"

namespace plait::planner {

/// Plans, found by their requests. A request that differs from the latest of its structure only in
/// extents that are near, and in strides, has that one's plan refitted.
class PlanCache {
 public:
  struct Found {
    Plan& plan;   // Valid until the next call. The caller may bind its kernels.
    bool is_new;  // Whether it had to be scheduled.
  };
  Found find(const Request& request);

 private:
  struct Entry {
    Request request;
    Plan plan;
    std::int64_t bytes;  // An estimate.
  };

  /// By hash. It is emptied when it is full.
  class Table {
   public:
    const std::shared_ptr<Entry>* find(std::size_t hash) const;
    void put(std::size_t hash, std::shared_ptr<Entry> entry);
    std::int64_t bytes() const { return bytes_; }

   private:
    std::unordered_map<std::size_t, std::shared_ptr<Entry>> entries_;
    std::int64_t bytes_ = 0;
  };

  Planner planner_;
  Table exact_;
  Table latest_;  // Of each structure.
  RecentHashes passed_over_;
};

}  // namespace plait::planner
