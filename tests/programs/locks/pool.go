// Goroutines queue on a mutex and a channel, each on a thread of its own.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

func main() {
	var turn sync.Mutex
	var started sync.WaitGroup
	work := make(chan int)
	for i := 0; i < 4; i++ {
		started.Add(1)
		go func() {
			runtime.LockOSThread()
			started.Done()
			turn.Lock()
			<-work
		}()
	}
	started.Wait()
	fmt.Println("ready")
	time.Sleep(2 * time.Minute)
}
