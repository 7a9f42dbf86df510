package a

type pipe chan int // want "channel"

func concurrent(p pipe) { // want "channel"
	go func() {}() // want "goroutine runs"
	<-p            // want "channel"
	select {}      // want "select"
}
