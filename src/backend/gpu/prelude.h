// The functions that generated code may call. A kernel is given only those that it names.
//
// A prelude's text is a run of definitions, each of which begins in the first column. One whose
// name ends in `_F`, `_I` or `_T` serves for any float, any integer or any type: `exp_F` defines
// `exp_f32` and `exp_f64`. Within it that letter is the type, alone or as the end of a name; `Fx2`
// is a pair of it; `U` and `S` are the unsigned and signed integers of its width; and `WIDTH`,
// `FRACTION` and `BIAS` describe its bits. Float literals have the type that the name ends in.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace plait::gpu {

class Prelude {
 public:
  /// Begins with the portable definitions. `double_suffix` makes a literal a float64.
  explicit Prelude(std::string_view double_suffix);

  /// These take precedence over all earlier ones, whether generic or not.
  void add(std::string_view text);

  /// The definitions that `code` needs, each after those that it needs itself.
  std::string needed_by(std::string_view code) const;

 private:
  struct Definition {
    std::string text;
    int precedence = 0;
  };

  /// Empty if there is no such definition.
  std::string instance(std::string_view name) const;

  std::string_view double_suffix_;
  std::map<std::string, Definition, std::less<>> definitions_;
  int additions_ = 0;
};

}  // namespace plait::gpu
