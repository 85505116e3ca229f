// The part of MPI that plait uses, in its two binary interfaces. With these one build works with
// whichever MPI a machine has. tests/distributed/abi_test.cpp checks them against the real headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace plait::distributed::abi {

/// A symbol of the MPI that is loaded. Throws DistributedError if it has none of that name.
void* mpi_symbol(const char* name);

inline constexpr int kThreadSerialized = 2;
inline constexpr int kThreadMultiple = 3;
/// At least MPI_MAX_ERROR_STRING and MPI_MAX_LIBRARY_VERSION_STRING.
inline constexpr int kLongestText = 8192;

/// Its handles are the addresses of objects in the library.
struct OpenMpi {
  using Comm = void*;
  using Type = void*;
  using Op = void*;
  using Info = void*;
  using Request = void*;
  using Status = void;

  static constexpr int kAnySource = -1;
  static constexpr int kSharedMemory = 0;
  static constexpr std::intptr_t kIgnoreStatus = 0;

  Comm world = mpi_symbol("ompi_mpi_comm_world");
  Comm self = mpi_symbol("ompi_mpi_comm_self");
  Type byte = mpi_symbol("ompi_mpi_byte");
  Type int64 = mpi_symbol("ompi_mpi_int64_t");
  Type uint32 = mpi_symbol("ompi_mpi_uint32_t");
  Type uint64 = mpi_symbol("ompi_mpi_uint64_t");
  Type float32 = mpi_symbol("ompi_mpi_float");
  Type float64 = mpi_symbol("ompi_mpi_double");
  Op sum = mpi_symbol("ompi_mpi_op_sum");
  Op min = mpi_symbol("ompi_mpi_op_min");
  Info no_info = mpi_symbol("ompi_mpi_info_null");
};

/// Intel's, Cray's and MVAPICH share it. Its handles are fixed numbers.
struct Mpich {
  using Comm = int;
  using Type = int;
  using Op = int;
  using Info = int;
  using Request = int;
  using Status = void;

  static constexpr int kAnySource = -2;
  static constexpr int kSharedMemory = 1;
  static constexpr std::intptr_t kIgnoreStatus = 1;

  Comm world = 0x44000000;
  Comm self = 0x44000001;
  Type byte = 0x4c00010d;
  Type int64 = 0x4c00083a;
  Type uint32 = 0x4c00043d;
  Type uint64 = 0x4c00083e;
  Type float32 = 0x4c00040a;
  Type float64 = 0x4c00080b;
  Op sum = 0x58000003;
  Op min = 0x58000002;
  Info no_info = 0x1c000000;
};

/// Every function of MPI gives an error code.
template <class... Parameters>
struct Function {
  explicit Function(const char* symbol)
      : name(symbol), call(reinterpret_cast<int (*)(Parameters...)>(mpi_symbol(symbol))) {}

  const char* name;
  int (*call)(Parameters...);
};

template <class Abi>
struct Functions {
  using Comm = typename Abi::Comm;
  using Type = typename Abi::Type;
  using Op = typename Abi::Op;
  using Request = typename Abi::Request;
  using Status = typename Abi::Status;
  using OnCopy = int(Comm, int, void*, void*, void*, int*);
  using OnDelete = int(Comm, int, void*, void*);
  using Blocks = Function<const void*, int, Type, void*, int, Type, Comm>;

  Function<int*, char***, int, int*> init_thread{"MPI_Init_thread"};
  Function<int*> initialized{"MPI_Initialized"};
  Function<int*> finalized{"MPI_Finalized"};
  Function<> finalize{"MPI_Finalize"};
  Function<int*> query_thread{"MPI_Query_thread"};
  Function<int*> is_thread_main{"MPI_Is_thread_main"};
  Function<Comm, int> abort{"MPI_Abort"};
  Function<int, char*, int*> error_string{"MPI_Error_string"};
  Function<OnCopy*, OnDelete*, int*, void*> create_keyval{"MPI_Comm_create_keyval"};
  Function<Comm, int, void*> set_attr{"MPI_Comm_set_attr"};

  Function<Comm, int*> rank{"MPI_Comm_rank"};
  Function<Comm, int*> size{"MPI_Comm_size"};
  Function<Comm, Comm*> dup{"MPI_Comm_dup"};
  Function<Comm, int, int, Comm*> split{"MPI_Comm_split"};
  Function<Comm, int, int, typename Abi::Info, Comm*> split_type{"MPI_Comm_split_type"};
  Function<Comm*> free{"MPI_Comm_free"};

  Function<int, Type, Type*> type_contiguous{"MPI_Type_contiguous"};
  Function<Type, std::ptrdiff_t, std::ptrdiff_t, Type*> type_resized{"MPI_Type_create_resized"};
  Function<Type*> type_commit{"MPI_Type_commit"};
  Function<Type*> type_free{"MPI_Type_free"};

  Function<const void*, void*, int, Type, Op, Comm> allreduce{"MPI_Allreduce"};
  Function<const void*, void*, int, Type, Op, Comm, Request*> iallreduce{"MPI_Iallreduce"};
  Function<Request*, int*, Status*> test{"MPI_Test"};
  Function<void*, int, Type, int, Comm> bcast{"MPI_Bcast"};
  Blocks allgather{"MPI_Allgather"};
  Blocks alltoall{"MPI_Alltoall"};
  Function<const void*, int, Type, int, int, Comm> send{"MPI_Send"};
  Function<const void*, int, Type, int, int, Comm, Request*> isend{"MPI_Isend"};
  Function<void*, int, Type, int, int, Comm, Status*> recv{"MPI_Recv"};
  Function<int, int, Comm, int*, Status*> iprobe{"MPI_Iprobe"};
};

}  // namespace plait::distributed::abi
