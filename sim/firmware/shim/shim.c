// SPDX-License-Identifier: MIT
//
// A plugin for `qemu-system-arm -M mps3-an547` that lays its host's memories and devices over the
// board's. It runs inside a GPL program, so it holds nothing else of the host and has a licence of
// its own.
//
// Most of the functions below are QEMU's internals. They are looked up by name, so that a build
// which lacks one is refused. QEMU's structures are zeroed blocks, larger than any version needs.
// With -icount, every callback after the set-up runs on the CPU's thread.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol.h"

#define QEMU_FUNCTIONS(F)                                                                         \
  F(void, async_run_on_cpu, (void*, void (*)(void*, void*), void*))                               \
  F(void, cpu_dump_state, (void*, FILE*, int))                                                    \
  F(void, cpu_interrupt, (void*, int))                                                            \
  F(int, cpu_memory_rw_debug, (void*, uint64_t, void*, size_t, bool))                             \
  F(void, memory_region_add_subregion_overlap, (void*, uint64_t, void*, int))                     \
  F(void, memory_region_init_alias, (void*, void*, const char*, void*, uint64_t, uint64_t))       \
  F(void, memory_region_init_io, (void*, void*, const void*, void*, const char*, uint64_t))       \
  F(void, memory_region_init_ram_ptr, (void*, void*, const char*, uint64_t, void*))               \
  F(void*, object_property_get_link, (void*, const char*, void**))                                \
  F(bool, object_property_set_uint, (void*, const char*, uint64_t, void**))                       \
  F(void*, object_resolve_path, (const char*, bool*))                                             \
  F(void*, qdev_get_gpio_in, (void*, int))                                                        \
  F(void, qemu_add_machine_init_done_notifier, (void*))                                           \
  F(int64_t, qemu_clock_get_ns, (int))                                                            \
  F(void*, qemu_plugin_insn_haddr, (const void*))                                                 \
  F(size_t, qemu_plugin_insn_size, (const void*))                                                 \
  F(uint64_t, qemu_plugin_insn_vaddr, (const void*))                                              \
  F(bool, qemu_plugin_mem_is_store, (uint32_t))                                                   \
  F(unsigned, qemu_plugin_mem_size_shift, (uint32_t))                                             \
  F(void, qemu_plugin_register_vcpu_insn_exec_cb, (void*, void (*)(unsigned, void*), int, void*)) \
  F(void, qemu_plugin_register_vcpu_mem_cb,                                                       \
    (void*, void (*)(unsigned, uint32_t, uint64_t, void*), int, int, void*))                      \
  F(void, qemu_plugin_register_vcpu_tb_trans_cb, (uint64_t, void (*)(uint64_t, void*)))           \
  F(void*, qemu_plugin_tb_get_insn, (const void*, size_t))                                        \
  F(size_t, qemu_plugin_tb_n_insns, (const void*))                                                \
  F(void, qemu_set_irq, (void*, int))                                                             \
  F(void, timer_init_full, (void*, void*, int, int, int, void (*)(void*), void*))                 \
  F(void, timer_mod_ns, (void*, int64_t))

#define DECLARE(result, name, parameters) static result(*name) parameters;
QEMU_FUNCTIONS(DECLARE)

// QEMU's values.
enum { kVirtualClock = 1, kWakeCpu = 0x4, kHaltCpu = 0x20 };
enum { kNoRegisters = 0, kReadsRegisters = 1, kLoadsAndStores = 3 };

enum { kStructureBytes = 4096, kRecentAccesses = 4096, kAboveTheBoard = 100 };

static int host_socket = -1;
static struct ShimSetup setup;
static void* cpu;
static void* irq;
static void* timer;
static uint32_t flags;       // of the last reply
static uint32_t last_block;  // the address of the instructions that ran last
static bool halted;          // by us, at a WFE
static struct ShimEvent held_read;
static uint64_t recent_accesses[kRecentAccesses];

static void give_up(const char* cause) {
  fprintf(stderr, "%s\n", cause);
  _exit(1);
}

static void* new_structure(void) {
  void* block = calloc(1, kStructureBytes);
  if (block == NULL) give_up("the shim is out of memory");
  return block;
}

static void send_packet(const void* packet, size_t bytes) {
  while (send(host_socket, packet, bytes, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) _exit(1);
  }
}

static void receive_packet(void* packet, size_t bytes) {
  ssize_t received;
  do {
    received = recv(host_socket, packet, bytes, 0);
  } while (received < 0 && errno == EINTR);
  if (received != (ssize_t)bytes) _exit(1);
}

