// Tables of text. If the first byte has its top bit set, the first two choose the options.
#include "fuzz.h"

namespace plait::fuzz {

void consume(std::string_view input) {
  const unsigned bits = input.size() < 2 ? 0 : (input[0] & 0xffU) | (input[1] & 0xffU) << 8U;
  const auto is_set = [&](unsigned bit) { return (bits >> bit & 1U) != 0; };
  Options options;
  TableOptions table;
  if (is_set(7)) {
    input.remove_prefix(2);
    if (is_set(0)) options.dtype = all_dtypes[bits >> 12U & 7U];
    if (is_set(1)) options.dtype = float32;
    if (is_set(2)) table.columns = {-1, 0};
    if (is_set(3)) table.columns.emplace_back("x");
    if (is_set(4)) table.delimiter = is_set(15) ? ' ' : ',';
    if (is_set(5)) table.decimal = ',';
    if (is_set(6)) table.thousands = is_set(14) ? ' ' : ',';
    if (is_set(8)) table.header = is_set(15);
    if (is_set(9)) table.skip_lines = {1, -1};
    if (is_set(10)) table.missing = {"?", "-9"};
    table.ragged = is_set(11);
    if (is_set(12)) table.comments = is_set(15);
    table.keep_totals = is_set(13);
    if (is_set(14)) table.encoding = is_set(15) ? "utf-16" : "cp1252";
  }
  const TensorFile file(write_file("x.csv", input), options, table);
  // The contents may be of another format, with a tensor that no table holds.
  if (file.has_names() || file.load().ndim() != 2 || file.load().size() == 0) return;
  load_and_copy(file, input.size() % 2 == 0 ? "copy.csv" : "copy.txt");
}

}  // namespace plait::fuzz
