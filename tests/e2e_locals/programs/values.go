// Go's own types, in a goroutine that is parked and in one that is in a system call.
package main

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
)

type job struct {
	id   int
	name string
}

var kept *int

//go:noinline
func parked(j *job, title string, numbers []int32, started chan bool) {
	escaped := 31
	kept = &escaped
	started <- true
	<-started
	fmt.Println(j.id, len(title), title[0], numbers[len(numbers)-1], cap(numbers), escaped)
}

//go:noinline
func reads(fd int, label string) {
	syscall.Read(fd, make([]byte, 1))
	fmt.Println(fd, label)
}

func main() {
	runtime.GOMAXPROCS(1)
	started := make(chan bool, 0)
	go parked(&job{9, "backup"}, strings.ToUpper("title"), []int32{1, -2, 3}, started)
	<-started
	runtime.Gosched()
	fmt.Println("ready")
	reads(0, "input")
}
