/* Secure addresses, in memories that every Corstone board has. */
MEMORY {
  CODE (rx) : ORIGIN = CODE_ADDRESS, LENGTH = 32K
  DTCM (rw) : ORIGIN = 0x30000000, LENGTH = 32K
  ISRAM (rw) : ORIGIN = 0x31000000, LENGTH = 2M
  DDR (r) : ORIGIN = 0x70000000, LENGTH = 256M
}

ENTRY(reset_handler)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > CODE
  .model : { *(.model) } > DDR
  .isram (NOLOAD) : { *(.isram) } > ISRAM
  .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss*) . = ALIGN(4); bss_end = .; } > DTCM
  .data : { *(.data*) } > DTCM
  ASSERT(SIZEOF(.data) == 0, "board.c copies no initial values")
  stack_top = ORIGIN(DTCM) + LENGTH(DTCM);
}
