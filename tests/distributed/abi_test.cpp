// plait's own declarations of MPI and NCCL, against the real headers. This program links MPI, as a
// user's may.
#include <gtest/gtest.h>
#include <mpi.h>
#include <plait/creation.h>
#include <plait/distributed.h>

#include <bit>
#include <concepts>

#include "distributed/mpi_abi.h"
#include "distributed/nccl_abi.h"

#if __has_include(<cuda.h>) && __has_include(<nccl.h>)
#define PLAIT_HAS_NCCL_HEADER
#include <cuda.h>
#include <nccl.h>
#endif

namespace plait::distributed::abi {
namespace {

/// Whether the two are passed to a function in the same way.
template <class Own, class Real>
constexpr bool kAlike = sizeof(Own) == sizeof(Real) && alignof(Own) == alignof(Real) &&
                        std::is_class_v<Own> == std::is_class_v<Real>;

#ifdef OPEN_MPI
using Own = OpenMpi;
#else
using Own = Mpich;
#endif

struct RealMpi {
  using Comm = MPI_Comm;
  using Type = MPI_Datatype;
  using Op = MPI_Op;
  using Info = MPI_Info;
  using Request = MPI_Request;
  using Status = MPI_Status;
};

static_assert(kAlike<Own::Comm, MPI_Comm> && kAlike<Own::Type, MPI_Datatype> &&
              kAlike<Own::Op, MPI_Op> && kAlike<Own::Info, MPI_Info> &&
              kAlike<Own::Request, MPI_Request>);
static_assert(kThreadSerialized == MPI_THREAD_SERIALIZED && kThreadMultiple == MPI_THREAD_MULTIPLE);
static_assert(kLongestText >= MPI_MAX_ERROR_STRING);
static_assert(kLongestText >= MPI_MAX_LIBRARY_VERSION_STRING);
static_assert(Own::kAnySource == MPI_ANY_SOURCE);
static_assert(Own::kSharedMemory == MPI_COMM_TYPE_SHARED);

TEST(Mpi, HasTheHandlesThatPlaitTakesItToHave) {
  const Own own;
  EXPECT_EQ(own.world, MPI_COMM_WORLD);
  EXPECT_EQ(own.self, MPI_COMM_SELF);
  EXPECT_EQ(own.byte, MPI_BYTE);
  EXPECT_EQ(own.int64, MPI_INT64_T);
  EXPECT_EQ(own.uint32, MPI_UINT32_T);
  EXPECT_EQ(own.uint64, MPI_UINT64_T);
  EXPECT_EQ(own.float32, MPI_FLOAT);
  EXPECT_EQ(own.float64, MPI_DOUBLE);
  EXPECT_EQ(own.sum, MPI_SUM);
  EXPECT_EQ(own.min, MPI_MIN);
  EXPECT_EQ(own.no_info, MPI_INFO_NULL);
  EXPECT_EQ(std::bit_cast<void*>(Own::kIgnoreStatus), MPI_STATUS_IGNORE);
}

/// It compiles only if the types are the same.
template <class... Parameters>
void expect_is(const Function<Parameters...>& own, int (*real)(Parameters...)) {
  EXPECT_EQ(own.call, real) << own.name;
}

TEST(Mpi, HasTheFunctionsThatPlaitTakesItToHave) {
  const Functions<RealMpi> own;
  expect_is(own.init_thread, MPI_Init_thread);
  expect_is(own.initialized, MPI_Initialized);
  expect_is(own.finalized, MPI_Finalized);
  expect_is(own.finalize, MPI_Finalize);
  expect_is(own.query_thread, MPI_Query_thread);
  expect_is(own.is_thread_main, MPI_Is_thread_main);
  expect_is(own.abort, MPI_Abort);
  expect_is(own.error_string, MPI_Error_string);
  expect_is(own.create_keyval, MPI_Comm_create_keyval);
  expect_is(own.set_attr, MPI_Comm_set_attr);
  expect_is(own.rank, MPI_Comm_rank);
  expect_is(own.size, MPI_Comm_size);
  expect_is(own.dup, MPI_Comm_dup);
  expect_is(own.split, MPI_Comm_split);
  expect_is(own.split_type, MPI_Comm_split_type);
  expect_is(own.free, MPI_Comm_free);
  expect_is(own.type_contiguous, MPI_Type_contiguous);
  expect_is(own.type_resized, MPI_Type_create_resized);
  expect_is(own.type_commit, MPI_Type_commit);
  expect_is(own.type_free, MPI_Type_free);
  expect_is(own.allreduce, MPI_Allreduce);
  expect_is(own.iallreduce, MPI_Iallreduce);
  expect_is(own.test, MPI_Test);
  expect_is(own.bcast, MPI_Bcast);
  expect_is(own.allgather, MPI_Allgather);
  expect_is(own.alltoall, MPI_Alltoall);
  expect_is(own.send, MPI_Send);
  expect_is(own.recv, MPI_Recv);
  expect_is(own.isend, MPI_Isend);
  expect_is(own.iprobe, MPI_Iprobe);
  expect_is(Function<char*, int*>("MPI_Get_library_version"), MPI_Get_library_version);
}

TEST(Mpi, ServesAProgramThatStartsAndEndsItItself) {
  int threads = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threads);
  // A receive that would take any message of plait's, were they on one communicator.
  int token = 0;
  MPI_Request request{};
  MPI_Irecv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  const Group group = init();
  const int next = (group.rank() + 1) % group.size();
  group.send(full({}, next, "cpu"), next);
  EXPECT_EQ(group.recv((group.rank() + group.size() - 1) % group.size(), "cpu").item(),
            group.rank());
  const int sent = 42;
  MPI_Send(&sent, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(token, sent);
  MPI_Finalize();
  EXPECT_THROW(group.barrier(), DistributedError);
}

#ifdef PLAIT_HAS_NCCL_HEADER
struct RealNccl {
  using Result = ncclResult_t;
  using Comm = ncclComm_t;
  using Stream = CUstream;
  using Type = ncclDataType_t;
  using Op = ncclRedOp_t;
  using Id = ncclUniqueId;
  using DriverResult = CUresult;
  using Context = CUcontext;
  using Uuid = CUuuid;
};
using Real = NcclSignatures<RealNccl>;

static_assert(kAlike<Nccl::Result, ncclResult_t> && kAlike<Nccl::Comm, ncclComm_t> &&
              kAlike<Nccl::Stream, CUstream> && kAlike<Nccl::Type, ncclDataType_t> &&
              kAlike<Nccl::Op, ncclRedOp_t> && kAlike<Nccl::Id, ncclUniqueId> &&
              kAlike<Nccl::DriverResult, CUresult> && kAlike<Nccl::Context, CUcontext> &&
              kAlike<Nccl::Uuid, CUuuid>);
static_assert(Nccl::kUint8 == ncclUint8 && Nccl::kUint32 == ncclUint32 &&
              Nccl::kUint64 == ncclUint64 && Nccl::kFloat32 == ncclFloat32 &&
              Nccl::kFloat64 == ncclFloat64 && Nccl::kSum == ncclSum);
static_assert(std::same_as<Real::GetErrorString, decltype(ncclGetErrorString)>);
static_assert(std::same_as<Real::GetUniqueId, decltype(ncclGetUniqueId)>);
static_assert(std::same_as<Real::CommInitRank, decltype(ncclCommInitRank)>);
static_assert(std::same_as<Real::Group, decltype(ncclGroupStart)>);
static_assert(std::same_as<Real::Group, decltype(ncclGroupEnd)>);
static_assert(std::same_as<Real::AllReduce, decltype(ncclAllReduce)>);
static_assert(std::same_as<Real::Broadcast, decltype(ncclBroadcast)>);
static_assert(std::same_as<Real::AllGather, decltype(ncclAllGather)>);
static_assert(std::same_as<Real::Send, decltype(ncclSend)>);
static_assert(std::same_as<Real::Recv, decltype(ncclRecv)>);
static_assert(std::same_as<Real::StreamGetCtx, decltype(cuStreamGetCtx)>);
static_assert(std::same_as<Real::CtxPushCurrent, decltype(cuCtxPushCurrent_v2)>);
static_assert(std::same_as<Real::CtxPopCurrent, decltype(cuCtxPopCurrent_v2)>);
static_assert(std::same_as<Real::CtxGetDevice, decltype(cuCtxGetDevice)>);
static_assert(std::same_as<Real::DeviceGetUuid, decltype(cuDeviceGetUuid)>);
#endif

}  // namespace
}  // namespace plait::distributed::abi
