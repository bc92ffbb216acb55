package server

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/berth-sched/berth/engine"
)

const (
	// maxForksInUse leaves one to reads while every simulation has its own.
	maxForksInUse = maxSimulations + 1
	// A fork takes as much memory as the indexes, so few are kept, and not for long.
	maxIdleForks    = 2
	forkIdleTimeout = 5 * time.Minute
)

// forkPool lends forks of the live engine for long work. It builds none until one is needed.
type forkPool struct {
	live *engine.Engine
	// inUse has an element for each fork that is lent.
	inUse chan struct{}

	mu sync.Mutex
	// idle ends with the most recently used, which has least to catch up on.
	idle []idleFork
}

type idleFork struct {
	*engine.KeptFork
	expiry *time.Timer
}

func newForkPool(live *engine.Engine) *forkPool {
	return &forkPool{live: live, inUse: make(chan struct{}, maxForksInUse)}
}

// use runs work on a fork that has caught up, and that work may change.
func (p *forkPool) use(c *call, work func(context.Context, *engine.Engine) error) error {
	// The calls that hold the forks may need this one's processor in order to finish.
	c.pause()
	if err := c.queue(p.inUse); err != nil {
		return err
	}
	defer func() { <-p.inUse }()
	if err := c.resume(); err != nil {
		return err
	}

	kept := p.take()
	panicked := true
	defer func() {
		if panicked { // its indexes may be half changed
			kept.Close()
		}
		p.keep(kept)
	}()
	ctx := sharingContext{c.ctx, c}
	fork, err := kept.CatchUp(ctx)
	if err == nil {
		err = work(ctx, fork)
	}
	panicked = false
	return cmp.Or(err, c.ctx.Err())
}

func (p *forkPool) take() *engine.KeptFork {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return p.live.Store().KeepFork()
	}
	last := len(p.idle) - 1
	fork := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	fork.expiry.Stop()
	return fork.KeptFork
}

func (p *forkPool) keep(fork *engine.KeptFork) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == maxIdleForks {
		p.dropLocked(0)
	}
	p.idle = append(p.idle, idleFork{fork, time.AfterFunc(forkIdleTimeout, func() { p.expire(fork) })})
}

func (p *forkPool) expire(fork *engine.KeptFork) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.idle, func(idle idleFork) bool { return idle.KeptFork == fork })
	if at >= 0 { // or it was taken just as the timer fired
		p.dropLocked(at)
	}
}

// close drops the idle forks.
func (p *forkPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		p.dropLocked(0)
	}
}

func (p *forkPool) dropLocked(at int) {
	p.idle[at].expiry.Stop()
	p.idle[at].Close()
	p.idle = slices.Delete(p.idle, at, at+1)
}

// count says how many forks there are, lent or idle.
func (p *forkPool) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.idle) + len(p.inUse)
}
