#include "io/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <exception>
#include <mutex>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "io/encoding.h"

namespace plait::io {
namespace {

/// Deflate cannot make data more than 1,032 times smaller.
constexpr std::uint64_t kMaxGrowth = 1100;

/// zlib counts bytes in 32 bits, and an interrupt should not wait long.
constexpr std::size_t kMostAtOnce = 16 * kMiB;

/// zlib's default, and so NumPy's. libzip's is the slowest.
constexpr int kCompressionLevel = 6;

using ZipHandle = std::unique_ptr<zip_t, void (*)(zip_t*)>;

/// One of libzip's sources. An exception must not cross C, so it is kept for afterwards.
class Source : Pinned {
 public:
  Source() { zip_error_init(&error_); }
  virtual ~Source() { zip_error_fini(&error_); }

  /// This must outlive the result.
  zip_source_t* create() {
    zip_source_t* source = zip_source_function_create(dispatch, this, &error_);
    if (source == nullptr) throw std::bad_alloc();
    return source;
  }

  void rethrow() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 protected:
  virtual std::int64_t serve(zip_source_cmd_t command, std::span<char> data) = 0;

  static std::int64_t report_size(std::int64_t size, std::span<char> data) {
    zip_stat_t status;
    zip_stat_init(&status);
    status.size = size;
    status.valid = ZIP_STAT_SIZE;
    std::memcpy(data.data(), &status, sizeof status);
    return sizeof status;
  }

  zip_error_t* error() { return &error_; }

 private:
  static zip_int64_t dispatch(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    Source& source = *static_cast<Source*>(self);
    if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&source.error_, data, size);
    try {
      return source.serve(command, {static_cast<char*>(data), size});
    } catch (...) {
      source.failure_ = std::current_exception();
      zip_error_set(&source.error_, ZIP_ER_READ, EIO);
      return -1;
    }
  }

  zip_error_t error_{};
  std::exception_ptr failure_;
};

class FileSource final : public Source {
 public:
  explicit FileSource(SharedFile file) : file_(std::move(file)) {}
  const InputFile& file() const { return *file_; }

 private:
  std::int64_t serve(zip_source_cmd_t command, std::span<char> data) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT: return report_size(file_->size(), data);
      case ZIP_SOURCE_TELL: return at_;
      case ZIP_SOURCE_SEEK: {
        const std::int64_t to =
            zip_source_seek_compute_offset(at_, file_->size(), data.data(), data.size(), error());
        if (to < 0) return -1;
        at_ = to;
        return 0;
      }
      case ZIP_SOURCE_READ: {
        const std::int64_t count = std::min(std::ssize(data), file_->size() - at_);
        file_->read(std::exchange(at_, at_ + count), data.first(count));
        return count;
      }
      default: return 0;
    }
  }

  SharedFile file_;
  std::int64_t at_ = 0;
};

/// An archive that is empty, and whose new contents go to `file`.
class FileSink final : public Source {
 public:
  explicit FileSink(AtomicFile& file) : file_(file) {}

 private:
  /// libzip writes 8 KiB at a time, which would cost a system call each.
  static constexpr std::size_t kBufferBytes = 256 * kKiB;

  void flush() {
    file_.write(pending_);
    pending_.clear();
  }

  std::int64_t serve(zip_source_cmd_t command, std::span<char> data) override {
    if (command != ZIP_SOURCE_WRITE || pending_.size() >= kBufferBytes) {
      if (command != ZIP_SOURCE_ROLLBACK_WRITE && command != ZIP_SOURCE_FREE) flush();
    }
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return report_size(0, data);
      case ZIP_SOURCE_TELL_WRITE: return file_.seek(0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: {
        zip_source_args_seek_t to{};
        std::memcpy(&to, data.data(), sizeof to);
        file_.seek(to.offset, to.whence);
        return 0;
      }
      case ZIP_SOURCE_WRITE: pending_.append(data.data(), data.size()); return std::ssize(data);
      default: return 0;
    }
  }

  AtomicFile& file_;
  std::string pending_;
};

class MemberSource final : public Source {
 public:
  explicit MemberSource(NewMember member) : member_(std::move(member)) {}
  const std::string& name() const { return member_.name; }

 private:
  std::int64_t serve(zip_source_cmd_t command, std::span<char> data) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT: return report_size(member_.size, data);
      case ZIP_SOURCE_READ: {
        if (piece_.empty()) piece_ = member_.next();
        const std::size_t count = piece_.copy(data.data(), data.size());
        piece_.remove_prefix(count);
        return static_cast<std::int64_t>(count);
      }
      default: return 0;
    }
  }

  NewMember member_;
  std::string_view piece_;
};

/// Null, with the reason in `fault`, if the source holds no archive.
ZipHandle open(Source& source, int flags, std::string& fault) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* created = source.create();
  ZipHandle handle(zip_open_from_source(created, flags, &error), zip_discard);
  if (handle == nullptr) {
    zip_source_free(created);
    fault = zip_error_strerror(&error);
  }
  zip_error_fini(&error);
  source.rethrow();
  return handle;
}

}  // namespace

