// The functions of plait/nn/losses.h as modules. Their weights are buffers, and so are moved and
// saved.
#pragma once

#include <cstdint>

#include "plait/nn/losses.h"
#include "plait/nn/module.h"

namespace plait::nn {

/// Write `forward`; calling the loss adds hooks and labels.
struct Loss : Module {
  explicit Loss(Reduction how = Reduction::mean) : reduction(how) {}
  void list(Members& members) override;

  virtual Tensor forward(Tensor x, Tensor target) const = 0;
  Tensor operator()(Tensor x, Tensor target, Where where = Where::current()) const;

  Reduction reduction;
  Parameter weight;  ///< Each is absent unless the loss has it.
  Parameter pos_weight;
};

struct MSELoss : Loss {
  using Loss::Loss;
  Tensor forward(Tensor x, Tensor target) const override;
};

struct L1Loss : Loss {
  using Loss::Loss;
  Tensor forward(Tensor x, Tensor target) const override;
};

struct HuberLoss : Loss {
  explicit HuberLoss(double limit = 1, Reduction how = Reduction::mean) : Loss(how), delta(limit) {}
  Tensor forward(Tensor x, Tensor target) const override;

  double delta;
};

struct SmoothL1Loss : Loss {
  explicit SmoothL1Loss(double limit = 1, Reduction how = Reduction::mean)
      : Loss(how), beta(limit) {}
  Tensor forward(Tensor x, Tensor target) const override;

  double beta;
};

struct CrossEntropyLoss : Loss {
  explicit CrossEntropyLoss(const CrossEntropyOptions& options = {});
  Tensor forward(Tensor x, Tensor target) const override;

  std::int64_t ignore_index;
  double label_smoothing;
};

struct NLLLoss : Loss {
  explicit NLLLoss(const NllOptions& options = {});
  Tensor forward(Tensor x, Tensor target) const override;

  std::int64_t ignore_index;
};

struct BCELoss : Loss {
  explicit BCELoss(const Tensor& weights = {}, Reduction how = Reduction::mean);
  Tensor forward(Tensor x, Tensor target) const override;
};

struct BCEWithLogitsLoss : Loss {
  explicit BCEWithLogitsLoss(const BinaryCrossEntropyOptions& options = {});
  Tensor forward(Tensor x, Tensor target) const override;
};

struct KLDivLoss : Loss {
  explicit KLDivLoss(Reduction how = Reduction::mean, bool has_log_target = false)
      : Loss(how), log_target(has_log_target) {}
  Tensor forward(Tensor x, Tensor target) const override;

  bool log_target;
};

}  // namespace plait::nn
