#include "ops/sliding.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "plait/creation.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"

namespace plait {
namespace {

using graph::ContractionAxis;
using graph::ContractionForm;
using graph::Slide;

/// Coordinate `q * kept_step + phase` of `b` meets taps `first_tap + t * period`, each at position
/// `first_position + q + t * position_step` of the result. Of neighbouring phases that differ only
/// in starting one tap later, one product does all.
struct Phases {
  std::int64_t count = 1;
  std::int64_t taps = 0;
  std::int64_t first_tap = 0;
  std::int64_t first_position = 0;
};

struct Decomposition {
  std::int64_t period;
  std::int64_t position_step;
  std::int64_t quotients;
  std::vector<Phases> runs;
};

Decomposition decompose(const Slide& slide, std::int64_t taps, std::int64_t extent) {
  const std::int64_t step = slide.kept_step;
  const std::int64_t common = std::gcd(step, slide.summed_step);
  Decomposition parts{step / common, -slide.summed_step / common, ceil_div(extent, step)};
  std::vector<Phases> phases(std::min(step, extent));
  for (std::int64_t tap = 0; tap < std::min(taps, parts.period); ++tap) {
    const std::int64_t reach = slide.start + tap * slide.summed_step;
    const std::int64_t phase = (reach % step + step) % step;
    if (phase < std::ssize(phases))
      phases[phase] = {1, ceil_div(taps - tap, parts.period), tap, (phase - reach) / step};
  }
  for (const Phases& next : phases) {
    Phases* const run = parts.runs.empty() ? nullptr : &parts.runs.back();
    if (run != nullptr && run->taps == next.taps && run->first_position == next.first_position &&
        (next.taps == 0 || run->first_tap + run->count == next.first_tap)) {
      ++run->count;
    } else {
      parts.runs.push_back(next);
    }
  }
  return parts;
}

/// Each piece has the axes of `b`, with a sliding one split into its quotient and its phase. The
/// phases are also the first axes of the view of `a`.
class Transposer {
 public:
  Transposer(std::string_view name, const ContractionForm& form, Tensor result, Tensor a,
             const Shape& b_shape)
      : name_(name),
        form_(form),
        given_(form.slides.begin(), form.slides.end()),
        result_(std::move(result)),
        a_(std::move(a)) {
    const int count = static_cast<int>(given_.size());
    const auto in_a = [&](int axis) {
      return form.axes[axis].a < 0 ? -1 : count + form.axes[axis].a;
    };
    slides_.resize(count);
    for (int axis = 0; axis < b_shape.size(); ++axis) {
      const auto i = static_cast<int>(std::ranges::find(form.axes, axis, &ContractionAxis::b) -
                                      form.axes.begin());
      const auto slide = std::ranges::find(given_, i, &Slide::kept);
      if (slide == given_.end()) {
        axes_.push_back({in_a(i), i < form.rank ? i : -1});
        shape_.push_back(b_shape[axis]);
        continue;
      }
      const auto number = static_cast<int>(slide - given_.begin());
      slides_[number].kept = shape_.size();
      axes_.insert(axes_.end(), {{-1, i}, {number, -1}});
      shape_ = joined(shape_, {0, 0});
    }
    for (int i = 0; i < count; ++i) {
      Slide& slide = given_[i];
      if (slide.kept_step < 0) {
        result_ = flip(std::move(result_), slide.kept);
        slide.start += (slide.count - 1) * slide.kept_step;
        slide.kept_step = -slide.kept_step;
      }
      const auto [tap_axis, b_axis] = form.axes[slide.summed];
      parts_.push_back(decompose(slide, a_.shape(tap_axis), b_shape[b_axis]));
      slides_[i].summed = static_cast<int>(axes_.size());
      axes_.push_back({count + tap_axis, slide.kept});
    }
    for (int i = 0; i < form.rank; ++i) {
      if (form.axes[i].b < 0) axes_.push_back({in_a(i), i});
    }
  }

