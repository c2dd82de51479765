package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// longestSilence is just past the minute between the bookmarks that an API server sends on a quiet watch.
const longestSilence = 75 * time.Second

// untilSilent ends a watch that has said nothing for too long, as one that a proxy
// has dropped would never end. The reflector then resumes it, and misses nothing.
func untilSilent(ctx context.Context, silence time.Duration, open func(context.Context) (watch.Interface, error)) (watch.Interface, error) {
	ctx, cancel := context.WithCancel(ctx)
	silent := time.AfterFunc(silence, cancel)
	inner, err := open(ctx)
	if err != nil {
		defer cancel()
		if !silent.Stop() {
			return nil, context.DeadlineExceeded
		}
		return nil, err
	}
	events := make(chan watch.Event)
	outer := watch.NewProxyWatcher(events)
	go func() {
		defer func() { silent.Stop(); cancel(); inner.Stop(); close(events) }()
		for {
			select {
			case <-outer.StopChan():
				return
			case event, open := <-inner.ResultChan():
				// The error that cancelling causes would make the reflector list everything again.
				if !open || ctx.Err() != nil {
					return
				}
				silent.Reset(silence)
				select {
				case events <- event:
				case <-outer.StopChan():
					return
				}
			}
		}
	}()
	return outer, nil
}
