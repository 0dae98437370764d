// SPDX-License-Identifier: MIT
//
// The packets between the shim and the program that started QEMU, its host. The host sends one
// ShimSetup. From then on the shim sends a ShimEvent, and the CPU stands still until the ShimReply.
#pragma once

#include <stdint.h>

enum { kShimMaxRegions = 32, kShimFaultHandlers = 5, kShimMaxText = 4096 };

enum ShimRegionKind {
  kShimRam,     // the shared memory, from the offset `source`
  kShimDevice,  // each access is an event
  kShimMirror,  // whatever QEMU has at the address `source`
  kShimHole,    // each access is a bus fault
};

struct ShimRegion {
  uint32_t kind;
  uint32_t address;
  uint32_t bytes;
  uint32_t source;
};

struct ShimSetup {
  uint64_t memory_bytes;
  int32_t memory_file;
  uint32_t vector_table;
  uint32_t irq;
  uint32_t fault_handlers[kShimFaultHandlers];
  uint32_t may_watch_memory;  // which slows the CPU down
  uint32_t region_count;
  struct ShimRegion regions[kShimMaxRegions];  // each covers those before it
};

enum ShimEventKind {
  kShimReady,
  kShimTick,  // the time that the last reply asked for has come
  kShimRead,
  kShimWrite,
  // These three have no time, and only the watch flags of their replies count.
  kShimFaultHandler,  // `value` is the address of the block of instructions that ran before
  kShimLoad,          // `value` is the address of the instruction
  kShimStore,
};

struct ShimEvent {
  int64_t nanoseconds;
  uint32_t kind;
  uint32_t address;
  uint32_t bytes;
  uint32_t value;
};

enum ShimAction {
  kShimResume,
  // The shim answers each of these with one packet, and waits for another reply.
  kShimSendWord,       // the four bytes at the address `value`, as the CPU sees them
  kShimSendRegisters,  // QEMU's text
};

enum ShimFlag {
  kShimIrq = 1,
  kShimValueHolds = 2,  // the same read gives the same value until the next event
  kShimSleepAtWfe = 4,  // until an interrupt or the next tick; QEMU by itself spins
  kShimWatchFaults = 8,
  kShimWatchMemory = 16,  // an access that was reported lately is left out
};

struct ShimReply {
  int64_t tick_nanoseconds;
  uint32_t action;
  uint32_t value;
  uint32_t flags;
  uint32_t unused;
};
