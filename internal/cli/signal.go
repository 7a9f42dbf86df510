package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// lastWords is how long output may take once a signal has ended the work.
const lastWords = time.Second

// guard keeps signals from killing a process that may own a run. They end the
// context instead, which ends the run's processes. If interrupt is set, the
// first SIGINT calls it, on a goroutine of its own, and only the second ends
// the context.
//
// Call release when the run is no longer owned. It waits for interrupt.
func guard(interrupt func(context.Context)) (ctx context.Context, release func()) {
	// A handler, since commands would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	var listener, stopper sync.WaitGroup
	listener.Go(func() {
		for sig := range signals {
			if sig == syscall.SIGINT && interrupt != nil {
				stop := interrupt
				interrupt = nil
				stopper.Go(func() { stop(ctx) })
			} else {
				cancel(signalled(sig.(syscall.Signal)))
			}
		}
	})
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		listener.Wait()
		if ctx.Err() != nil {
			// Nobody may be reading our output any more.
			time.AfterFunc(lastWords, func() { os.Exit(statusOf(context.Cause(ctx))) })
		}
		stopper.Wait()
	}
}

func signalled(sig syscall.Signal) error {
	return exit(exitSignal+int(sig), "ended by a signal (%v)", sig)
}
