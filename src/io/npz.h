// NumPy's .npz format: a zip archive of npy files.
#pragma once

#include <optional>

#include "io/contents.h"
#include "io/input_file.h"
#include "os/atomic_file.h"

namespace plait::io {

Contents read_npz(const SharedFile& file, std::optional<DType> asked);
void write_npz(const Parcel& parcel, AtomicFile& file);

}  // namespace plait::io
