// The part of NCCL that plait uses, and of the CUDA driver to set it going. With these a build
// needs neither's headers. tests/distributed/abi_test.cpp checks them against the real ones.
#pragma once

#include <array>
#include <cstddef>

namespace plait::distributed::abi {

struct Nccl {
  using Result = int;
  using Comm = void*;
  using Stream = void*;
  using Type = int;
  using Op = int;
  using Id = std::array<char, 128>;
  using DriverResult = int;
  using Context = void*;
  using Uuid = std::array<char, 16>;

  static constexpr Type kUint8 = 1;
  static constexpr Type kUint32 = 3;
  static constexpr Type kUint64 = 5;
  static constexpr Type kFloat32 = 7;
  static constexpr Type kFloat64 = 8;
  static constexpr Op kSum = 0;
};

/// The types of the functions, each named after its own.
template <class Abi>
struct NcclSignatures {
  using Result = typename Abi::Result;
  using Comm = typename Abi::Comm;
  using Stream = typename Abi::Stream;
  using Type = typename Abi::Type;
  using DriverResult = typename Abi::DriverResult;
  using Context = typename Abi::Context;

  using GetErrorString = const char*(Result);
  using GetUniqueId = Result(typename Abi::Id*);
  using CommInitRank = Result(Comm*, int, typename Abi::Id, int);
  using Group = Result();
  using AllReduce = Result(const void*, void*, std::size_t, Type, typename Abi::Op, Comm, Stream);
  using Broadcast = Result(const void*, void*, std::size_t, Type, int, Comm, Stream);
  using AllGather = Result(const void*, void*, std::size_t, Type, Comm, Stream);
  using Send = Result(const void*, std::size_t, Type, int, Comm, Stream);
  using Recv = Result(void*, std::size_t, Type, int, Comm, Stream);

  using StreamGetCtx = DriverResult(Stream, Context*);
  using CtxPushCurrent = DriverResult(Context);
  using CtxPopCurrent = DriverResult(Context*);
  using CtxGetDevice = DriverResult(int*);
  using DeviceGetUuid = DriverResult(typename Abi::Uuid*, int);
};

}  // namespace plait::distributed::abi
