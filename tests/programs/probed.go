// Calls `descend` 200 times, on a stack that has to grow on the way.
package main

//go:noinline
func descend(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 1 {
		return 0
	}
	return descend(depth-1) + room[depth%7]
}

func main() {
	done := make(chan int)
	go func() { done <- descend(200) }()
	<-done
}
