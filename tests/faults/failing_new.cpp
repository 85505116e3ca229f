#include "failing_new.h"

#include <cstdlib>
#include <new>

thread_local void (*plait::test::before_new)() = nullptr;

namespace {

void* allocate(std::size_t size) {
  if (plait::test::before_new != nullptr) plait::test::before_new();
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
