#pragma once

#include "graph/capture.h"
#include "graph/direct_evaluator.h"
#include "graph/host_mirrors.h"
#include "graph/provenance.h"
#include "graph/replayer.h"
#include "graph/runner.h"
#include "planner/plan_cache.h"

namespace plait::graph {

/// What a graph keeps between evaluations.
struct Evaluator {
  explicit Evaluator(Graph& graph)
      : runner(graph), replayer(graph), direct(graph), mirrors(graph.context()) {}

  Capture capture;
  planner::PlanCache plans;
  Runner runner;
  Replayer replayer;
  DirectEvaluator direct;
  HostMirrors mirrors;
  Provenance provenance;
};

}  // namespace plait::graph
