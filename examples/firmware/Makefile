# Firmware that classifies ten digits on the NPU. It needs gcc-arm-none-eabi, and no C library.
#
#   make OUT=digits.elf [BOARD=310] [NPU=u65-256] [OPTIONS=-DNO_WAIT]
#
# digits.c lists the options. For BOARD=320, also give MODEL=FILE: the digits' model.tflite, as Vela
# compiles it for an Ethos-U85.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
BOARD ?= 300
NPU ?= $(if $(filter 320,$(BOARD)),u85-256,$(if $(filter 315,$(BOARD)),u65-256,u55-128))
DIGITS ?= $(HERE)../../conformance/golden/cases/digits
MODEL ?= $(DIGITS)/$(NPU).tflite
MAIN ?= $(HERE)digits.c $(HERE)vela_model.c $(HERE)data.S
OUT ?= digits.elf
CODE := $(if $(filter 300,$(BOARD)),0x10000000,0x11000000)

.PHONY: all
all:
	arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=soft -O1 -Wall -Wextra -Werror -ffreestanding \
	  -nostdlib -I$(HERE) -Wa,-I$(DIGITS) -DBOARD=$(BOARD) '-DMODEL="$(MODEL)"' $(OPTIONS) \
	  -Wl,--defsym=CODE_ADDRESS=$(CODE) -T $(HERE)board.ld $(HERE)board.c $(MAIN) -o '$(OUT)'
