#include "backend/gpu/tile_writer.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

/// Blocks that run together take tiles from this many rows of them, and so share more in the cache.
constexpr int kRowsTogether = 8;

}  // namespace

TileWriter::TileWriter(Source& out, const kernel::Contraction& product,
                       const ContractionSchedule& schedule,
                       const std::array<ProductTensor, 3>& tensors, DType result)
    : out_(out),
      product_(product),
      schedule_(schedule),
      operands_{{{schedule.sides[0], "a", "m", product.m.rank(), tensors[0]},
                 {schedule.sides[1], "b", "n", product.n.rank(), tensors[1]}}},
      results_(tensors[2]),
      result_(result) {}

void TileWriter::locate_tile(std::string_view block) {
  for (const Operand& operand : operands_)
    out_.line("const idx {0}_tiles = ({0}_size + {1}) / {2};", operand.group, operand.tile - 1,
              operand.tile);
  out_.line("const idx rest = {} / (m_tiles * n_tiles);", block);
  out_.line("const idx tile = {} - rest * m_tiles * n_tiles;", block);
  out_.line("const idx top = tile / n_tiles / {0} * {0}, band = min(m_tiles - top, idx({0}));",
            kRowsTogether);
  out_.line("const idx m_first = (top + (tile - top * n_tiles) % band) * {};", operands_[0].tile);
  out_.line("const idx n_first = (tile - top * n_tiles) / band * {};", operands_[1].tile);
  out_.coordinates("batch_", 0, product_.batch.rank(), "rest % batch_size");
  out_.line("const idx part = rest / batch_size, k_begin = part * part_depth;");
  out_.line("const idx k_end = min(k_begin + part_depth, k_size);");
}

/// How many each thread brings in for a step.
int TileWriter::packs_of(const Operand& operand) const {
  return static_cast<int>(
      ceil_div(operand.tile * schedule_.depth / operand.pack, schedule_.loading_threads()));
}

/// Where a tile has fewer packs than the block has threads, several bring the same one.
void TileWriter::for_packs(const Operand& operand) {
  const int run = schedule_.run(operand) / operand.pack;
  const int threads = std::min(schedule_.loading_threads(), run * schedule_.lines(operand));
  out_.open_unrolled("g", packs_of(operand));
  out_.line("const i32 {0} = (g * {1} % {2} + (thread & {3})) * {4};",
            operand.along_k ? "deep" : "wide", threads, run, std::min(run, threads) - 1,
            operand.pack);
  out_.line("const i32 {0} = g * {1} / {2} + (thread & {3}) / {2};",
            operand.along_k ? "wide" : "deep", threads, run, threads - 1);
}

std::string TileWriter::is_before_end() const {
  return schedule_.has_whole_steps ? "" : "k_step + deep < k_end";
}

/// Were all blocks to read one line in place of those past the end, they would queue for it.
std::string TileWriter::exists(const Operand& operand) const {
  if (!operand.is_ragged) return is_before_end();
  return text("{0}_first + wide < {0}_size{1}{2}", operand.group,
              schedule_.has_whole_steps ? "" : " && ", is_before_end());
}

/// Opens a block for the step that is so many `ahead` of the current one, if there is such a step.
void TileWriter::open_step(int ahead) {
  out_.open("if (k_first + {} < k_end)", ahead * schedule_.depth);
  out_.line("const idx k_step = k_first + {};", ahead * schedule_.depth);
  out_.line("const i32 to_stage = stage < {0} ? stage + {1} : stage - {0};",
            schedule_.stages - ahead % schedule_.stages, ahead % schedule_.stages);
}

void TileWriter::copy(const Operand& operand, CopyTarget target) {
  for_packs(operand);
  out_.coordinates("k_", 0, product_.k.rank(), "k_step + deep");
  const std::string test = operand.tensor.is_inside(out_, exists(operand));
  out_.line("copy_{}_bytes({}, {}, {});", operand.pack * itemsize(dtype()), target(*this, operand),
            operand.tensor.address(), test.empty() ? "true" : test);
  out_.close();
}

