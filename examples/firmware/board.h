// The little of a Corstone board that the example needs. BOARD is 300, 310, 315 or 320.
#pragma once

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t*)(address))

#if BOARD == 300
#define NPU_BASE 0x58102000
#define NPU_IRQ 56
#else
#define NPU_BASE 0x50004000
#define NPU_IRQ 16
#endif

#if BOARD <= 310
#define UART_BASE 0x59303000
#define AXI0_ADAPTER 0x58103000  // the Corstone-310 has none
#define AXI1_ADAPTER 0x58103200
#else
#define UART_BASE 0x58203000
#define AXI0_ADAPTER 0x50006000
#define AXI1_ADAPTER 0x50006800
#endif

void print(const char* text);
void print_number(int32_t value);
void enable_irq(int irq);

// The program defines the first, and may define the others.
int main(void);
void npu_handler(void);
void fault_handler(void);
