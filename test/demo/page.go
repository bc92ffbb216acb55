package main

import (
	"context"
	"errors"
	"os"
	"regexp"

	"github.com/berth-sched/berth/test/testbed"
)

var pageAddress = regexp.MustCompile(`(http://\S+#token=\w+)\n`)

// startPage runs berth ui on the cluster, and returns the address that it prints.
func (d *demo) startPage(ctx context.Context) (address string, err error) {
	args := []string{"ui", "--kubeconfig", d.cluster.Kubeconfig, "--listen", "127.0.0.1:0"}
	page, err := d.cluster.Exec(ctx, "berth", args, func(context.Context) error { return nil })
	if err != nil {
		return "", err
	}
	err = testbed.Eventually(ctx, func(context.Context) error {
		output, err := os.ReadFile(page.Log)
		if err != nil {
			return err
		}
		match := pageAddress.FindSubmatch(output)
		if match == nil {
			return errors.New("berth ui has printed no address")
		}
		address = string(match[1])
		return nil
	})
	return address, err
}
