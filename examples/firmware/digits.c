// Classifies ten handwritten digits by driving the NPU's registers, and checks every score.
//
// Options, each given as -DNAME:
//   WAIT_BY_WFI, WAIT_BY_POLLING   in place of WFE
//   TIMING_ADAPTERS                set them as Arm's kit does for the U55
// and planted bugs:
//   ARENA_IN_DTCM     the NPU cannot reach the arena
//   SMALL_ARENA       the NPU writes over the variable behind it
//   NO_WAIT           the scores are read before the NPU has written them
//   IRQ_NOT_ENABLED   the CPU waits for ever
//   WILD_POINTER      the CPU reads where there is no memory
//   LOCKUP            and its fault handler does so too
#include "board.h"
#include "vela_model.h"

#define NPU(offset) REGISTER(NPU_BASE + (offset))

enum { kStatus = 0x04, kCommand = 0x08, kReset = 0x0C, kStreamBase = 0x10, kStreamRoute = 0x1C };
enum { kStreamSize = 0x20, kConfig = 0x28, kRegionRoutes = 0x3C, kLimits = 0x40, kBases = 0x80 };
enum { kPmuControl = 0x180, kPmuEnable = 0x184, kPmuCounter = 0x300, kPmuEvent = 0x380 };
enum { kRunning = 1, kRun = 1, kClearIrq = 2, kReachedEnd = 0x20, kActiveCycles = 0x23 };
enum { kU55, kU65, kU85 };
enum { kImageBytes = 64, kClasses = 10 };

#ifdef SMALL_ARENA
#define ARENA_BYTES 512
#else
#define ARENA_BYTES 8192
#endif
#ifdef ARENA_IN_DTCM
#define ARENA_SECTION ".bss.arena"
#else
#define ARENA_SECTION ".isram"
#endif

extern const uint8_t model_file[];
extern const int8_t images[][kImageBytes], expected_scores[][kClasses];

static volatile int8_t cache[16384] __attribute__((aligned(16), section(".isram")));
static volatile int8_t arena[ARENA_BYTES] __attribute__((aligned(16), section(ARENA_SECTION)));
static volatile int finished;

void npu_handler(void) {
  NPU(kCommand) = kClearIrq;
  finished = 1;
}

static uint32_t product(void) { return NPU(kConfig) >> 28; }
static uint32_t pmu(uint32_t offset) { return product() == kU85 ? offset + 0x1000 : offset; }

// What Arm's driver sets: the limits of the bus, and which port each region is behind.
static void set_up_bus(void) {
  for (int i = 0; i < 4; ++i) {
    NPU(kLimits + 4 * i) = product() == kU55   ? 0x0F1F0000
                           : product() == kU65 ? 0x1F3F0001
                                               : i / 2 * 4;
  }
  if (product() == kU85) {
    NPU(0x50) = 0x20F0B;
    NPU(0x54) = 0x21F3F;
  }
  NPU(kStreamRoute) = 2;
  NPU(kRegionRoutes) = product() == kU55 ? 0x0013 : 0xFFDF;
}

static void start_npu(const struct VelaModel* model) {
  NPU(kReset) = 0;
  set_up_bus();
  NPU(kStreamBase) = (uint32_t)model->stream;
  NPU(kStreamSize) = model->stream_bytes;
  NPU(kBases) = (uint32_t)model->constants;
  NPU(kBases + 8) = (uint32_t)arena;
  NPU(kBases + 16) = (uint32_t)cache;
  NPU(pmu(kPmuEvent)) = kActiveCycles;
  NPU(pmu(kPmuEnable)) = 1;
  NPU(pmu(kPmuControl)) = 1;
  finished = 0;
  NPU(kCommand) = kRun;
}

__attribute__((noinline, unused)) static void wait_for_npu(void) {
#if defined WAIT_BY_POLLING
  while (NPU(kStatus) & kRunning) {
  }
#elif defined WAIT_BY_WFI
  // A masked interrupt still ends the sleep, and cannot slip in between the test and the WFI.
  __asm volatile("cpsid i");
  while (!finished) __asm volatile("wfi; cpsie i; isb; cpsid i");
  __asm volatile("cpsie i");
#else
  while (!finished) __asm volatile("wfe");
#endif
}

__attribute__((noinline)) static void read_scores(const volatile int8_t* output, int8_t* scores) {
#if defined WILD_POINTER || defined LOCKUP
  output = (const volatile int8_t*)0x0F000000;
#endif
  for (int i = 0; i < kClasses; ++i) scores[i] = output[i];
}

#ifdef LOCKUP
void fault_handler(void) { REGISTER(0x0F000000) = 0; }
#endif

// Returns whether the scores are the expected ones.
static int classify(const struct VelaModel* model, int digit) {
  for (int i = 0; i < kImageBytes; ++i) arena[model->input_offset + i] = images[digit][i];
  start_npu(model);
#ifndef NO_WAIT
  wait_for_npu();
#endif
  int8_t scores[kClasses];
  read_scores(arena + model->output_offset, scores);
#ifdef NO_WAIT
  wait_for_npu();
#endif
  int best = 0;
  int exact = (NPU(kStatus) & kReachedEnd) != 0;
  for (int i = 0; i < kClasses; ++i) {
    if (scores[i] > scores[best]) best = i;
    exact &= scores[i] == expected_scores[digit][i];
  }
  print("image ");
  print_number(digit);
  print(" is a ");
  print_number(best);
  print(exact ? ": exact, " : ": WRONG, ");
  print_number(NPU(pmu(kPmuCounter)));
  print(" NPU cycles\n");
  return exact;
}

int main(void) {
#ifdef TIMING_ADAPTERS
  // Most reads, writes and both; read and write latency; pulse on and off; bandwidth cap.
  static const uint32_t sram[] = {8, 8, 0, 32, 32, 3999, 1, 4000};
  static const uint32_t flash[] = {2, 0, 0, 64, 0, 320, 80, 50};
  for (int i = 0; i < 8; ++i) {
    REGISTER(AXI0_ADAPTER + 4 * i) = sram[i];
    REGISTER(AXI1_ADAPTER + 4 * i) = flash[i];
  }
#endif
#ifndef IRQ_NOT_ENABLED
  enable_irq(NPU_IRQ);
#endif
  struct VelaModel model;
  read_vela_model(model_file, &model);
  int wrong = 0;
  for (int digit = 0; digit < kClasses; ++digit) wrong += !classify(&model, digit);
  return wrong;
}
