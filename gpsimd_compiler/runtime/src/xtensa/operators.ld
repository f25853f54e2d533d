/* A static image for the instruction simulator, at its kCodeStart and kDataStart. */
ENTRY(gp_run_operator)

SECTIONS {
  /* Literals come first, because L32R only reaches backwards. */
  .text 0x10000 : { *(.literal .literal.* *.literal) *(.text .text.*) }
  .data 0x82000 : { *(.rodata .rodata.* .data .data.* .bss .bss.* COMMON) }
  /DISCARD/ : { *(.comment .note.*) }
}
