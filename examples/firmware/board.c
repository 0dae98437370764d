#include "board.h"

extern uint32_t bss_start[], bss_end[], stack_top[];

enum { kUartData = 0, kUartState = 4, kUartControl = 8, kEndOfTransmission = 4 };

static void send(char letter) {
  while (REGISTER(UART_BASE + kUartState) & 1) {
  }
  REGISTER(UART_BASE + kUartData) = letter;
}

void print(const char* text) {
  while (*text != '\0') send(*text++);
}

static void print_digits(uint32_t value) {
  if (value >= 10) print_digits(value / 10);
  send('0' + value % 10);
}

void print_number(int32_t value) {
  if (value < 0) send('-');
  print_digits(value < 0 ? -(uint32_t)value : (uint32_t)value);
}

void enable_irq(int irq) { REGISTER(0xE000E100 + irq / 32 * 4) = 1U << irq % 32; }

__attribute__((weak)) void npu_handler(void) {}

__attribute__((weak)) void fault_handler(void) {
  for (;;) {
  }
}

void reset_handler(void) {
  for (volatile uint32_t* word = bss_start; word != bss_end; ++word) *word = 0;
  REGISTER(UART_BASE + kUartControl) = 1;
  const int code = main();
  // As Arm's platform code ends.
  print("Application exit code: ");
  print_number(code);
  print(".\n");
  send(kEndOfTransmission);
  for (;;) __asm volatile("wfi");
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    [0] = (void (*)(void))stack_top,
    [1] = reset_handler,
    [2 ... 15] = fault_handler,
    [16 + NPU_IRQ] = npu_handler,
};
