#include "backend/gpu/held_scores.h"

#include <numeric>
#include <utility>

namespace plait::gpu {

using Level = AttentionSource::Level;
using Scope = AttentionSource::Scope;

HeldScores::HeldScores(AttentionSource& source, Source& out, Holding holding)
    : source_(source),
      out_(out),
      job_(source.job()),
      attention_(job_.attention),
      sums_(attention_.sums()),
      holding_(std::move(holding)),
      keys_(holding_.columns_of(job_.schedule.keys)) {}

void HeldScores::declare_softmax() {
  out_.line("f32 highest[{0}], total[{0}], kept[{0}];", holding_.rows);
  out_.open_unrolled("r", holding_.rows);
  out_.line("highest[r] = {};", extreme(float32, false));
  out_.line("total[r] = f32(0);");
  out_.close();
}

void HeldScores::begin_round() {
  source_.write_uniforms();
  source_.write_lines(Level::query, holding_.rows, holding_.query);
}

void HeldScores::write_weights(std::string_view hides_nothing,
                               FunctionRef<std::string(kernel::Value)> staged) {
  for (std::size_t i = 0; i < sums_.size(); ++i)
    out_.line("f32 score{}[{}];", i, holding_.rows * keys_);
  if (attention_.factor) out_.line("f32 factor[{}];", holding_.rows * keys_);
  out_.open("if ({} && key_first + {} <= keys)", hides_nothing, job_.schedule.keys);
  write_formula(Scope::visible_weights, staged);
  out_.close();
  out_.open("else");
  write_formula(Scope::weights, staged);
  out_.close();
  if (attention_.normalises) write_softmax();
}

void HeldScores::write_formula(Scope scope, FunctionRef<std::string(kernel::Value)> staged) {
  const std::string key = "key_first + " + holding_.column;
  source_.narrow_to(scope);
  source_.write_lines(Level::key, keys_, key, staged);
  std::vector<std::string> dots(attention_.dots.size());
  for (std::size_t i = 0; i < dots.size(); ++i) dots[i] = text("dot{}{}", i, holding_.subscript);
  out_.open_unrolled("c", keys_);
  out_.open_unrolled("r", holding_.rows);
  source_.write_pair(holding_.query, key, dots);
  out_.line("const i32 j = c * {} + r;", holding_.rows);
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    const std::string score = source_.value(sums_[i].score);
    out_.line("score{}[j] = {};", i,
              scope == Scope::visible_weights
                  ? score
                  : text("{} < keys ? {} : {}", key, score,
                         attention_.normalises ? extreme(float32, false) : "f32(0)"));
  }
  if (attention_.factor) out_.line("factor[j] = {};", source_.value(*attention_.factor));
  out_.close(2);
}

/// A score that is NaN may be passed over for the highest, and makes the total NaN.
void HeldScores::write_softmax() {
  out_.open_unrolled("r", holding_.rows);
  out_.line("f32 top = highest[r];");
  out_.open_unrolled("c", keys_);
  out_.line("top = max(top, score0[c * {} + r]);", holding_.rows);
  out_.close();
  for (const int distance : holding_.distances)
    out_.line("top = max(top, shuffle_xor_f32(top, {}));", distance);
  out_.line("const f32 shift = top == {} ? f32(0) : top;", extreme(float32, false));
  out_.line("kept[r] = quick_exp(highest[r] - shift);");
  out_.line("highest[r] = top;");
  out_.line("total[r] *= kept[r];");
  out_.open_unrolled("c", keys_);
  out_.line("const i32 j = c * {} + r;", holding_.rows);
  out_.line("score0[j] = quick_exp(score0[j] - shift);");
  out_.line("total[r] += score0[j];");
  if (attention_.factor) out_.line("score0[j] *= factor[j];");
  out_.close(2);
}

void HeldScores::store() {
  out_.line("const bool is_first_of_row = (lane & {}) == 0;",
            std::reduce(holding_.distances.begin(), holding_.distances.end()));
  out_.line("f32 spoilt = f32(0);");
  out_.open_unrolled("r", holding_.rows);
  for (const int distance : holding_.distances)
    out_.line("total[r] += shuffle_xor_f32(total[r], {});", distance);
  source_.declare_share("total[r]");
  out_.line("const idx query = {};", holding_.query);
  out_.open("if (query < queries)");
  out_.open("if (is_first_of_row && width_tile == 0)");
  source_.store_statistics("query", "highest[r]", "total[r]");
  out_.close();
  for (std::size_t i = 0; i < sums_.size(); ++i) store_sum(sums_[i].result, text("sum{}", i));
  out_.close(2);
  if (job_.flags == nullptr) return;
  out_.line("const u32 flag = ballot(spoilt != f32(0));");
  out_.open_unrolled("r", holding_.rows);
  out_.line("const idx query = {};", holding_.query);
  out_.line("if (is_first_of_row && query % {} == 0 && query < queries) {}", kQueriesInFlag,
            source_.store_flag("query", "flag"));
  out_.close();
}

void HeldScores::store_sum(const kernel::Attention::Vectors& result, std::string_view sums) {
  const bool in_twos =
      holding_.has_neighbours && attention_.width % 2 == 0 && are_aligned(attention_, result, 2);
  const Pack pack{attention_.operand(result).dtype, in_twos ? 2 : 1};
  out_.open_unrolled("g", holding_.columns_of(job_.schedule.width) / pack.count);
  out_.line("i32 c = g * {};", pack.count);
  out_.line("const idx element = width_first + {};", holding_.column);
  out_.open("if (element < {})", attention_.width);
  std::vector<std::string> results;
  for (int e = 0; e < pack.count; ++e) {
    if (e > 0) out_.line("++c;");
    out_.line("const f32 own{} = {}{};", e, sums, holding_.subscript);
    out_.line("spoilt = fma(own{}, f32(0), spoilt);", e);
    results.push_back(text("(own{} * share)", e));
  }
  out_.line("{}", pack.store(source_.address(result, "query", "", "element", false), results));
  out_.close(2);
}

}  // namespace plait::gpu
