"""The example firmware and its planted bugs, on QEMU. NPUSIM_QEMU chooses another build of it."""

import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import npusim

pytestmark = pytest.mark.skipif(
    not (shutil.which("qemu-system-arm") and shutil.which("arm-none-eabi-gcc")),
    reason="needs the packages qemu-system-arm and gcc-arm-none-eabi",
)

# Copies the file that its command line ends with to "out", and exits with its length.
SEMIHOSTING = r"""
#include "board.h"
static int call(int operation, const void* block) {
  register int r0 __asm("r0") = operation;
  register const void* r1 __asm("r1") = block;
  __asm volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}
int main(void) {
  static char line[200], data[100];
  uint32_t asked[] = {(uint32_t)line, sizeof line};
  call(0x15, asked);
  print("uart, ");
  call(0x04, line);
  print("\n");
  uint32_t start = asked[1];
  while (line[start - 1] != ' ') --start;
  const int in = call(0x01, (uint32_t[]){(uint32_t)line + start, 1, asked[1] - start});
  const int length = sizeof data - call(0x06, (uint32_t[]){in, (uint32_t)data, sizeof data});
  call(0x05, (uint32_t[]){call(0x01, (uint32_t[]){(uint32_t)"out", 5, 3}), (uint32_t)data, length});
  return call(0x20, (uint32_t[]){0x20026, length});
}
"""

# Prints what the DWT, the PMU and SysTick count over 2,000 instructions.
COUNTERS = r"""
#include "board.h"
int main(void) {
  REGISTER(0xE0001000) = REGISTER(0xE0003E04) = 1;
  REGISTER(0xE0003C00) = 1U << 31;
  REGISTER(0xE000E014) = 0xFFFFFF;
  REGISTER(0xE000E010) = 5;
  __asm volatile("mov r0, #1000; 1: subs r0, #1; bne 1b" ::: "r0", "cc");
  const int counts[] = {REGISTER(0xE0001004), REGISTER(0xE000307C),
                        0xFFFFFF - REGISTER(0xE000E018)};
  for (int i = 0; i < 3; ++i) print_number(counts[i]), print(" ");
  return 0;
}
"""

# Its handler steps over a faulting instruction.
HANDLED_FAULT = r"""
#include "board.h"
__attribute__((naked)) void fault_handler(void) {
  __asm volatile("ldr r0, [sp, #24]; adds r0, #2; str r0, [sp, #24]; bx lr");
}
int main(void) {
  __asm volatile("udf #0");
  return 0;
}
"""

# Faults on the process stack, as a thread of an RTOS would.
THREAD = r"""
#include "board.h"
__attribute__((noinline)) void thread(void) { REGISTER(0x0F000000) = 1; }
int main(void) {
  __asm volatile("msr psp, %0; msr control, %1; isb" ::"r"(0x31001000), "r"(2));
  thread();
  return 0;
}
"""


@pytest.fixture(scope="module")
def elf(root, tmp_path_factory):
    @functools.cache
    def build(option="", source=None, **variables):
        folder = tmp_path_factory.mktemp("firmware")
        variables |= {"OUT": folder / "app.elf", "OPTIONS": option and f"-D{option}"}
        if source:
            variables["MAIN"] = folder / "main.c"
            variables["MAIN"].write_text(source)
        settings = [f"{name}={value}" for name, value in variables.items()]
        subprocess.run(["make", "-sf", root / "examples/firmware/Makefile", *settings], check=True)
        return variables["OUT"]

    return build


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("board", "name", "option", "system"),
    [
        (300, "u55-128", "", "no-adapter"),
        (300, "u55-32", "WAIT_BY_POLLING", "no-adapter"),
        (300, "u55-128", "TIMING_ADAPTERS", "u55-high-end"),
        (310, "u55-256", "WAIT_BY_WFI", "no-adapter"),
        (315, "u65-512", "", "no-adapter"),
    ],
)
def test_the_example_is_exact_and_counts_what_run_does(elf, cases, board, name, option, system):
    image = elf(option, BOARD=board, NPU=name)
    result = npusim.firmware(image, board=f"corstone-{board}", npu=name, sanitize=True)
    cycles = npusim.run(cases / f"digits/{name}.tflite", system=system).cycles
    lines = [f"image {digit} is a {digit}: exact, {cycles} NPU cycles" for digit in range(10)]
    assert result.output.splitlines() == [*lines, "Application exit code: 0."]
    assert (result.passed, result.ending, result.cycles) == (True, "stopped", 10 * cycles)
    assert 10 * cycles < result.cpu_cycles < 10 * cycles + 20_000