struct ZipReader::Archive {
  explicit Archive(SharedFile file) : source(std::move(file)) {}

  FileSource source;
  ZipHandle handle{nullptr, zip_discard};
  std::mutex mutex;
};

ZipReader::ZipReader(SharedFile file) : archive_(std::make_unique<Archive>(std::move(file))) {
  const InputFile& input = archive_->source.file();
  std::string fault;
  archive_->handle = open(archive_->source, ZIP_RDONLY, fault);
  zip_t* zip = archive_->handle.get();
  if (zip == nullptr)
    refuse(input.path(), text("is a truncated or damaged zip archive: {}", fault));

  // Members that shared their bytes could grow without limit.
  std::uint64_t unclaimed = input.size();
  for (std::int64_t i = 0; i < zip_get_num_entries(zip, 0); ++i) {
    zip_stat_t status;
    if (zip_stat_index(zip, i, 0, &status) != 0)
      refuse(input.path(), text("is a damaged zip archive: {}", zip_strerror(zip)));
    members_.push_back({status.name, static_cast<std::int64_t>(status.size)});
    if (status.comp_size > unclaimed)
      refuse(subject(i), text("claims {} bytes, which the archive lacks", status.comp_size));
    unclaimed -= status.comp_size;
    const std::uint64_t growth = status.comp_method == ZIP_CM_STORE ? 1 : kMaxGrowth;
    if (status.size > status.comp_size * growth) {
      refuse(subject(i), text("claims to grow from {} bytes to {}, past the limit of {} to 1",
                              status.comp_size, status.size, growth));
    }
  }
  if (const char* comment = zip_get_archive_comment(zip, nullptr, 0)) comment_ = comment;
}

ZipReader::~ZipReader() = default;

std::string ZipReader::subject(std::size_t index) const {
  return text("{} in {}", quoted_excerpt(members_[index].name), archive_->source.file().path());
}

void ZipReader::read(std::size_t index,
                     FunctionRef<void(FunctionRef<void(std::span<char>)>)> use) const {
  const std::lock_guard guard(archive_->mutex);
  const auto damaged = [&](std::string_view reason) {
    archive_->source.rethrow();
    refuse(subject(index), text("cannot be unpacked: {}", reason));
  };
  zip_t* zip = archive_->handle.get();
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(zip_fopen_index(zip, index, 0),
                                                                 zip_fclose);
  if (member == nullptr) damaged(zip_strerror(zip));
  const auto read_some = [&](std::span<char> out) {
    Interrupt::current().check();
    const std::int64_t count =
        zip_fread(member.get(), out.data(), std::min(out.size(), kMostAtOnce));
    if (count < 0) damaged(zip_file_strerror(member.get()));
    return count;
  };

  std::int64_t left = members_[index].size;
  use([&](std::span<char> out) {
    left -= std::ssize(out);
    while (!out.empty()) {
      const std::int64_t count = read_some(out);
      if (count == 0) damaged("it is shorter than the archive says");
      out = out.subspan(count);
    }
    char extra = 0;
    if (left == 0 && read_some({&extra, 1}) != 0) damaged("it is longer than the archive says");
  });
}

void write_zip(const std::string& path, std::vector<NewMember> members, std::string_view comment,
               bool compress, AtomicFile& file) {
  if (members.empty()) {
    // libzip would remove the file. An empty archive is its end record alone.
    file.write(std::string("PK\5\6").append(18, '\0'));
    return;
  }
  FileSink sink(file);
  std::vector<std::unique_ptr<MemberSource>> sources;
  std::string fault;
  ZipHandle handle = open(sink, ZIP_CREATE | ZIP_TRUNCATE, fault);
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    sink.rethrow();
    for (const auto& source : sources) source->rethrow();
    fail<FileError>("save: cannot write {}: {}", path, handle ? zip_strerror(handle.get()) : fault);
  };
  check(handle != nullptr);

  for (NewMember& member : members) {
    MemberSource& source = *sources.emplace_back(std::make_unique<MemberSource>(std::move(member)));
    zip_source_t* created = source.create();
    const std::int64_t index =
        zip_file_add(handle.get(), source.name().c_str(), created, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(created);
    check(index >= 0);
    check(zip_set_file_compression(handle.get(), index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                   kCompressionLevel) == 0);
    // With zip's first date, 1 January 1980, the same tensors give the same file.
    check(zip_file_set_dostime(handle.get(), index, 0, 1U << 5U | 1U, 0) == 0);
  }
  if (!comment.empty())
    check(zip_set_archive_comment(handle.get(), comment.data(), comment.size()) == 0);
  check(zip_close(handle.get()) == 0);
  std::ignore = handle.release();
}

}  // namespace plait::io
