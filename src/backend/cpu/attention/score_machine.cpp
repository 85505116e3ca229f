#include "backend/cpu/attention/score_machine.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/cpu/scratch.h"

namespace plait::cpu::attention {

ScoreMachine::ScoreMachine(const Geometry& geometry, const ScoreCode& code, Origins origins)
    : geometry_(geometry), code_(code), origins_(origins) {
  thread_local Scratch scratch;
  memory_ = scratch.reserve(code.bytes);
  links_.reserve(code.nodes.size());
}

void ScoreMachine::begin_queries(const Block& block) {
  first_key_ = 0;
  run_steps(code_.per_queries, {block.first_query, block.queries, 0, kStripRows});
}

void ScoreMachine::begin_keys(const Block& block) {
  first_key_ = block.first_key;
  run_steps(code_.per_keys, block);
}

void ScoreMachine::run(std::size_t variant, const Block& strip) {
  run_steps(code_.per_strip[variant], strip);
}

bool ScoreMachine::varies_down(const Node& node) const {
  return node.level == Level::pair ||
         node.level == (geometry_.has_few_queries ? Level::query : Level::key);
}

bool ScoreMachine::varies_across(const Node& node) const {
  return node.level == Level::pair || (node.level != Level::uniform && !varies_down(node));
}

void ScoreMachine::run_steps(std::span<const int> steps, const Block& block) {
  const std::int64_t all_rows = geometry_.rows_of(block);
  const std::int64_t pitch = geometry_.loops.columns;
  for (const int step : steps) {
    const Node& node = code_.nodes[step];
    std::byte* const out = values(node, block);
    const std::int64_t rows = varies_down(node) ? all_rows : 1;
    const std::int64_t columns = node.level == Level::uniform ? kBlock
                                 : varies_across(node)        ? pitch
                                                              : 1;
    switch (node.kind) {
      case Node::Kind::link:
        links_.clear();
        add_links(node, block);
        geometry_.loops.run_chain(out, links_, rows);
        break;
      case Node::Kind::capped_exp:
        geometry_.loops.capped_exp(out, values(code_.nodes[node.args[0]], block),
                                   link_to(Link::Kind::subtract, node.args[1], block), rows);
        break;
      case Node::Kind::map: {
        const auto source = [&](int i) {
          const Node& arg = code_.nodes[node.args[node.args[i] == Node::kNone ? 0 : i]];
          return Source{values(arg, block), arg.level == Level::uniform ? 0 : kBlock};
        };
        node.map(out, source(0), source(1), source(2), ceil_div(rows * columns, kBlock));
        break;
      }
      case Node::Kind::expand:
        find_copy_box(itemsize(node.dtype))(
            out, values(code_.nodes[node.args[0]], block),
            std::array{CopyAxis{all_rows, pitch, varies_down(node) ? 1 : 0},
                       CopyAxis{pitch, 1, varies_down(node) ? 0 : 1}});
        break;
      default: fill(node, block, rows, columns);
    }
  }
}

void ScoreMachine::fill(const Node& node, const Block& block, std::int64_t rows,
                        std::int64_t columns) const {
  std::byte* const out = values(node, block);
  const int size = itemsize(node.dtype);
  if (node.kind == Node::Kind::scalar) {
    find_copy_box(size)(out, reinterpret_cast<const std::byte*>(&node.bits),
                        std::array{CopyAxis{kBlock, 1, 0}});
    return;
  }
  const std::int64_t down = geometry_.row_stride(node.operand);
  const std::int64_t across = geometry_.column_stride(node.operand);
  if (node.kind == Node::Kind::index) {
    auto* to = reinterpret_cast<std::int64_t*>(out);
    const std::int64_t first = geometry_.position(node.operand, origins_, block);
    // A single column is filled as one row.
    const auto [length, step] = columns == 1 ? std::pair(rows, down) : std::pair(columns, across);
    for (std::int64_t i = 0; i < rows * columns / length; ++i, to += length) {
      for (std::int64_t j = 0; j < length; ++j) to[j] = first + i * down + j * step;
    }
    return;
  }
  const std::int64_t used = varies_across(node) ? geometry_.columns_of(block) : columns;
  // What was there before might read as subnormal numbers, which are slow.
  if (used < columns) std::memset(out, 0, rows * columns * size);
  find_copy_box(size)(out, geometry_.address(node.operand, origins_, block),
                      std::array{CopyAxis{rows, columns, down}, CopyAxis{used, 1, across}});
}

Link ScoreMachine::link_to(Link::Kind kind, int operand, const Block& block) const {
  const Node& node = code_.nodes[operand];
  const bool is_broadcast = !varies_across(node);
  const std::int64_t row_length = is_broadcast ? 1 : geometry_.loops.columns;
  return {kind, values(node, block), varies_down(node) ? row_length : 0, is_broadcast};
}

void ScoreMachine::add_links(const Node& node, const Block& block) {
  if (const Node& held = code_.nodes[node.args[0]]; held.is_chained) {
    add_links(held, block);
  } else {
    links_.push_back(link_to(Link::Kind::load, node.args[0], block));
  }
  if (node.args[1] != Node::kNone)
    links_.emplace_back(link_to(node.link, node.args[1], block)).number = node.number;
}

}  // namespace plait::cpu::attention