def test_the_example_runs_on_the_corstone_320(elf, cases):
    pytest.importorskip("ethosu.vela")
    target = "--accelerator-config=ethos-u85-256", "--system-config=Ethos_U85_SYS_DRAM_Mid"
    memory = "--config=Arm/vela.ini", "--memory-mode=Dedicated_Sram"
    subprocess.run(["vela", cases / "digits/model.tflite", *target, *memory], check=True)
    model = Path("output/model_vela.tflite").absolute()
    result = npusim.firmware(elf(BOARD=320, MODEL=model), board="corstone-320", sanitize=True)
    assert (result.passed, result.output.count(": exact")) == (True, 10)
    assert result.cycles == 10 * npusim.run(model, system="no-adapter").cycles


def test_twenty_runs_are_identical(elf):
    results = [npusim.firmware(elf()) for _ in range(20)]
    assert results[0].passed
    assert all(result == results[0] for result in results)


def test_the_command_writes_its_files_and_the_trace_replays(elf, command, cases):
    done = command(
        *("firmware", elf(), "--board", "corstone-300", "--npu", "ethos-u55-128"),
        *("--load", f"{cases}/digits/model.tflite@0x90000000", "--dump", "copy@0x90000000,100"),
        *("--record", "a.trace", "--report", "a.json", "--html", "a.html", "--timeline", "t.json"),
    )
    ours = npusim.firmware(elf())
    assert (done.returncode, done.stdout) == (0, ours.output)
    assert Path("copy").read_bytes() == (cases / "digits/model.tflite").read_bytes()[:100]
    report = json.loads(Path("a.json").read_text())
    assert report == ours.report
    assert report.keys() > npusim.run(cases / "digits/u55-128.tflite").report.keys() - {"layers"}
    assert {row["stream"] for row in report["operations"]} == set(range(10))
    assert "app.elf" in Path("a.html").read_text()
    for mode in ("timed", "fast"):
        replay = npusim.replay("a.trace", mode=mode, sanitize=True)
        assert replay
        assert replay.report["operations_compared"] == len(report["operations"])


def test_fast_mode_and_a_hex_file_give_the_same_scores(elf):
    subprocess.run(["arm-none-eabi-objcopy", "-O", "ihex", elf(), "app.hex"], check=True)
    result = npusim.firmware("app.hex", mode="fast")
    assert (result.passed, result.cycles, result.output.count("exact, 0 NPU")) == (True, None, 10)


@pytest.mark.parametrize(
    ("bug", "code", "diagnosis"),
    [
        ("ARENA_IN_DTCM", 3, r"bus error .* arena 'arena' at 0x3\w+ is in DTCM, which the NPU can"),
        ("SMALL_ARENA", 1, r"out-of-bounds: .* past the 512 bytes of 'arena'.* of 'cache'"),
        ("NO_WAIT", 1, r"missing-wait: the CPU at \w+ \(read_scores\+\w+\) reads the OFM"),
        ("IRQ_NOT_ENABLED", 3, r"in WFE at \w+ \(wait_for_npu.* IRQ 56, which .* not enabled"),
        ("WILD_POINTER", 3, r"HardFault at \w+ \(read_scores\+\w+\): .* address 0xf000000"),
        ("LOCKUP", 3, r"locked up at \w+ \(fault_handler.* after .*read_scores"),
    ],
)
def test_each_planted_bug_is_named(elf, command, bug, code, diagnosis):
    limit = ["--cpu-cycle-limit", 100_000]
    done = command("firmware", elf(bug), "--sanitize", *limit, "--report", "a.json")
    assert done.returncode == code
    assert re.search(diagnosis, done.stderr)
    assert not json.loads(Path("a.json").read_text())["passed"]


def test_firmware_that_does_not_wait_reads_stale_scores(elf):
    result = npusim.firmware(elf("NO_WAIT"))
    assert (result.passed, result.exit_code, result.output.count("WRONG")) == (False, 10, 10)


