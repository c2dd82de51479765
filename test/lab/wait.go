package lab

import (
	"context"
	"fmt"
	"testing"
	"time"
)

const checkInterval = 250 * time.Millisecond

// Wait polls check until it returns nil. After the timeout it returns check's last error.
func Wait(ctx context.Context, timeout time.Duration, check func() error) error {
	deadline := time.Now().Add(timeout)
	for {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("still after %s: %w", timeout, err)
		}
		if !Sleep(ctx, checkInterval) {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// Eventually fails the test with check's last error unless check returns nil in time.
func Eventually(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	Must(t, Wait(t.Context(), timeout, check))
}

// Consistently fails the test if check returns an error at any time in the period.
func Consistently(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	for start := time.Now(); time.Since(start) < period; time.Sleep(checkInterval) {
		if err := check(); err != nil {
			t.Fatalf("held for only %s of %s: %v", time.Since(start).Round(checkInterval), period, err)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Sleep reports whether the whole duration passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
