package owner

import (
	"fmt"
	"slices"
	"sync"

	"github.com/harness/harness/internal/disk/reserve"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/wire"
)

// checkReserve restores a reserve that was released on a full disk. It fails while
// the disk is too full for that, since agents would consume the released space.
func (o *Owner) checkReserve() error {
	stateDirectory := o.config.Run.Project.Home
	if !reserve.Exists(stateDirectory) {
		return nil
	}
	if err := reserve.Restore(stateDirectory); reserve.IsDiskFull(err) {
		return fmt.Errorf("no work was started: %w", reserve.ExplainError(err))
	}
	return nil
}

// allocateReserve starts to allocate the reserve, and returns a function that
// waits for the end. A disk that is too small for a reserve is used without one.
func (o *Owner) allocateReserve() (wait func()) {
	var allocation sync.WaitGroup
	allocation.Go(func() { _ = reserve.Restore(o.config.Run.Project.Home) })
	return allocation.Wait
}

// ReleaseReserve frees a segment of the reserve, if the disk is full, before req
// is sent to the owner of run. It keeps the last one, as agents may be running.
func ReleaseReserve(run home.Run, req wire.Request) {
	isQuery := req.Op == wire.List || req.Op == wire.Wait || req.Op == wire.Watch
	if !isQuery && !req.StartsWork() && reserve.IsLow(run.Project.Home) {
		reserve.Release(run.Project.Home, func() bool { return false })
	}
}

// releaseReserve frees a segment, if the disk is full, for an owner that holds
// the lock and starts no work. The previous owner's agents may have consumed
// the segment that the client released.
func (o *Owner) releaseReserve() {
	if first := o.config.First; first != nil && o.commissions(*first) {
		return
	}
	// Only a private owner runs no command that could consume the last segment.
	run := o.config.Run
	reserve.Release(run.Project.Home, func() bool { return o.config.Private && !isAnyRunOwned(run.Project.Home, run.Dir()) })
}

// ReleaseReserveForCleanup frees a segment, if the disk is full, for a command that
// deletes state without an owner. It keeps the last one while any run has an owner.
func ReleaseReserveForCleanup(stateDirectory string) {
	reserve.Release(stateDirectory, func() bool { return !isAnyRunOwned(stateDirectory, "") })
}

func isAnyRunOwned(stateDirectory, excludedRunDirectory string) bool {
	projects, _ := home.Projects(stateDirectory)
	return slices.ContainsFunc(projects, func(project home.Project) bool {
		runs, _ := project.Runs()
		return slices.ContainsFunc(runs, func(run home.Run) bool { return run.Dir() != excludedRunDirectory && run.Owned() })
	})
}