/// Starts the operands that are copied, or else the others. Past the end of k there are zeros.
void TileWriter::fetch(const Steps& steps, bool copied, int ahead) {
  if (std::ranges::count(operands_, copied, &Operand::is_copied) == 0) return;
  open_step(ahead);
  for (const Operand& operand : operands_) {
    if (operand.is_copied != copied) continue;
    if (copied) {
      copy(operand, steps.copy_target);
      continue;
    }
    for_packs(operand);
    out_.coordinates("k_", 0, product_.k.rank(), "k_step + deep");
    operand.tensor.load(out_, exists(operand));
    out_.close();
  }
  out_.close();
  if (copied) out_.line("commit_copies();");
}

void TileWriter::stash(const Steps& steps, int ahead) {
  if (std::ranges::all_of(operands_, &Operand::is_copied)) return;
  open_step(ahead);
  for (const Operand& operand : operands_) {
    if (operand.is_copied) continue;
    for_packs(operand);
    Arrival arrival{operand, operand.tensor.elements(out_)};
    if (operand.tensor.has_formula() && !schedule_.has_whole_steps) {
      for (std::string& element : arrival.elements)
        element = text("({} ? {} : {}(0))", is_before_end(), element, type_name(dtype()));
    }
    arrival.bits = operand.tensor.is_one_access()
                       ? operand.tensor.bits()
                       : Pack{dtype(), operand.pack}.bits(arrival.elements);
    for (std::string& element : arrival.elements) element = operand.tensor.rounded(element);
    steps.stash(arrival);
    out_.close();
  }
  out_.close();
}

void TileWriter::locate_operands() {
  for (const Operand& operand : operands_) {
    operand.tensor.declare(out_, packs_of(operand), !operand.is_copied);
    for_packs(operand);
    out_.coordinates(text("{}_", operand.group), 0, operand.rank,
                     text("{}_first + wide", operand.group));
    operand.tensor.locate(out_);
    out_.close();
  }
}

void TileWriter::write_loop(const Steps& steps) {
  locate_tile("block_index");
  locate_operands();
  // A stage is filled once every thread is done with it, which is known at the next barrier.
  const int copies_ahead = schedule_.stages - 1 - schedule_.lag;
  const int stashes_ahead = std::min(schedule_.stages - 1, 1);
  out_.line("idx k_first = k_begin;");
  out_.line("i32 stage = 0;");
  for (int ahead = 0; ahead < copies_ahead; ++ahead) fetch(steps, true, ahead);
  fetch(steps, false, 0);
  if (stashes_ahead > 0) {
    stash(steps, 0);
    fetch(steps, false, 1);
  }

  out_.open("while (k_first < k_end)");
  if (stashes_ahead == 0) stash(steps, 0);
  if (std::ranges::any_of(operands_, &Operand::is_copied))
    out_.line("AWAIT_COPIES({});", copies_ahead - 1);
  out_.line("{}();", steps.wait.empty() ? "barrier" : "barrier_for_warpgroups");
  if (!steps.wait.empty()) steps.multiply();
  fetch(steps, true, copies_ahead);
  if (stashes_ahead > 0) stash(steps, 1);
  fetch(steps, false, stashes_ahead + 1);
  if (steps.wait.empty()) {
    steps.multiply();
  } else {
    out_.line("{}", steps.wait);
  }
  if (stashes_ahead == 0) out_.line("barrier();");
  out_.line("k_first += {};", schedule_.depth);
  out_.line("stage = stage == {} ? 0 : stage + 1;", schedule_.stages - 1);
  out_.close();
}

std::vector<std::string> TileWriter::rounded(std::vector<std::string> sums) const {
  const DType summed = sum_type(product_.dtype);
  if (!results_.has_formula() || result_ == summed) return sums;
  for (std::string& sum : sums) sum = spell_cast(summed, result_, sum);
  return sums;
}

void TileWriter::store(int count, std::string_view row, std::string_view column,
                       FunctionRef<std::vector<std::string>()> sums) {
  const std::string is_inside = text("m_first + {} < m_size && n_first + {} < n_size", row, column);
  results_.declare(out_, count);
  out_.open_unrolled("g", count);
  out_.coordinates("m_", 0, product_.m.rank(), text("min(m_first + {}, m_size - 1)", row));
  out_.coordinates("n_", 0, product_.n.rank(),
                   text("min(n_first + {}, n_size - {})", column, schedule_.result_pack));
  results_.locate(out_, schedule_.parts > 1 ? "part * part_in_c" : "0");
  results_.load(out_, "");
  out_.close();
  out_.open_unrolled("g", count);
  out_.open("if ({})", is_inside);
  results_.store(out_, sums());
  out_.close(2);
}

}  // namespace plait::gpu
