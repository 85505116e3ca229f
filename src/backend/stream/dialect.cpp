#include "backend/stream/dialect.h"

#include "base/fail.h"

namespace plait::stream {
namespace {

constexpr std::string_view kHeader = R"source(
typedef int i32; typedef unsigned u32; typedef long long i64; typedef unsigned long long u64;
typedef float f32; typedef double f64; typedef char* address;
#define UNROLL _Pragma("unroll")
struct alignas(8) u32x2 {
  u32 x, y;
  u32x2() = default;
  u32x2(u32 a, u32 b) : x(a), y(b) {}
};
template <class T> struct Pair {
  T x, y;
  Pair() = default;
  Pair(T a, T b) : x(a), y(b) {}
  Pair operator-() const { return Pair(-x, -y); }
  Pair operator+(Pair b) const { return Pair(x + b.x, y + b.y); }
  Pair operator-(Pair b) const { return Pair(x - b.x, y - b.y); }
};
typedef Pair<f32> f32x2; typedef Pair<f64> f64x2;
template <class T> struct alignas(16) Quad {
  T x, y, z, w;
  Quad() = default;
  Quad(T a, T b, T c, T d) : x(a), y(b), z(c), w(d) {}
  T& operator[](i32 i) { return (&x)[i]; }
};
typedef Quad<u32> u32x4; typedef Quad<u64> u64x4; typedef Quad<f32> f32x4; typedef Quad<f64> f64x4;
)source";

constexpr std::string_view kPrelude = R"source(
address advance(address p, idx count, i32 bytes) { return p + i64(count) * bytes; }
u32 load_u8(address p) { return *(unsigned char*)p; }
u32 load_u16(address p) { return *(unsigned short*)p; }
T load_T(address p) { return *(T*)p; }
u32x2 load_u32x2(address p) { return *(u32x2*)p; }
u32x4 load_u32x4(address p) { return *(u32x4*)p; }
void store_u8(address p, u32 word) { *(unsigned char*)p = word; }
void store_u16(address p, u32 word) { *(unsigned short*)p = word; }
void store_T(address p, T word) { *(T*)p = word; }
void store_u32x2(address p, u32x2 words) { *(u32x2*)p = words; }
void store_u32x4(address p, u32x4 words) { *(u32x4*)p = words; }

F negative_F(F x) { return -x; }
F divide_F(F a, F b) { return a / b; }
)source";

}  // namespace

std::string common_header() { return std::string(kHeader); }

gpu::Prelude common_prelude() {
  gpu::Prelude prelude("");
  prelude.add(kPrelude);
  return prelude;
}

std::string parameter_list(const gpu::Signature& signature) {
  std::string list;
  for (const auto& [name, type] : signature.parameters) {
    list += text("{}{} {}", list.empty() ? "" : ", ", type, name);
  }
  return list;
}

}  // namespace plait::stream