  /// With runs chosen for the slides before this one.
  Tensor pieces_from(std::size_t slide) {
    if (slide == parts_.size()) return piece();
    Tensors pieces;
    for (const Phases& run : parts_[slide].runs) {
      chosen_.resize(slide);
      chosen_.push_back(run);
      pieces.push_back(pieces_from(slide + 1));
    }
    return pieces.size() == 1 ? std::move(pieces[0])
                              : concat(std::move(pieces), slides_[slide].kept + 1);
  }

 private:
  Tensor piece() {
    for (std::size_t i = 0; i < slides_.size(); ++i) {
      Slide& slide = slides_[i];
      slide = {
          slide.kept,         slide.summed, 1, parts_[i].position_step, chosen_[i].first_position,
          parts_[i].quotients};
      shape_[slide.kept] = slide.count;
      shape_[slide.kept + 1] = chosen_[i].count;
    }
    if (std::ranges::count(chosen_, 0, &Phases::taps) > 0)
      return zeros(shape_, {a_.dtype(), a_.device()});
    Tensor taps = primitive::view(a_, [&](Layout layout) {
      Layout phases;
      for (std::size_t i = 0; i < slides_.size(); ++i) {
        const int axis = form_.axes[given_[i].summed].a;
        phases.append(chosen_[i].count, layout.strides[axis]);
        layout.offset += chosen_[i].first_tap * layout.strides[axis];
        layout.shape[axis] = chosen_[i].taps;
        layout.strides[axis] *= parts_[i].period;
      }
      return Layout{joined(phases.shape, layout.shape), joined(phases.strides, layout.strides),
                    layout.offset};
    });
    ContractionForm form = form_;
    form.axes = axes_;
    form.rank = shape_.size();
    form.slides = slides_;
    return primitive::contract(name_, std::move(taps), result_, form);
  }

  std::string_view name_;
  const ContractionForm& form_;
  std::vector<Slide> given_;
  Tensor result_;
  Tensor a_;
  std::vector<Decomposition> parts_;
  std::vector<Phases> chosen_;
  std::vector<ContractionAxis> axes_;
  std::vector<Slide> slides_;
  Shape shape_;
};

}  // namespace

Tensor sliding_by_a(std::string_view name, const ContractionForm& form, Tensor result, Tensor b,
                    const Shape& a_shape) {
  std::vector<ContractionAxis> axes(a_shape.size());
  std::vector<int> moved;
  for (int i = 0; i < std::ssize(form.axes); ++i) {
    moved.push_back(form.axes[i].a >= 0 ? form.axes[i].a : static_cast<int>(axes.size()));
    if (form.axes[i].a < 0) axes.emplace_back();
    axes[moved.back()] = {i < form.rank ? i : -1, form.axes[i].b};
  }
  std::vector<Slide> slides;
  for (const Slide& slide : form.slides) {
    slides.push_back({moved[slide.summed], moved[slide.kept], slide.summed_step, slide.kept_step,
                      slide.start, a_shape[moved[slide.summed]]});
  }
  ContractionForm own = form;
  own.axes = axes;
  own.rank = a_shape.size();
  own.slides = slides;
  return primitive::contract(name, std::move(result), std::move(b), own);
}

Tensor sliding_by_b(std::string_view name, const ContractionForm& form, Tensor result, Tensor a,
                    const Shape& b_shape) {
  if (element_count(b_shape) == 0) return zeros(b_shape, {a.dtype(), a.device()});
  Tensor pieces = Transposer(name, form, std::move(result), std::move(a), b_shape).pieces_from(0);
  // The last quotient's later phases may lie past the end.
  Shape whole = b_shape;
  for (const Slide& slide : form.slides) {
    std::int64_t& extent = whole[form.axes[slide.kept].b];
    extent = round_up(extent, std::min(std::abs(slide.kept_step), extent));
  }
  return primitive::view(reshape(std::move(pieces), whole), [&](Layout layout) {
    layout.shape = b_shape;
    return layout;
  });
}

}  // namespace plait
