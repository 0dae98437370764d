#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "tools/cli/command_line.h"

#if defined(__GLIBC__) && !defined(NPUSIM_SANITIZED)
namespace {

// When SystemC is loaded it clears a buffer of 3 MiB, and those 768 page faults take longer than a
// small inference. So the heap's first megabytes are asked to be huge pages, before any library
// starts. Where the system has none, nothing changes.
void prepare_heap(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  constexpr std::uintptr_t kHugePageBytes = 2 << 20;
  constexpr int kFirstBytes = 4096;
  constexpr int kPreparedBytes = 6 << 20;
  // The thresholds that malloc would rise to by itself, as a program frees large blocks.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // malloc writes to the heap's first page at once, which would keep that part in small pages. So
  // the heap starts just below a huge page.
  const auto past_first = reinterpret_cast<std::uintptr_t>(sbrk(0)) + kFirstBytes;
  sbrk(static_cast<std::intptr_t>(-past_first % kHugePageBytes));
  char* start = static_cast<char*>(sbrk(0));
  // The heap grows by so much, and keeps it when the block is freed.
  void* volatile block = std::malloc(kFirstBytes + kPreparedBytes);
  madvise(start + kFirstBytes, kPreparedBytes, MADV_HUGEPAGE);
  std::free(block);
}

[[gnu::section(".preinit_array"), gnu::used]] constexpr auto kBeforeLibraries = &prepare_heap;

}  // namespace
#endif

int main(int argc, char** argv) { return npusim::cli::run_command_line(argc, argv); }
