// In shared memory a tile has a row for each k, in vectors of four. A thread's rows and columns
// come in such fours too, spread over the tile, so that a warp's reads of them fall in different
// banks.
#include "backend/gpu/register_writer.h"

#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using Operand = TileWriter::Operand;

/// How much of k goes into one block of a blocked sum.
constexpr int kBlockDepth = 1024;

class RegisterWriter {
 public:
  explicit RegisterWriter(TileWriter& tiles)
      : tiles_(tiles),
        out_(tiles.out()),
        schedule_(tiles.schedule()),
        a_(tiles.operands()[0]),
        b_(tiles.operands()[1]),
        type_(type_name(sum_type(tiles.dtype()))) {}

  void write() {
    out_.line("const i32 b_lane = thread & {}, a_lane = thread / {};", lanes(b_) - 1, lanes(b_));
    declare_sums("sum");
    if (schedule_.blocked) declare_sums("total");
    tiles_.write_loop({[&](const TileWriter::Arrival& arrival) {
                         for (int part = 0; part < tiles_.parts(); ++part) stash(arrival, part);
                       },
                       [&] { multiply(); }});
    if (schedule_.blocked) {
      out_.open_unrolled("j", sums());
      for (int part = 0; part < tiles_.parts(); ++part)
        out_.line("sum{0}[j] += total{0}[j];", part);
      out_.close();
    }
    store();
  }

 private:
  static int lanes(const Operand& operand) { return operand.tile / operand.own; }
  int quads_in_row(const Operand& operand) const { return schedule_.pitch(operand) / 4; }
  int sums() const { return a_.own * b_.own; }

  void declare_sums(std::string_view name) {
    for (int part = 0; part < tiles_.parts(); ++part) {
      out_.line("{} {}{}[{}];", type_, name, part, sums());
      out_.open_unrolled("j", sums());
      out_.line("{}{}[j] = {}(0);", name, part, type_);
      out_.close();
    }
  }

  void stash(const TileWriter::Arrival& arrival, int part) {
    const Operand& operand = arrival.operand;
    const std::string tile = text("{}_tile{}", operand.name, part);
    out_.share(text("{}x4", type_), tile, schedule_.depth * quads_in_row(operand));
    const auto element = [&](int e) { return text("{}({})", type_, arrival.elements[e + part]); };
    if (!operand.along_k && operand.pack == 4) {
      out_.line("{}[deep * {} + wide / 4] = {}x4({}, {}, {}, {});", tile, quads_in_row(operand),
                type_, element(0), element(1), element(2), element(3));
      return;
    }
    for (int e = 0; e < operand.pack; ++e) {
      out_.line("{}[(deep + {}) * {} + wide / 4][(wide & 3) + {}] = {};", tile,
                operand.along_k ? e : 0, quads_in_row(operand), operand.along_k ? 0 : e,
                element(e));
    }
  }

  /// Declares the thread's own elements of the tile's row `deep`.
  void read_row(const Operand& operand, int part) {
    out_.line("{} {}_own{}[{}];", type_, operand.name, part, operand.own);
    out_.open_unrolled("q", operand.own / 4);
    out_.line("const {0}x4 quad = {1}_tile{2}[deep * {3} + q * {4} + {1}_lane];", type_,
              operand.name, part, quads_in_row(operand), lanes(operand));
    for (int e = 0; e < 4; ++e) {
      out_.line("{}_own{}[q * 4 + {}] = quad.{};", operand.name, part, e,
                std::string_view("xyzw")[e]);
    }
    out_.close();
  }

  void add_product(int to, std::string_view sign, int a_part, int b_part) {
    const std::string a = text("{}a_own{}[j / {}]", sign, a_part, b_.own);
    const std::string b = text("b_own{}[j % {}]", b_part, b_.own);
    if (is_floating(tiles_.dtype())) {
      out_.line("sum{0}[j] = fma({1}, {2}, sum{0}[j]);", to, a, b);
    } else {
      out_.line("sum{}[j] += {} * {};", to, a, b);
    }
  }

  void multiply() {
    out_.open("for (i32 first = 0; first < {}; first += {})", schedule_.depth, schedule_.unrolled);
    out_.open_unrolled("d", schedule_.unrolled);
    out_.line("const i32 deep = first + d;");
    for (int part = 0; part < tiles_.parts(); ++part) {
      read_row(a_, part);
      read_row(b_, part);
    }
    out_.open_unrolled("j", sums());
    add_product(0, "", 0, 0);
    if (tiles_.parts() == 2) {
      add_product(0, "-", 1, 1);
      add_product(1, "", 0, 1);
      add_product(1, "", 1, 0);
    }
    out_.close(3);
    if (!schedule_.blocked) return;

    out_.open("if ((k_first - k_begin) % {} == 0)", kBlockDepth);
    out_.open_unrolled("j", sums());
    for (int part = 0; part < tiles_.parts(); ++part) {
      out_.line("total{0}[j] += sum{0}[j];", part);
      out_.line("sum{}[j] = {}(0);", part, type_);
    }
    out_.close(2);
  }

  /// With an epilogue the sums move up a row each turn, so that it is compiled for only one.
  void store() {
    const bool moves = tiles_.results().has_formula();
    const int pack = schedule_.result_pack;
    if (moves) {
      out_.open("for (i32 i = 0; i < {}; ++i)", a_.own);
    } else {
      out_.open_unrolled("i", a_.own);
    }
    tiles_.store(b_.own / pack, text("(i / 4 * {} + a_lane) * 4 + i % 4", lanes(a_)),
                 text("(g * {0} / 4 * {1} + b_lane) * 4 + g * {0} % 4", pack, lanes(b_)), [&] {
                   std::vector<std::string> values;
                   for (int e = 0; e < pack; ++e) {
                     for (int part = 0; part < tiles_.parts(); ++part)
                       values.push_back(text("sum{}[{} * {} + g * {} + {}]", part,
                                             moves ? "0" : "i", b_.own, pack, e));
                   }
                   return tiles_.rounded(values);
                 });
    if (moves) {
      out_.open_unrolled("j", sums() - b_.own);
      out_.line("sum0[j] = sum0[j + {}];", b_.own);
      out_.close();
    }
    out_.close();
  }

  TileWriter& tiles_;
  Source& out_;
  const ContractionSchedule& schedule_;
  const Operand& a_;
  const Operand& b_;
  std::string_view type_;
};

}  // namespace

void write_register_product(TileWriter& tiles) { RegisterWriter(tiles).write(); }

}  // namespace plait::gpu
