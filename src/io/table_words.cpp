#include "io/table_words.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/ascii.h"
#include "io/encoding.h"
#include "io/numbers.h"

namespace plait::io {
namespace {

// Each list has a comma on both sides of every word.

constexpr std::string_view kPlaceholders =
    ",nd,n.d.,n.d,n/d,n.a.,n.a,n.v.,k.a.,bdl,bql,blq,nil,tbd,tntc,ovf,not detected,not available,"
    "not measured,no data,nodata,";

/// These take an SI prefix, and their case matters.
constexpr std::string_view kUnitSymbols =
    ",m,g,s,A,K,mol,cd,Hz,N,Pa,J,W,Wh,Ah,VA,C,V,F,S,Wb,T,H,M,lm,lx,Bq,Gy,Sv,L,l,t,eV,Da,bar,rad,sr,"
    "B,b,bit,bps,cal,Ohm,ohm,Nm,h,d,U,";
constexpr std::string_view kSiPrefixes = "fpnumcdhkMGT";

constexpr std::string_view kUnitWords =
    ",sec,msec,second,min,minute,hr,hour,day,week,month,yr,year,deg,degc,degf,degk,degree,celsius,"
    "fahrenheit,kelvin,radian,meter,metre,kilometer,kilometre,in,inch,inche,ft,feet,yd,mi,mile,mph,"
    "kph,kt,kn,knot,gram,kilogram,lb,oz,ton,tonne,liter,litre,gal,cc,cfs,ha,acre,psi,atm,torr,mmhg,"
    "inhg,volt,amp,ampere,watt,joule,newton,pascal,hertz,hp,rpm,bpm,fps,db,dba,dbm,ppm,ppb,ppt,psu,"
    "ntu,ph,rh,pct,percent,ratio,fraction,count,cps,px,pixel,byte,kib,mib,gib,pcs,au,arb,unit,"
    "unitless,dimensionless,usd,eur,gbp,jpy,chf,cny,dollar,euro,per,"
    // Data loggers have a second row, of how each column was sampled.
    "avg,smp,max,tot,std,";
constexpr std::string_view kUnitSigns = ",%,‰,°,℃,℉,Ω,Å,$,€,£,¥,";

constexpr std::string_view kTotals =
    ",total,totals,subtotal,sub-total,sum,sums,overall,summe,gesamt,insgesamt,gesamtergebnis,"
    "totale,totaal,totalt,somme,suma,soma,summa,razem,toplam,Итого,итого,ИТОГО,Всего,всего,合计,"
    "总计,合計,総計,합계,Σ,";
constexpr std::string_view kStatistics =
    ",mean,means,average,averages,avg,median,stdev,stddev,std dev,standard deviation,mittelwert,"
    "durchschnitt,moyenne,promedio,";

bool is_among(std::string_view word, std::string_view list) {
  if (word.empty()) return false;
  for (std::size_t at = list.find(word, 1); at != std::string_view::npos;
       at = list.find(word, at + 1)) {
    if (list[at - 1] == ',' && list.substr(at + word.size()).starts_with(',')) return true;
  }
  return false;
}

bool is_simple_unit(std::string_view letters) {
  if (is_among(letters, kUnitSymbols)) return true;
  if (kSiPrefixes.find(letters[0]) != std::string_view::npos &&
      is_among(letters.substr(1), kUnitSymbols))
    return true;
  std::string word = lower_case(letters);
  if (is_among(word, kUnitWords)) return true;
  word.pop_back();
  return letters.ends_with('s') && is_among(word, kUnitWords);
}

}  // namespace

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

bool is_digits(std::string_view cell) {
  return !cell.empty() && std::ranges::all_of(cell, is_digit);
}

bool is_missing(std::string_view cell, const TableOptions& options) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"", "na", "n/a", "#n/a", "#na", "#nv", "<na>", "null", "none", "\\n"});
  if (std::ranges::count(options.missing, cell) > 0) return true;
  return cell != "nA" &&  // Nanoamperes.
         std::ranges::any_of(kWords, [&](auto word) { return equal_in_any_case(cell, word); });
}

