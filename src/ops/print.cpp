// Lays out a tensor's elements as NumPy's `str` does.
#include "plait/print.h"

#include <ostream>
#include <vector>

#include "ops/number_format.h"
#include "tensor/primitives.h"

namespace plait {
namespace {

// NumPy's default print options.
constexpr std::int64_t kThreshold = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 75;

class Printer {
 public:
  /// `comma` follows each item but the last.
  Printer(const Tensor& x, std::string prefix, std::string_view comma)
      : shape_(x.shape()),
        abridged_(x.size() > kThreshold),
        words_(format_elements(shown(x))),
        comma_(comma),
        indent_(prefix.size()),
        out_(std::move(prefix)) {}

  std::string print() && {
    print_axis(0);
    return std::move(out_);
  }

 private:
  bool is_cut(int axis) const { return abridged_ && shape_[axis] > 2 * kEdgeItems; }

  /// A view of just the elements to print: each long axis becomes its two ends.
  Tensor shown(const Tensor& x) const {
    return primitive::view(x, [&](const Layout& whole) {
      Layout layout{.offset = whole.offset};
      for (int axis = 0; axis < whole.rank(); ++axis) {
        if (is_cut(axis)) layout.append(2, (whole.shape[axis] - kEdgeItems) * whole.strides[axis]);
        layout.append(is_cut(axis) ? kEdgeItems : whole.shape[axis], whole.strides[axis]);
      }
      return layout;
    });
  }

  void print_axis(int axis) {
    const int inner_axes = shape_.size() - 1 - axis;
    const std::int64_t count = is_cut(axis) ? 2 * kEdgeItems + 1 : shape_[axis];
    out_ += '[';
    for (std::int64_t i = 0; i < count; ++i) {
      const bool is_gap = is_cut(axis) && i == kEdgeItems;
      if (i > 0) out_ += comma_;
      if (inner_axes == 0) {
        print_word(is_gap ? "..." : words_[next_++], i == 0);
        continue;
      }
      if (i > 0) out_.append(inner_axes, '\n').append(indent_ + axis + 1, ' ');
      if (is_gap) {
        out_ += "...";
      } else {
        print_axis(axis + 1);
      }
    }
    out_ += ']';
  }

  /// Wraps the line early enough for all the brackets that may close after the word.
  void print_word(const std::string& word, bool is_first) {
    const auto rank = static_cast<std::size_t>(shape_.size());
    const std::size_t column = out_.size() - (out_.rfind('\n') + 1);
    if (!is_first && column + 1 + word.size() + rank + comma_.size() > kLineWidth) {
      out_.erase(out_.find_last_not_of(' ') + 1).append(1, '\n').append(indent_ + rank, ' ');
    } else if (!is_first) {
      out_ += ' ';
    }
    out_ += word;
  }

  Shape shape_;
  bool abridged_;
  std::vector<std::string> words_;
  std::size_t next_ = 0;
  std::string_view comma_;
  std::size_t indent_;
  std::string out_;
};

}  // namespace

std::string to_string(const Tensor& x) {
  if (is_mapped(x)) return repr(x);
  if (x.ndim() == 0) return format_scalar(x);
  return x.size() == 0 ? "[]" : Printer(x, "", "").print();
}

std::string repr(const Tensor& x) {
  if (is_mapped(x))
    return "Mapped(shape=" + to_string(x.shape()) + ", examples=\n" +
           repr(mapping::all_examples(x)) + ')';
  const bool has_rows = x.ndim() > 0 && x.size() > 0;
  std::string out = has_rows ? Printer(x, "Tensor(", ",").print() : "Tensor(" + to_string(x);
  if (x.size() > kThreshold || (x.size() == 0 && x.ndim() > 1))
    out += ", shape=" + to_string(x.shape());
  out += ", dtype=" + to_string(x.dtype());
  if (x.device() != Device("cpu")) out += ", device='" + to_string(x.device()) + "'";
  if (x.requires_grad()) out += ", requires_grad=True";
  return out + ')';
}

std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_string(x); }

}  // namespace plait
