// What the plait command does. Failures are exceptions.
#pragma once

#include <plait/io.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace plait::cli {

void list_devices();

/// How every file of a command is read.
struct Reading {
  std::optional<DType> dtype;
  TableOptions table{.syntax = TableOptions::Syntax::command_line};
};

struct ShowRequest {
  std::string source;  // FILE, or FILE:NAME for one of its tensors.
  Reading reading;
};

void show(const ShowRequest& request);

struct EvalRequest {
  std::string expression;
  std::vector<std::string> bindings;  // Each is name=FILE, or name=FILE:NAME.
  std::string output;                 // If empty, the result is printed.
  std::string device;
  Reading reading;
  bool compress = false;
  bool explain = false;
};

void evaluate(const EvalRequest& request);

struct ConvertRequest {
  std::string source;
  std::string output;
  Reading reading;
  bool compress = false;
  std::string format;  // To quantise matrices to, if any.
  std::optional<std::int64_t> shard_bytes;
  std::optional<bool> shows_progress;  // By default, on a terminal.
};

void convert(const ConvertRequest& request);

struct PlanRequest {
  std::string path;
  std::optional<double> seconds;
  std::optional<std::int64_t> memory_limit;
  std::uint64_t seed = 0;
  bool as_json = false;
};

void plan(const PlanRequest& request);

}  // namespace plait::cli
