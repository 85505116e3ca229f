#include "backend/gpu/linalg/routine.h"

#include <array>
#include <bit>
#include <cstdlib>
#include <limits>
#include <map>

#include "backend/gpu/tokens.h"
#include "base/arithmetic.h"

namespace plait::gpu::linalg {
namespace {

constexpr auto kElements = std::to_array<std::string_view>({
#include "backend/gpu/linalg/elements.inc"
});

/// Teams past the last task repeat it and store nothing, so that they reach every barrier.
constexpr std::string_view kPlaceInGrid = R"(
const i32 team = 1 << team_bits, lane = thread & (team - 1);
const idx own_task = idx(block_index) * (THREADS >> team_bits) + (thread >> team_bits);
const bool is_live = own_task < tasks;
const idx live_task = min(own_task, tasks - 1), grid_column = live_task / rows;
const idx entry = grid_column / columns;
const i32 row = i32(live_task - grid_column * rows), column = i32(grid_column - entry * columns);
)";

constexpr std::string_view kSwapByShuffle = R"prelude(
F swapped(i32 thread, F x, i32 distance) { return shuffle_xor_F(x, distance); }
)prelude";

/// Without shuffles the whole block stands in for a warp.
constexpr std::string_view kSwapBySharing = R"prelude(
F swapped(i32 thread, F x, i32 distance) { return passed_on(thread, x, thread ^ distance); }
)prelude";

constexpr std::string_view kPassing = R"prelude(
F passed_on(i32 thread, F x, i32 giver) {
  passing[thread] = x;
  barrier();
  const F taken = passing[giver];
  barrier();
  return taken;
}
)prelude";

/// Each turn begins with runs of `span` threads that agree, and joins up to a warp of those.
std::string team_reduction(std::string_view name, std::string_view of_x_and_y) {
  return text(R"prelude(
F {}(i32 thread, i32 team, F own) {{
  F x = own;
  for (i32 span = 1; span < team; span *= WARP) {{
    const i32 count = min(team / span, WARP), place = thread & (span - 1);
    const i32 giver = (thread & -(span * count)) + (thread & (count - 1)) * span + place;
    if (span > 1) x = passed_on(thread, x, giver);
    for (i32 distance = 1; distance < count; distance *= 2) {{
      const F y = swapped(thread, x, distance);
      x = {};
    }}
  }}
  return x;
}}
)prelude",
              name, of_x_and_y);
}

/// Turns subscripts of operands into loads and stores.
class Expander {
 public:
  Expander(std::string_view code, std::span<const Operand> operands)
      : tokens_(code), operands_(operands) {}

  /// Stops before any of the characters `ends`, outside brackets.
  std::string until(std::string_view ends) {
    std::string out;
    while (tokens_.are_left() && ends.find(tokens_.peek()) == std::string_view::npos) {
      const std::string_view token = tokens_.next();
      const auto operand = std::ranges::find(operands_, token, &Operand::name);
      if (operand != operands_.end() && operand->matrix != nullptr) {
        out += access(*operand);
      } else if (token.starts_with("team_") && tokens_.accept("(")) {
        out += text("{}(thread, team, {})", token, through(")"));
      } else if (token == "(" || token == "[") {
        out += text("{}{}{}", token, through(token == "(" ? ")" : "]"), token == "(" ? ")" : "]");
      } else {
        out += token;
      }
      out += out.ends_with(';') || out.ends_with('{') || out.ends_with('}') ? '\n' : ' ';
    }
    return out;
  }

 private:
  std::string through(std::string_view end) {
    std::string inner = until(end);
    tokens_.expect(end);
    return inner;
  }

  std::string access(const Operand& operand) {
    const std::string_view name = operand.name;
    const DType dtype = operand.matrix->dtype;
    tokens_.expect("[");
    std::string at = text("entry * {0}_next + idx({1}) * {0}_down", name, until(",]"));
    if (tokens_.accept(",")) at += text(" + idx({}) * {}_across", until("]"), name);
    tokens_.expect("]");

    const Pack parts{real_type(dtype), part_count(dtype)};
    const std::string place = address_of(dtype, name, at);
    if (!tokens_.accept("=")) {
      if (!is_complex(dtype)) return load(dtype, name, at);
      return text("conjugate_if({}_is_conjugated, unpacked({}))", name, parts.load(place));
    }
    const std::string value = through(";");
    return text("{{ if (is_live) {} }}",
                is_complex(dtype)
                    ? parts.store_bits(
                          place, text("in_words(conjugate_if({}_is_conjugated, {}))", name, value))
                    : store(dtype, name, at, value));
  }

  Tokens tokens_;
  std::span<const Operand> operands_;
};

std::int64_t reach_of(const Matrix& x) {
  return x.batch * x.next + x.rows * std::abs(x.down) + x.columns * std::abs(x.across);
}

}  // namespace