bool is_text(std::string_view cell, const TableOptions& options) {
  return !is_number(cell) && !is_missing(cell, options);
}

bool has_letter(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return is_ascii_letter(c) || (c & 0x80) != 0; });
}

bool is_word(std::string_view cell) {
  const std::size_t start = std::min(cell.find_first_not_of("+-."), cell.size());
  const std::string_view first = cell.substr(start, 3);
  const bool begins_as_number =
      first.find_first_of("0123456789") == 0 || (first >= "\uff10" && first <= "\uff19");
  return has_letter(cell) && !begins_as_number && !cell.starts_with('#') && !is_number(cell);
}

bool is_sentence(std::string_view line) {
  const std::size_t space = line.find(' ');
  if (space == std::string_view::npos || space < 2 || space + 2 >= line.size()) return false;
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  return line[0] >= 'A' && line[0] <= 'Z' && is_small(line[1]) && is_small(line[space + 1]);
}

bool is_placeholder(std::string_view cell) {
  const bool is_limit = (cell.starts_with('<') && !cell.ends_with('>')) || cell.starts_with('>');
  const bool is_dash = is_among(cell, ",–,—,−,…,");
  return is_limit || is_dash || is_among(lower_case(cell), kPlaceholders);
}

bool is_unit(std::string_view cell) {
  // Weather records have M for missing and T for a trace.
  if (is_placeholder(cell) || cell == "M" || cell == "T") return false;
  if (cell.size() > 2 && (cell[0] == '(' || cell[0] == '[')) {
    const std::string_view inside = cell.substr(1, cell.size() - 2);
    return !is_placeholder(inside) && (cell[0] == '[' || !is_number(inside));
  }
  if (is_among(cell, kUnitSigns)) return true;
  if (cell.starts_with("1/")) cell.remove_prefix(2);
  if (cell.empty() || is_digit(cell[0]) || cell[0] == '-') return false;
  // Anything may be counted per unit, as in cells/mL.
  if (const std::size_t slash = cell.find('/'); slash != std::string_view::npos && slash > 1)
    cell.remove_prefix(slash + 1);
  // Signs such as µ and ° are passed over, so their encoding does not matter.
  bool has_unit = false;
  for (const char* at = cell.begin();
       (at = std::find_if(at, cell.end(), is_ascii_letter)) != cell.end();) {
    const std::string_view letters(at, std::find_if_not(at, cell.end(), is_ascii_letter));
    if (!is_simple_unit(letters)) return false;
    has_unit = true;
    at = letters.end();
  }
  return has_unit;
}

TotalLabel total_label(std::string_view cell) {
  constexpr std::size_t kLongest = 60;
  if (cell.size() < 2 || cell.size() > kLongest || is_digit(cell[0])) return TotalLabel::none;
  cell = cell.substr(0, cell.find_first_of(":("));
  cell = cell.substr(0, cell.find_last_not_of(" .*") + 1);
  cell.remove_prefix(std::min(cell.find_first_not_of(" *"), cell.size()));
  const std::string lower = lower_case(cell);
  const std::string_view label = lower;
  if (is_among(label, kTotals) || label.ends_with(" total") || label.ends_with(" subtotal"))
    return TotalLabel::total;
  if (is_among(label, kStatistics)) return TotalLabel::statistic;
  const std::size_t space = label.find_first_of(" _");
  if (space == std::string_view::npos)
    return label == "all" ? TotalLabel::prefix : TotalLabel::none;
  const std::string_view first = label.substr(0, space);
  return is_among(first, kTotals) || is_among(first, kStatistics) ? TotalLabel::prefix
                                                                  : TotalLabel::none;
}

}  // namespace plait::io
