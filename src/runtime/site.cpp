#include "runtime/site.h"

#include <utility>

namespace plait::runtime {
namespace {

thread_local const Site* backward_site = nullptr;

}  // namespace

const Site* current_site() { return backward_site; }

BackwardSite::BackwardSite(const Site* forward, std::string_view /*op*/)
    : outer_(std::exchange(backward_site, forward)) {}

BackwardSite::~BackwardSite() { backward_site = outer_; }

}  // namespace plait::runtime
