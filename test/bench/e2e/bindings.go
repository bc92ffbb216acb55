package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

const pollInterval = 20 * time.Millisecond

// bindings times pods from their creation until a watch shows their node. It ignores those that are created with one.
type bindings struct {
	mu sync.Mutex
	// pending holds when each pod was created, and waits how long each bound one took, by name.
	pending map[string]time.Time
	waits   map[string]time.Duration

	firstCreated, lastBound time.Time
}

func newBindings() *bindings {
	return &bindings{pending: map[string]time.Time{}, waits: map[string]time.Duration{}}
}

func (b *bindings) watch(pods cache.SharedInformer) error {
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { b.observe(pod.(*corev1.Pod), time.Now()) },
		UpdateFunc: func(_, pod any) { b.observe(pod.(*corev1.Pod), time.Now()) },
	})
	return err
}

// observe takes the first sight of a pending pod as its creation. So show it a pod before creating it, to time that too.
func (b *bindings) observe(pod *corev1.Pod, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	created, known := b.pending[pod.Name]
	switch bound := pod.Spec.NodeName != ""; {
	case bound && known:
		delete(b.pending, pod.Name)
		b.waits[pod.Name] = now.Sub(created)
		b.lastBound = now
	case !bound && !known:
		b.pending[pod.Name] = now
		if b.firstCreated.IsZero() {
			b.firstCreated = now
		}
	}
}

// await polls done, which may read b's fields.
func (b *bindings) await(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		return done(), nil
	})
}

func (b *bindings) awaitFirstPod(ctx context.Context) error {
	return b.await(ctx, func() bool { return !b.firstCreated.IsZero() })
}

// rate returns the pods bound a second from the first creation, until there are enough or, unless it is zero, until limit.
func (b *bindings) rate(ctx context.Context, pods int, limit time.Duration) (float64, error) {
	var bound int
	var elapsed time.Duration
	err := b.await(ctx, func() bool {
		bound = len(b.waits)
		elapsed = b.lastBound.Sub(b.firstCreated)
		return bound >= pods || limit > 0 && !b.firstCreated.IsZero() && time.Since(b.firstCreated) >= limit
	})
	switch {
	case err != nil:
		return 0, fmt.Errorf("%d of %d pods are bound: %w", bound, pods, err)
	case bound == 0:
		return 0, errors.New("no pod was bound in time: raise -limit")
	}
	return float64(bound) / elapsed.Seconds(), nil
}

// waitsOf returns how many seconds each of pods took, once all are bound.
func (b *bindings) waitsOf(ctx context.Context, pods []*corev1.Pod) ([]float64, error) {
	var seconds []float64
	err := b.await(ctx, func() bool {
		seconds = seconds[:0]
		for _, pod := range pods {
			if took, bound := b.waits[pod.Name]; bound {
				seconds = append(seconds, took.Seconds())
			}
		}
		return len(seconds) == len(pods)
	})
	if err != nil {
		return nil, fmt.Errorf("%d of %d pods are bound: %w", len(seconds), len(pods), err)
	}
	return seconds, nil
}
