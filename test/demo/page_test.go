package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/berth-sched/berth/test/testbed"
)

// visitor reads the demo's output. Once that has the page's address, it visits the page and presses Ctrl-C.
type visitor struct {
	strings.Builder
	t         *testing.T
	interrupt context.CancelFunc
}

func (v *visitor) Write(text []byte) (int, error) {
	if match := pageAddress.FindSubmatch(text); match != nil {
		defer v.interrupt()
		origin, token, _ := strings.Cut(string(match[1]), "/#token=")
		err := testbed.Eventually(v.t.Context(), func(ctx context.Context) error { return findBackup(ctx, origin, token) })
		if err != nil {
			v.t.Errorf("the page: %v", err)
		}
	}
	return v.Builder.Write(text)
}

// findBackup asks as the page does, and expects the pod that the demo leaves pending.
func findBackup(ctx context.Context, origin, token string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, origin+"/api/rpc/ListPending", strings.NewReader("{}"))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err == nil && !strings.Contains(string(body), "default/backup") {
		return fmt.Errorf("its pending pods are %s", body)
	}
	return err
}
