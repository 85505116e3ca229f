// Goes before a HIP kernel that is compiled for the host. The meanings are those of AMD's
// instructions. The attributes that the host's compiler ignores leave shared arrays as globals.
#pragma once

#include "lane.h"

static const FakeLane* fake_lane;

static unsigned __builtin_amdgcn_workitem_id_x() { return fake_lane->thread; }
static unsigned __builtin_amdgcn_workgroup_id_x() { return fake_lane->block; }
static void __builtin_amdgcn_s_barrier() { fake_lane->barrier(); }
static void __builtin_amdgcn_fence(int, const char*) {}

// These count a mask's bits below the lane, in the lower and the upper half of the wavefront.
static unsigned long long fake_lanes_below() {
  return (1ULL << fake_lane->thread % fake_lane->wavefront) - 1;
}
static unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned base) {
  return base + __builtin_popcount(mask & fake_lanes_below());
}
static unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned base) {
  return base + __builtin_popcount(mask & fake_lanes_below() >> 32);
}

static int __builtin_amdgcn_ds_bpermute(unsigned byte, int word) {
  return fake_lane->exchange(byte / 4 % fake_lane->wavefront, word);
}

#define __hip_atomic_fetch_max(at, word, order, scope) (*(at) = max(*(at), word))
#define asm(...)

extern "C" inline float __ocml_sqrt_f32(float x) { return __builtin_sqrtf(x); }
extern "C" inline double __ocml_sqrt_f64(double x) { return __builtin_sqrt(x); }

/// Parameters lie in order, each aligned to its size.
template <class T>
static unsigned long fake_advance(unsigned long& end) {
  end = (end + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
  return end - sizeof(T);
}

template <class... T>
static unsigned long fake_measure(void (*)(T...)) {
  unsigned long end = 0;
  (fake_advance<T>(end), ...);
  return end;
}

template <class... T>
static void fake_call(void (*kernel)(T...), const char* arguments) {
  struct InOrder {
    InOrder(void (*function)(T...), T... values) { function(values...); }
  };
  unsigned long end = 0;
  InOrder{kernel, *(const T*)(arguments + fake_advance<T>(end))...};
}

#define FAKE_ENTRY_POINTS                                                             \
  extern "C" __attribute__((visibility("default"))) unsigned long measure() {         \
    return fake_measure(kernel);                                                      \
  }                                                                                   \
  extern "C" __attribute__((visibility("default"))) void run(const FakeLane* lane,    \
                                                             const char* arguments) { \
    fake_lane = lane;                                                                 \
    fake_call(kernel, arguments);                                                     \
  }
