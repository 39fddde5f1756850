/* The table of embedded files, as payload.h declares it. The Makefile lists them in FILES. */

        .macro embed path
        .section .rodata.payload, "a"
1:      .asciz "\path"
2:      .incbin "\path\().zst"
3:      .section .data.rel.ro.payload, "aw"
        .quad 1b, 2b, 3b - 2b
        .endm

        .section .data.rel.ro.payload, "aw"
        .balign 8
        .globl payload
        .hidden payload
payload:
        .irp path, FILES
        embed \path
        .endr
        .quad 0, 0, 0

        .section .note.GNU-stack, "", %progbits
