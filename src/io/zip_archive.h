// Zip archives, through libzip, in plait's own files.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "io/input_file.h"
#include "os/atomic_file.h"

namespace plait::io {

/// Any thread may use it. Throws FileError.
class ZipReader : Pinned {
 public:
  struct Member {
    std::string name;
    std::int64_t size;
  };

  /// Checks that the members' sizes are possible.
  explicit ZipReader(SharedFile file);
  ~ZipReader();

  const std::vector<Member>& members() const { return members_; }
  const std::string& comment() const { return comment_; }
  /// How a message names a member.
  std::string subject(std::size_t index) const;

  /// Gives `use` a function that fills its argument with a member's next bytes. The checksum is
  /// verified once the last is read.
  void read(std::size_t index, FunctionRef<void(FunctionRef<void(std::span<char>)>)> use) const;

 private:
  struct Archive;

  std::unique_ptr<Archive> archive_;
  std::vector<Member> members_;
  std::string comment_;
};

struct NewMember {
  std::string name;
  std::int64_t size;
  /// Gives the bytes a piece at a time, and then an empty piece.
  std::function<std::string_view()> next;
};

void write_zip(const std::string& path, std::vector<NewMember> members, std::string_view comment,
               bool compress, AtomicFile& file);

}  // namespace plait::io
