#pragma once

#include <cstdint>
#include <string_view>

namespace plait::planner {

/// Why a step's kernel ends where it does, and stores its result.
enum class Cut : std::uint8_t {
  root,  // Whoever made the request knows why.
  written,
  no_epilogue,
  operand,
  call_input,
  attention_input,
  before_reduction,
  before_other_result,
  other_axes,
  broadcast,
  several_views,
  view,
  gathered,
  joined,
  too_large,
  needed_elsewhere,
};

/// What follows "ends because".
constexpr std::string_view to_string(Cut cut) {
  switch (cut) {
    case Cut::root: return "its result is needed";
    case Cut::written: return "its result is written in place";
    case Cut::no_epilogue: return "only programs and contractions take in what follows";
    case Cut::operand: return "a product reads it, and cannot compute it in passing";
    case Cut::call_input: return "a scan, a sort or a library reads it from memory";
    case Cut::attention_input: return "an attention reads it from memory";
    case Cut::before_reduction: return "a reduction follows, which a product cannot take in";
    case Cut::before_other_result: return "what follows also needs a later result";
    case Cut::other_axes: return "it is a reduction that does not fit its reader's loop";
    case Cut::broadcast: return "it is broadcast, and would be computed many times over";
    case Cut::several_views: return "it is read through several views";
    case Cut::view: return "a view of it is read, which does not fit its loop";
    case Cut::gathered: return "an index tensor picks from it";
    case Cut::joined: return "it is joined to other pieces, or made of some";
    case Cut::too_large: return "with more it would have too many operations or operands";
    case Cut::needed_elsewhere: return "it is needed later, and its reader cannot store it";
  }
  return {};
}

}  // namespace plait::planner
