// What the manual's samples take as given.
#pragma once

#include <gtest/gtest.h>
#include <plait/plait.h>

#include <iostream>

#include "support/scratch_folder.h"

using namespace plait;

class Manual : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::current_path(folder_.path());
    save("x.npy", x);
    save("model.safetensors", {{"fc.weight", w}});
    folder_.write("model.safetensors.index.json",
                  R"({"weight_map": {"fc.weight": "model.safetensors"}})");
    folder_.write("survey.csv", "name,height,weight\nAda,1.7,60\n");

    const std::string_view test = testing::UnitTest::GetInstance()->current_test_info()->name();
    if (!test.starts_with("vulkan")) return;
    if (!x.can_transfer_to("vulkan")) GTEST_SKIP() << "there is no Vulkan device";
    x = x.to("vulkan");
    y = y.to("vulkan");
  }

  void TearDown() override { std::filesystem::current_path("/"); }

  /// tests/vulkan/interop_test.cpp has a real shader.
  static void submit_own_commands(const vulkan::Handles& vk, const void* in, void* out) {
    EXPECT_TRUE(vk.queue != nullptr && in != nullptr && out != nullptr);
  }

  test::ScratchFolder folder_;
  Tensor a = eye(4), b = a, w = a, x = a, y = a;
  Tensor p = ones({2, 4, 4}), v = p;
  Tensor window = ones({3});
  Tensor brightness;
  std::vector<std::uint8_t> frame = std::vector<std::uint8_t>(std::size_t{480} * 640);
  const std::uint8_t* pixels = frame.data();
};
