// The fixture of the tests of file formats.
#pragma once

#include <gtest/gtest.h>
#include <plait/plait.h>

#include <string>

#include "support/expect.h"
#include "support/scratch_folder.h"

namespace plait::test {

class FileTest : public testing::Test {
 protected:
  Tensor load_bytes(const std::string& name, const std::string& contents,
                    const Options& options = {}, const TableOptions& table = {}) const {
    return load(folder_.write(name, contents), options, table);
  }

  ScratchFolder folder_;
  DeviceScope device_{"cpu"};
};

}  // namespace plait::test
