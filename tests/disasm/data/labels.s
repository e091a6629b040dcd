# What compilers do not write: twin labels, zeros, data among code, and a cut last instruction.
	.text
	r1 = 1
	goto +3
	.globl a, b
	.type b, @function
b:
a:
	r1 = 2
	.zero 24
	goto +0
label:
	goto -4
	goto -100
	gotol +10000
	goto far
	.type table, @object
table:
	.quad 0x1122334455667788
	.ascii "ABC"
	.size table, 11
odd:
	.zero 5
after:
	r1 = outside + 8 ll
	call function
	call after
	r1 = inside ll
	.zero 8
	.quad outside
	.long inside, 0
	exit
	.byte 1, 2, 3

	.section zeros, "ax"
	.zero 19
	.byte 1, 0, 0, 0, 0
far:
	exit
	.zero 16
	.byte 0x18, 1, 0, 0, 0, 0, 0, 0

	.section empty, "ax"
	.data
	.quad 0
inside:
	.quad 1
