# One function with one inlined call, and its table as the linkers of Go 1.16 and 1.17 write it.
# Debian has no such compiler.
	.text
	.globl _start
	.type _start, @function
_start:	.fill 8, 1, 0x90
end:	.size _start, 8

	.section .gopclntab, "a"
	.balign 8
table:	.byte 0xfa, 0xff, 0xff, 0xff, 0, 0, 1, 8
	.quad 1, 1  # functions, files
	.quad names - table, units - table, files - table, series - table, list - table
names:	.asciz "main.outer"
leaf:	.asciz "main.leaf"
units:	.long 0
files:	.asciz "a.go"
# Pairs of twice the increase in a value, which begins at -1, and the bytes for which it holds.
series:	.byte 0
sizes:	.byte 50, 8, 0
file:	.byte 2, 8, 0
lines:	.byte 8, 4, 12, 4, 0
calls:	.byte 2, 4, 1, 4, 0
	.balign 8
list:	.quad _start, record - list, end
record:	.quad _start
	.long 0, 0, 0  # name, arguments, return after a deferred call
	.long sizes - series, file - series, lines - series
	.long 3, 0  # further series, first file
	.byte 0, 0, 0, 4  # role, flags, padding, pointers
	.long 0, 0, calls - series
	.quad 0, 0, 0, tree
tree:	.long 0, 0, 9, leaf - names, 4  # parent, file, line, callee, offset of the call