static void send_registers(void) {
  char text[kShimMaxText] = "";
  FILE* file = fmemopen(text, sizeof text - 1, "w");
  if (file == NULL) give_up("the shim is out of memory");
  cpu_dump_state(cpu, file, 0);
  fclose(file);
  send_packet(text, strlen(text) + 1);
}

static struct ShimReply ask_host(struct ShimEvent event) {
  send_packet(&event, sizeof event);
  for (;;) {
    struct ShimReply reply;
    receive_packet(&reply, sizeof reply);
    if (reply.action == kShimSendRegisters) {
      send_registers();
    } else if (reply.action == kShimSendWord) {
      uint32_t word = 0;
      cpu_memory_rw_debug(cpu, reply.value, &word, sizeof word, false);
      send_packet(&word, sizeof word);
    } else {
      if (reply.flags & ~flags & kShimWatchMemory) {
        memset(recent_accesses, 0, sizeof recent_accesses);
      }
      flags = reply.flags;
      return reply;
    }
  }
}

// QEMU allows the clock and interrupts only between instructions and in accesses to devices.
static uint32_t ask_host_with_time(struct ShimEvent event) {
  event.nanoseconds = qemu_clock_get_ns(kVirtualClock);
  const struct ShimReply reply = ask_host(event);
  qemu_set_irq(irq, (flags & kShimIrq) != 0);
  timer_mod_ns(timer, reply.tick_nanoseconds);
  return reply.value;
}

static uint64_t read_device(void* region, uint64_t offset, unsigned bytes) {
  const uint32_t address = ((struct ShimRegion*)region)->address + (uint32_t)offset;
  if (!(flags & kShimValueHolds) || held_read.address != address || held_read.bytes != bytes) {
    held_read = (struct ShimEvent){.kind = kShimRead, .address = address, .bytes = bytes};
    held_read.value = ask_host_with_time(held_read);
  }
  return held_read.value;
}

static void write_device(void* region, uint64_t offset, uint64_t value, unsigned bytes) {
  const uint32_t address = ((struct ShimRegion*)region)->address + (uint32_t)offset;
  ask_host_with_time((struct ShimEvent){
      .kind = kShimWrite, .address = address, .bytes = bytes, .value = (uint32_t)value});
}

static void on_tick(void* unused) {
  ask_host_with_time((struct ShimEvent){.kind = kShimTick});
  if (halted) cpu_interrupt(cpu, kWakeCpu);
  halted = false;
}

static void halt(void* unused_cpu, void* unused) {
  if (!(flags & kShimSleepAtWfe)) return;
  halted = true;
  cpu_interrupt(cpu, kHaltCpu);
}

static void on_wfe(unsigned unused_index, void* unused) {
  if (flags & kShimSleepAtWfe) async_run_on_cpu(cpu, halt, NULL);
}

static void on_block(unsigned unused_index, void* address) {
  last_block = (uint32_t)(uintptr_t)address;
}

static void on_fault_handler(unsigned unused_index, void* unused) {
  if (!(flags & kShimWatchFaults)) return;
  ask_host((struct ShimEvent){.kind = kShimFaultHandler, .value = last_block});
}

static void on_access(unsigned unused_index, uint32_t info, uint64_t address, void* instruction) {
  if (!(flags & kShimWatchMemory)) return;
  const struct ShimEvent event = {.kind = qemu_plugin_mem_is_store(info) ? kShimStore : kShimLoad,
                                  .address = (uint32_t)address,
                                  .bytes = 1U << qemu_plugin_mem_size_shift(info),
                                  .value = (uint32_t)(uintptr_t)instruction};
  const uint64_t key = (uint64_t)(event.kind << 8 | event.bytes) << 32 | event.address;
  uint64_t* recent = &recent_accesses[(2 * event.address + event.kind) % kRecentAccesses];
  if (*recent == key) return;
  *recent = key;
  ask_host(event);
}

static bool is_wfe(const void* instruction) {
  const void* code = qemu_plugin_insn_haddr(instruction);
  if (code == NULL) return false;
  return qemu_plugin_insn_size(instruction) == 2 ? memcmp(code, "\x20\xBF", 2) == 0
                                                 : memcmp(code, "\xAF\xF3\x02\x80", 4) == 0;
}

