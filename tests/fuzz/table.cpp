// Tables of text. If the first byte has its top bit set, the first two choose the options.
#include <bitset>

#include "fuzz.h"

namespace plait::fuzz {
namespace {

using Bits = std::bitset<16>;

TableOptions table_options(Bits bits) {
  TableOptions table{.ragged = bits[11], .keep_totals = bits[13]};
  if (bits[2]) table.columns = {-1, 0};
  if (bits[3]) table.columns.emplace_back("x");
  if (bits[4]) table.delimiter = bits[15] ? ' ' : ',';
  if (bits[5]) table.decimal = ',';
  if (bits[6]) table.thousands = bits[14] ? ' ' : ',';
  if (bits[8]) table.header = bits[15];
  if (bits[9]) table.skip_lines = {1, -1};
  if (bits[10]) table.missing = {"?", "-9"};
  if (bits[12]) table.comments = bits[15];
  if (bits[14]) table.encoding = bits[15] ? "utf-16" : "cp1252";
  return table;
}

}  // namespace

void consume(std::string_view input) {
  const bool has_options = input.size() >= 2 && (input[0] & 0x80U) != 0;
  const Bits bits(has_options ? (input[0] & 0xffU) | (input[1] & 0xffU) << 8U : 0);
  if (has_options) input.remove_prefix(2);
  Options options;
  if (bits[0]) options.dtype = all_dtypes[bits.to_ulong() >> 12U & 7U];
  if (bits[1]) options.dtype = float32;
  const TensorFile file(write_file("x.csv", input), options, table_options(bits));
  // The contents may be of another format, with a tensor that no table holds.
  if (file.has_names() || file.load().ndim() != 2 || file.load().size() == 0) return;
  load_and_copy(file, input.size() % 2 == 0 ? "copy.csv" : "copy.txt");
}

}  // namespace plait::fuzz