bool RoutineKernel::is_wide() const {
  return tasks() >= kNarrowIndexLimit || std::ranges::any_of(operands_, [](const Operand& each) {
           return each.matrix != nullptr &&
                  reach_of(*each.matrix) > std::numeric_limits<std::int32_t>::max();
         });
}

std::int64_t RoutineKernel::blocks() const { return ceil_div(tasks(), threads() / grid_.team); }

double RoutineKernel::operations() const {
  return static_cast<double>(tasks()) * static_cast<double>(grid_.accesses + grid_.team) *
         kOperationsPerAccess;
}

void RoutineKernel::add_to(kernel::Key& key) const {
  key.add(std::bit_cast<std::uintptr_t>(&routine_));
  for (const Operand& each : operands_) {
    if (each.matrix != nullptr) key.add(each.matrix->dtype);
    if (each.kind == Operand::Kind::constant) key.add(each.value);
  }
}

void RoutineKernel::collect(Arguments& arguments) const {
  for (const auto& [name, kind, x, value] : operands_) {
    if (kind == Operand::Kind::number) arguments.scalar(name, int32, value);
    if (x == nullptr) continue;
    const auto own = [prefix = name](const char* stem) {
      Name full(stem);
      full.prefix = prefix;
      return full;
    };
    if (kind == Operand::Kind::output) {
      arguments.output(name, x->memory.get(), x->dtype, x->offset);
    } else {
      arguments.input(name, x->memory.get(), x->dtype, x->offset);
    }
    arguments.index(own("_next"), x->next);
    arguments.index(own("_down"), x->down);
    arguments.index(own("_across"), x->across);
    if (is_complex(x->dtype))
      arguments.scalar(own("_is_conjugated"), int32, x->is_conjugated ? 1 : 0);
  }
  arguments.scalar("rows", int32, grid_.rows);
  arguments.scalar("columns", int32, grid_.columns);
  arguments.scalar("team_bits", int32, std::countr_zero<unsigned>(grid_.team));
  arguments.index("tasks", tasks());
}

std::string RoutineKernel::specialised(std::string_view code) const {
  const DType real = real_type(first().dtype);
  const bool is_double = real == float64;
  std::map<std::string_view, std::string> meanings{
      {"F", std::string(type_name(real))},
      {"E", text("{}{}", type_name(real), is_complex(first().dtype) ? "x2" : "")},
      {"U", is_double ? "u64" : "u32"},
      {"WIDTH", is_double ? "64" : "32"},
      {"FRACTION", is_double ? "52" : "23"},
      {"BIAS", is_double ? "1023" : "127"},
      {"THREADS", std::to_string(threads())},
      {"WARP", std::to_string(limits_.has_shuffles ? limits_.warp : threads())}};
  for (const Operand& each : operands_) {
    if (each.kind == Operand::Kind::constant) meanings[each.name] = std::to_string(each.value);
  }
  std::string out;
  for_tokens(code, [&](std::string_view token) {
    const std::size_t last = token.ends_with("_F") ? token.size() - 1 : 0;
    const auto found = meanings.find(token.substr(last));
    out.append(token.substr(0, last));
    out.append(found == meanings.end() ? token.substr(last) : found->second);
  });
  return out;
}

void RoutineKernel::write(Source& out) const {
  const std::string code =
      specialised(text("{}{}{}", kPlaceInGrid, routine_.opening, routine_.code));
  out.line("{}", Expander(code, operands_).until(""));
}

Dialect RoutineKernel::extended(Dialect dialect) const {
  const DType dtype = first().dtype;
  std::string functions = text(
      "{}{}{}{}{}{}{}", kElements[0], kElements[part_count(dtype)], kPassing,
      limits_.has_shuffles ? kSwapByShuffle : kSwapBySharing, team_reduction("team_sum", "x + y"),
      team_reduction("team_max", "max(x, y)"), team_reduction("team_product", "x * y"));
  if (is_complex(dtype)) {
    const Pack pair{real_type(dtype), 2};
    functions += text("E unpacked({} bits) {{ return E({}, {}); }}\n", pair.type(),
                      pair.element("bits", 0), pair.element("bits", 1));
    functions += text("{} in_words(E x) {{ return {}; }}\n", pair.type(),
                      pair.bits(std::array<std::string, 2>{"x.x", "x.y"}));
  }
  dialect.prelude.add(specialised(functions));

  const bool has_room = std::ranges::count(operands_, std::string_view("ROOM"), &Operand::name) > 0;
  if (routine_.code.find("team_") != std::string_view::npos)
    dialect.header += specialised("\nSHARED F passing[THREADS];\n");
  if (has_room) dialect.header += specialised("\nSHARED E room[ROOM];\n");
  return dialect;
}

}  // namespace plait::gpu::linalg