// An exception starts a block of instructions, and a WFE ends one.
static void on_translation(uint64_t unused_id, void* block) {
  const size_t count = qemu_plugin_tb_n_insns(block);
  if (count == 0) return;
  void* first = qemu_plugin_tb_get_insn(block, 0);
  const uintptr_t address = qemu_plugin_insn_vaddr(first);
  bool handles_faults = false;
  for (int i = 0; i < kShimFaultHandlers; ++i) handles_faults |= address == setup.fault_handlers[i];
  qemu_plugin_register_vcpu_insn_exec_cb(first, handles_faults ? on_fault_handler : on_block,
                                         handles_faults ? kReadsRegisters : kNoRegisters,
                                         (void*)address);
  void* last = qemu_plugin_tb_get_insn(block, count - 1);
  if (is_wfe(last)) qemu_plugin_register_vcpu_insn_exec_cb(last, on_wfe, kNoRegisters, NULL);
  for (size_t i = 0; setup.may_watch_memory && i < count; ++i) {
    void* instruction = qemu_plugin_tb_get_insn(block, i);
    qemu_plugin_register_vcpu_mem_cb(instruction, on_access, kNoRegisters, kLoadsAndStores,
                                     (void*)(uintptr_t)qemu_plugin_insn_vaddr(instruction));
  }
}

static void lay_regions(void* bus) {
  // The start of QEMU's MemoryRegionOps.
  static const struct {
    uint64_t (*read)(void*, uint64_t, unsigned);
    void (*write)(void*, uint64_t, uint64_t, unsigned);
    char rest[kStructureBytes];
  } device = {read_device, write_device, {0}};

  void* bytes =
      mmap(NULL, setup.memory_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, setup.memory_file, 0);
  if (bytes == MAP_FAILED) give_up("the shim cannot map the board's memory");
  // One block behind all aliases, so that QEMU notices when code is overwritten through any.
  void* ram = new_structure();
  memory_region_init_ram_ptr(ram, NULL, "shim-memory", setup.memory_bytes, bytes);
  for (uint32_t i = 0; i < setup.region_count; ++i) {
    struct ShimRegion* region = &setup.regions[i];
    void* laid = new_structure();
    if (region->kind == kShimRam || region->kind == kShimMirror) {
      memory_region_init_alias(laid, NULL, "shim-alias", region->kind == kShimRam ? ram : bus,
                               region->source, region->bytes);
    } else {
      memory_region_init_io(laid, NULL, region->kind == kShimDevice ? &device : NULL, region,
                            "shim-device", region->bytes);
    }
    memory_region_add_subregion_overlap(bus, region->address, laid, kAboveTheBoard + (int)i);
  }
}

static void on_machine_built(void* unused_notifier, void* unused) {
  void* core = object_resolve_path("/machine/iotkit/cluster0/armv7m0", NULL);
  cpu = object_resolve_path("/machine/iotkit/cluster0/armv7m0/cpu", NULL);
  if (core == NULL || cpu == NULL) give_up("its board has no /machine/iotkit/cluster0/armv7m0/cpu");
  void* bus = object_property_get_link(cpu, "memory", NULL);
  if (bus == NULL) give_up("its CPU lacks the property 'memory'");
  if (!object_property_set_uint(cpu, "init-svtor", setup.vector_table, NULL)) {
    give_up("its CPU lacks the property 'init-svtor'");
  }
  lay_regions(bus);
  irq = qdev_get_gpio_in(core, (int)setup.irq);
  timer = new_structure();
  timer_init_full(timer, NULL, kVirtualClock, 1, 0, on_tick, NULL);
  ask_host_with_time((struct ShimEvent){.kind = kShimReady});
}

int qemu_plugin_version = 1;

// QEMU 9.0 brought scoreboards, and stopped accepting version 1.
__attribute__((constructor)) static void choose_version(void) {
  if (dlsym(RTLD_DEFAULT, "qemu_plugin_scoreboard_new") != NULL) qemu_plugin_version = 2;
}

int qemu_plugin_install(uint64_t id, const void* unused_info, int argc, char** argv) {
  // QEMU's Notifier: a function and a list's links.
  static struct {
    void (*notify)(void*, void*);
    void* links[8];
  } machine_built = {on_machine_built, {NULL}};

#define LOOK_UP(result, name, parameters)      \
  *(void**)&name = dlsym(RTLD_DEFAULT, #name); \
  if (name == NULL) give_up("it does not export the function " #name);
  QEMU_FUNCTIONS(LOOK_UP)

  if (argc != 1 || sscanf(argv[0], "socket=%d", &host_socket) != 1) {
    give_up("the shim needs socket=DESCRIPTOR");
  }
  receive_packet(&setup, sizeof setup);
  qemu_add_machine_init_done_notifier(&machine_built);
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  return 0;
}
