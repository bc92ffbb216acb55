package simulation

import (
	"context"
	"strings"
)

// hookTime is when Helm runs a Job that is a hook.
type hookTime uint8

const (
	notAHook hookTime = iota
	beforeRelease
	afterRelease
)

func (w *workload) hook() hookTime {
	if w.Kind != kindJob {
		return notAHook
	}
	switch events := w.object.GetAnnotations()[helmHookAnnotation]; {
	case events == "":
		return notAHook
	case strings.Contains(events, "pre-install") || strings.Contains(events, "pre-upgrade"):
		return beforeRelease
	}
	return afterRelease
}

// runHooks runs each hook to its end, as Helm does, so that it needs room only for itself and only for a while.
func (r *run) runHooks(ctx context.Context, when hookTime) error {
	for _, u := range r.updates {
		if u.hook() != when {
			continue
		}
		g := r.apply(u)
		if err := r.settle(ctx); err != nil {
			return err
		}
		for _, p := range g.pods {
			if p.isReady() {
				r.free(p)
			}
		}
	}
	return nil
}