def test_a_time_out_says_what_the_firmware_waits_for(elf):
    running = npusim.firmware(elf("WAIT_BY_WFI"), cpu_cycle_limit=4000, record="a.trace")
    assert re.search(r"asleep in WFI .*wait_for_npu.* still running stream 0", running.fault)
    assert running.report["fault"] is None
    assert npusim.firmware(elf("IRQ_NOT_ENABLED"), timeout=0.1).ending == "timed-out"
    assert npusim.firmware(elf(), stop_at="image 2").output.endswith("cycles\nimage 2")


def test_a_fault_ends_the_run_unless_it_is_handled(elf):
    assert npusim.firmware(elf("WILD_POINTER")).ending == "cpu-fault"
    assert re.search(r"just after \w+ \(thread\)", npusim.firmware(elf(source=THREAD)).fault)
    handled = npusim.firmware(elf(source=HANDLED_FAULT))
    assert handled.passed
    assert re.search(r"\(main.*undefined.*went on", handled.notes[0])


def test_the_cycle_counters_count_instructions(elf):
    counts = npusim.firmware(elf(source=COUNTERS)).output.split()[:3]
    assert [int(count) for count in counts] == pytest.approx([2048] * 3, abs=30)


def test_semihosting_is_off_unless_asked_for(elf, command):
    image = elf(source=SEMIHOSTING)
    Path("in,1").write_text("seven b")
    refused = command("firmware", image, "--cpu-cycle-limit", 1000)
    assert refused.returncode == 3
    assert "calls semihosting, which is off without --semihosting" in refused.stderr
    done = command("firmware", image, "--", "-x", "a b", "in,1")
    assert (done.returncode, done.stdout) == (1, 'uart, app.elf -x "a b" in,1\n')
    assert "exit code 7" in done.stderr
    assert Path("out").read_text() == "seven b"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--load", "data@0x70000000"], "overlap a segment of"),
        (["--load", "data@0x21000000", "--load", "data@0x31000001"], "overlap data"),
        (["--load", "data@0xF0000000"], "no memory at 0xf0000000"),
        (["--load", "data"], "FILE@ADDRESS"),
        (["--dump", "out@0x211FFFFF,2"], "1 bytes past"),
        (["--load", "data@0x21000000", "--dump", "data@0x21000000,2"], "data"),
        (["--board", "corstone-320", "--npu", "u55-128"], "takes an ethos-u85"),
        (["--board", "mps9"], "unknown board"),
        (["data"], "not expected"),
        (["--timeout", "nan"], "seconds"),
    ],
)
def test_bad_input_is_refused(elf, command, flags, cause):
    Path("data").write_bytes(b"1234")
    done = command("firmware", elf(), *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert Path("data").read_bytes() == b"1234"


def script(name, text):
    Path(name).write_text(text)
    Path(name).chmod(0o755)
    return f"./{name}"


def test_a_qemu_that_is_missing_or_does_not_fit_is_named(elf, monkeypatch):
    monkeypatch.setenv("NPUSIM_QEMU", "./absent")
    with pytest.raises(npusim.Error, match="apt-get install qemu-system-arm"):
        npusim.firmware(elf())
    # It loads the shim as QEMU does, and exports none of QEMU's functions.
    mock = f"""#!{sys.executable}
import ctypes, sys
if sys.argv[1] == "-version": sys.exit("Mock 1.0")
ctypes.CDLL(sys.argv[sys.argv.index("-plugin") + 1].split(",")[0]).qemu_plugin_install(0, 0, 0, 0)
"""
    monkeypatch.setenv("NPUSIM_QEMU", script("mock", mock))
    with pytest.raises(npusim.Error, match=r"mock \(Mock 1.0\) does not fit.* async_run_on_cpu"):
        npusim.firmware(elf())


def started(image):
    """A command that has printed its first line and waits for ever, and the id of its QEMU."""
    arguments = ["FVP_Corstone_SSE-300_Ethos-U55", "-C", "cpu0.semihosting-enable=1", image]
    process = subprocess.Popen(["npusim", "fvp", *arguments], stdout=subprocess.PIPE)
    process.stdout.readline()
    return process, int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_qemu_opens_no_port_and_ends_with_npusim(elf):
    process, qemu = started(elf())
    with process:
        try:
            links = [os.readlink(path) for path in Path(f"/proc/{qemu}/fd").iterdir()]
        finally:
            process.kill()
    assert sum(link.startswith("socket:") for link in links) == 1  # the shim's end of the pair
    deadline = time.monotonic() + 10
    while is_running(qemu) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(qemu)


@pytest.mark.parametrize("attempt", range(5))  # the signal races with the CPU's events
def test_a_qemu_that_is_told_to_end_is_no_pass(elf, attempt):
    process, qemu = started(elf())
    with process:
        os.kill(qemu, signal.SIGTERM)
        assert process.wait(30) == 2


@pytest.fixture
def fvp(command):
    assert command("fvp-links", "my fvp's").returncode == 0

    def run(*arguments, name="FVP_Corstone_SSE-300_Ethos-U55"):
        words = [f"my fvp's/{name}", *map(str, arguments)]
        return subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    return run


def parameters(*settings):
    return [word for setting in settings for word in ("-C", setting)]


EXECUTORCH = parameters(
    "ethosu.num_macs=128",
    "mps3_board.visualisation.disable-visualisation=1",
    "mps3_board.telnetterminal0.start_telnet=0",
    "mps3_board.uart0.out_file='-'",
    "mps3_board.uart0.shutdown_on_eot=1",
    "ethosu.extra_args='--fast'",
)


def test_a_launcher_takes_the_flags_of_executorch_and_the_kit(fvp, elf):
    Path("data").write_bytes(b"1234")
    files = ["--data", "data@0x90000000", "--dump", "cpu0=copy@Memory:0x90000000,4"]
    done = fvp(
        *EXECUTORCH, "-C", "board.made_up=1", "-a", elf(), *files, "--timelimit", 60, "--stat"
    )
    assert (done.returncode, done.stdout.count(": exact")) == (0, 10)
    assert "not Arm's FVP" in done.stdout
    assert "board.made_up is unknown" in done.stdout
    assert "npusim: cycles: " in done.stdout
    assert not re.search("^(E|F|Info: Simulation is stopping)", done.stdout, re.M)
    assert Path("copy").read_bytes() == b"1234"


def test_a_launcher_ends_as_the_fvp_does(fvp, elf):
    Path("settings").write_text("# UART\r\nmps4_board.uart0.out_file = log  # (string)\r\n")
    flags = ["-f", "settings", "--simlimit", 0.01, elf(BOARD=315, NPU="u65-512")]
    macs = parameters("mps4_board.subsystem.ethosu.num_macs=512")
    done = fvp(*macs, *flags, name="VHT_Corstone_SSE-315")
    assert (done.returncode, Path("log").read_text().count(": exact")) == (0, 10)
    assert done.stdout.endswith("Simulated time has been exceeded.\n")

    stuck = fvp(*EXECUTORCH, "--timelimit", 600, elf("WILD_POINTER"))
    assert stuck.returncode == 3
    assert "\nInfo: Simulation is stopping. Reason: CPU time has been exceeded." in stuck.stdout

    Path("work").mkdir()
    Path("work/in").write_text("12345")
    settings = "enable=1", "stack_base=0", "cwd=work", "cmd_line='runner -i in'"
    semihosting = parameters(*(f"cpu0.semihosting-{setting}" for setting in settings))
    assert fvp(*semihosting, elf(source=SEMIHOSTING)).returncode == 5
    assert Path("work/out").read_text() == "12345"


def test_a_launcher_refuses_what_would_change_results(fvp, elf, command):
    for setting in ("cpu0.CFGPACBTI=1", "cpu0.cpi_mul=2", "ethosu.num_macs=100"):
        done = fvp("-C", setting, elf())
        assert done.returncode == 2
        assert setting.partition("=")[0] in done.stdout
    assert fvp("-C", f"mps3_board.uart0.out_file={elf()}", elf()).returncode == 2
    assert "--iris-server" in fvp("--iris-server", elf()).stdout
    version = fvp("--version").stdout
    assert version.startswith("This is npusim, not Arm's")
    assert re.search(r"\d+\.\d+\.\d+", version)[0].startswith("11.")

    assert command("fvp-links", "my fvp's").returncode == 0
    script("FVP_Corstone_SSE-310", "the real one")
    assert command("fvp-links", ".").returncode == 2
    assert [path.read_text() for path in Path().glob("FVP_*")] == ["the real one"]
