package main

import "syscall"

var sink uint

func leaf(step uint) {
	sink = sink*step + sink/step // in leaf
}

func middle(step uint) {
	leaf(step) // in middle
}

// It has no frame, so frame pointers alone would skip its caller.
//
//go:noinline
func outer(step uint) {
	for {
		middle(step) // in outer
	}
}

//go:noinline
func caller(step uint) {
	syscall.Write(1, []byte("ready\n"))
	outer(step) // in caller
}

func main() {
	caller(7) // in main
}
