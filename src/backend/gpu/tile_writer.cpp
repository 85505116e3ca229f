#include "backend/gpu/tile_writer.h"

#include <vector>

#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

std::string dot(std::string_view group, int rank, std::string_view operand) {
  return Source::dot(text("{}_", group), rank, text("{}_in_{}", group, operand));
}

}  // namespace

TileWriter::TileWriter(Source& out, const kernel::Contraction& product,
                       const ContractionSchedule& schedule, DType result)
    : out_(out),
      product_(product),
      schedule_(schedule),
      operands_{{{schedule.sides[0], "a", "m", product.m.rank()},
                 {schedule.sides[1], "b", "n", product.n.rank()}}},
      dtype_(real_type(product.dtype)),
      result_(result),
      parts_(part_count(product.dtype)) {}

void TileWriter::locate_tile() {
  out_.line("idx rest = block_index;");
  for (const Operand& operand : {operands_[1], operands_[0]}) {
    out_.line("const idx {0}_tiles = ({0}_size + {1}) / {2};", operand.group, operand.tile - 1,
              operand.tile);
    out_.line("const idx {0}_first = rest % {0}_tiles * {1};", operand.group, operand.tile);
    out_.line("rest /= {}_tiles;", operand.group);
  }
  out_.coordinates("batch_", 0, product_.batch.rank(), "rest % batch_size");
  out_.line("const idx part = rest / batch_size, k_begin = part * part_depth;");
  out_.line("const idx k_end = min(k_begin + part_depth, k_size);");
}

/// How many each thread brings in for a step.
int TileWriter::packs_of(const Operand& operand) const {
  return static_cast<int>(
      ceil_div(operand.tile * schedule_.depth / operand.pack, schedule_.threads));
}

/// Where a tile has fewer packs than the block has threads, several bring the same one.
void TileWriter::for_packs(const Operand& operand) {
  const int run = (operand.along_k ? schedule_.depth : operand.tile) / operand.pack;
  out_.open_unrolled("g", packs_of(operand));
  out_.line("const i32 slot = (g * {} + thread) & {};", schedule_.threads,
            operand.tile * schedule_.depth / operand.pack - 1);
  out_.line("const i32 {} = (slot & {}) * {}, {} = slot / {};", operand.along_k ? "deep" : "wide",
            run - 1, operand.pack, operand.along_k ? "wide" : "deep", run);
}

/// Past the end of k there are zeros.
void TileWriter::fetch(const Operand& operand, std::string_view k_first) {
  const Pack pack{dtype_, operand.pack};
  for_packs(operand);
  for (int part = 0; part < parts_; ++part) {
    out_.line("{}_next{}[g] = {};", operand.name, part, pack.zeros());
  }
  out_.open("if ({} + deep < k_end)", k_first);
  out_.coordinates("k_", 0, product_.k.rank(), text("{} + deep", k_first));
  out_.line("const address from = {};",
            address_of(
                product_.dtype, operand.name,
                text("{}_start[g] + {}", operand.name, dot("k", product_.k.rank(), operand.name))));
  for (int part = 0; part < parts_; ++part) {
    out_.line("{}_next{}[g] = {};", operand.name, part,
              pack.load(address_of(dtype_, "from", std::to_string(part))));
  }
  out_.close(2);
}

void TileWriter::write_loop(Stash stash, FunctionRef<void()> multiply) {
  locate_tile();
  for (const Operand& operand : operands_) {
    for (int part = 0; part < parts_; ++part) {
      out_.line("{} {}_next{}[{}];", Pack{dtype_, operand.pack}.type(), operand.name, part,
                packs_of(operand));
    }
    // What lies past the end of m or n is never stored, and so may be anything that can be read.
    out_.line("idx {}_start[{}];", operand.name, packs_of(operand));
    for_packs(operand);
    out_.coordinates(text("{}_", operand.group), 0, operand.rank,
                     text("{0}_first + wide < {0}_size ? {0}_first + wide : 0", operand.group));
    out_.line("{}_start[g] = {} + {};", operand.name,
              dot("batch", product_.batch.rank(), operand.name),
              dot(operand.group, operand.rank, operand.name));
    out_.close();
    fetch(operand, "k_begin");
  }

  out_.open("for (idx k_first = k_begin; k_first < k_end; k_first += {})", schedule_.depth);
  for (const Operand& operand : operands_) {
    for_packs(operand);
    for (int part = 0; part < parts_; ++part)
      stash(operand, part, text("{}_next{}[g]", operand.name, part));
    out_.close();
  }
  out_.line("barrier();");
  for (const Operand& operand : operands_) fetch(operand, text("k_first + {}", schedule_.depth));
  multiply();
  out_.line("barrier();");
  out_.close();
}

void TileWriter::store(std::string_view row, std::string_view column, int count,
                       FunctionRef<std::string(int, int)> value) {
  const Pack pack{result_, schedule_.result_pack};
  for (int first = 0; first < count; first += pack.count) {
    out_.open("if (m_first + {} < m_size && n_first + {} + {} < n_size)", row, column, first);
    out_.coordinates("m_", 0, product_.m.rank(), text("m_first + {}", row));
    out_.coordinates("n_", 0, product_.n.rank(), text("n_first + {} + {}", column, first));
    out_.line("const address to = advance(c, part * part_in_c + {} + {} + {}, {});",
              dot("batch", product_.batch.rank(), "c"), dot("m", product_.m.rank(), "c"),
              dot("n", product_.n.rank(), "c"), parts_ * itemsize(result_));
    for (int part = 0; part < parts_; ++part) {
      std::vector<std::string> values(pack.count);
      for (int e = 0; e < pack.count; ++e) values[e] = value(first + e, part);
      out_.line("{}", pack.store(address_of(result_, "to", std::to_string(part)), values));
    }
    out_.close();
  }
}

}  // namespace plait::gpu
